import { grown, SINK } from '../rows.js';
import { BLOCK_ENTRIES } from './block.js';
import { type GroupTable, LOADED } from './group-table.js';
import type { Groups } from './groups.js';
import { SPAN } from './probe.js';
import { Run } from './run.js';
import { sortByKey } from './sort.js';

const STARTS = new Int32Array(SPAN);

/** A run of some of a table's groups. Unless the table `isComplete`, those that it has not loaded are patches. */
export function packTable(table: GroupTable, groups: number[], isComplete: boolean, block: Groups): Run {
  const { words: keys, width: keyStride } = table.groups;
  const sorted = sortByKey(groups, keys, keyStride, table.groupWidth);
  const run = new Run(block.shape);
  let rows: Int32Array = new Int32Array(16);
  let count = 0;
  block.clear();
  for (let index = 0; index < sorted.length; index++) {
    if (index % SPAN === 0) warm(table, sorted.subarray(index, index + SPAN));
    const group = sorted[index];
    const [start, end] = [table.start(group), table.end(group)];
    const most = count + (end - start) / table.stride;
    if (most > rows.length) rows = grown(rows, most * 4);
    count = listRows(table, start, end, rows, count);
    block.endGroup(keys, group * keyStride, !isComplete && !(table.states[group] & LOADED), count);
    if (block.keys.count + count < BLOCK_ENTRIES && index + 1 < sorted.length) continue;
    gatherCells(table, rows, count, block);
    run.append(block);
    block.clear();
    count = 0;
  }
  return run;
}

/** Sorted groups lie anywhere in the table. Read in a loop with no branch, their cache misses overlap. */
function warm(table: GroupTable, groups: Int32Array): void {
  const { words, states, groupWidth } = table;
  const { words: keys, width } = table.groups;
  let sum = 0;
  for (let index = 0; index < groups.length; index++) {
    sum += keys[groups[index] * width] + states[groups[index]];
    STARTS[index] = table.start(groups[index]);
  }
  for (let index = 0; index < groups.length; index++) sum += words[STARTS[index] + groupWidth];
  SINK[0] = sum;
}

/** Adds addresses to the first `count` of `rows`, and returns the new count. Gaps fall at random, so it has no branch for them. */
function listRows(table: GroupTable, start: number, end: number, rows: Int32Array, count: number): number {
  const { words, stride, groupWidth } = table;
  for (let row = start; row < end; row += stride) {
    rows[count] = row;
    count += Number(words[row + groupWidth] >= Number.NEGATIVE_INFINITY);
  }
  return count;
}

function gatherCells({ words, width, groupWidth }: GroupTable, rows: Int32Array, count: number, block: Groups): void {
  block.addRows(count);
  for (let column = groupWidth; column < width; column++) {
    const cells = block.cells[column - groupWidth];
    for (let index = 0; index < count; index++) cells[index] = words[rows[index] + column];
  }
}
