import { copyWords, grown, Rows, SINK } from '../rows.js';
import { BLOCK_ENTRIES } from './block.js';
import { type GroupTable, LOADED } from './group-table.js';
import { Groups, type Shape } from './groups.js';
import { SPAN } from './probe.js';
import { Run } from './run.js';
import { sortByKey } from './sort.js';

/** Some of a table's groups as plain data, which another thread can pack too. */
export interface LooseGroups {
  shape: Shape;
  /** For each group, its key and then a `Head`. */
  heads: Float64Array;
  words: Float64Array;
  stride: number;
}

/** The fields of a head, after the key. */
const Head = { isPatch: 0, start: 1, end: 2, size: 3 } as const;

const heads = new Rows(1, 0);
const blocks = new Map<string, Groups>();

/** Unless the table `isComplete`, the groups that it has not loaded are patches. The result is good until the next call. */
export function looseGroups(table: GroupTable, groups: number[], isComplete: boolean): LooseGroups {
  const { width, groupWidth, stride, states } = table;
  const { words: keys, width: keyStride } = table.groups;
  heads.clear();
  heads.resize(groups.length * (groupWidth + Head.size));
  const { words } = heads;
  let top = 0;
  for (let index = 0, at = groupWidth; index < groups.length; index++, at += groupWidth + Head.size) {
    const group = groups[index];
    const end = table.end(group);
    copyWords(keys, group * keyStride, words, at - groupWidth, groupWidth);
    words[at + Head.isPatch] = Number(!isComplete && !(states[group] & LOADED));
    words[at + Head.start] = table.start(group);
    words[at + Head.end] = end;
    top = Math.max(top, end);
  }
  const used = table.words.subarray(0, top + width);
  return { shape: { width, groupWidth }, heads: words.subarray(0, heads.count), words: used, stride };
}

/** Rows of one group, each as a group of its own that replaces its copies. The result is good until the next call. */
export function looseRows(table: GroupTable, group: number, rows: number[], keyWidth: number): LooseGroups {
  const { width, groupWidth, stride, groups } = table;
  heads.clear();
  heads.resize(rows.length * (keyWidth + Head.size));
  const { words } = heads;
  for (let index = 0, at = 0; index < rows.length; index++, at += keyWidth + Head.size) {
    const row = rows[index];
    copyWords(groups.words, group * groups.width, words, at, groupWidth);
    copyWords(table.words, row + groupWidth, words, at + groupWidth, keyWidth - groupWidth);
    words[at + keyWidth + Head.isPatch] = 0;
    words[at + keyWidth + Head.start] = row;
    words[at + keyWidth + Head.end] = table.isEmpty(row) ? row : row + stride;
  }
  return { shape: { width, groupWidth: keyWidth }, heads: words.subarray(0, heads.count), words: table.words, stride };
}

export function packGroups(loose: LooseGroups): Run {
  const { shape, heads, stride } = loose;
  const { groupWidth } = shape;
  const sorted = sortByKey(heads, groupWidth + Head.size, groupWidth);
  const [run, block] = [new Run(shape), emptyBlock(shape)];
  let rows: Int32Array = new Int32Array(16);
  let count = 0;
  for (let index = 0; index < sorted.length; index++) {
    if (index % SPAN === 0) warm(loose, sorted.subarray(index, index + SPAN));
    const at = sorted[index] * (groupWidth + Head.size);
    const [start, end] = [heads[at + groupWidth + Head.start] | 0, heads[at + groupWidth + Head.end] | 0];
    const most = count + (end - start) / stride;
    if (most > rows.length) rows = grown(rows, most * 4);
    count = listRows(loose, start, end, rows, count);
    block.endGroup(heads, at, heads[at + groupWidth + Head.isPatch] === 1, count);
    if (block.keys.count + count < BLOCK_ENTRIES && index + 1 < sorted.length) continue;
    gatherCells(loose, rows, count, block);
    run.append(block);
    block.clear();
    count = 0;
  }
  return run;
}

/** One for each shape, since most runs are too small to be worth making another. */
function emptyBlock(shape: Shape): Groups {
  const name = `${shape.width} ${shape.groupWidth}`;
  const block = blocks.get(name) ?? new Groups(shape);
  blocks.set(name, block);
  return block;
}

/** Sorted groups lie anywhere in the table. Read in loops with no branch, their cache misses overlap. */
function warm({ shape: { groupWidth }, heads, words }: LooseGroups, groups: Int32Array): void {
  const width = groupWidth + Head.size;
  let sum = 0;
  for (let index = 0; index < groups.length; index++)
    sum += heads[groups[index] * width] + heads[groups[index] * width + groupWidth + Head.end];
  for (let index = 0; index < groups.length; index++)
    sum += words[(heads[groups[index] * width + groupWidth + Head.start] | 0) + groupWidth];
  SINK[0] = sum;
}

/** Adds addresses to the first `count` of `rows`, and returns the new count. Gaps fall at random, so it has no branch for them. */
function listRows(loose: LooseGroups, start: number, end: number, rows: Int32Array, count: number): number {
  const { words, stride } = loose;
  const { groupWidth } = loose.shape;
  for (let row = start; row < end; row += stride) {
    rows[count] = row;
    count += Number(words[row + groupWidth] >= Number.NEGATIVE_INFINITY);
  }
  return count;
}

function gatherCells({ words, shape }: LooseGroups, rows: Int32Array, count: number, block: Groups): void {
  block.addRows(count);
  for (let column = shape.groupWidth; column < shape.width; column++) {
    const cells = block.cells[column - shape.groupWidth];
    for (let index = 0; index < count; index++) cells[index] = words[rows[index] + column];
  }
}
