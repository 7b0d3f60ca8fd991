import { BLOCK_ENTRIES } from './block.js';
import { type GroupTable, LOADED } from './group-table.js';
import type { Groups } from './groups.js';
import { Run } from './run.js';
import { sortByKey } from './sort.js';

/** A run of some of a table's groups. Unless the table `isComplete`, those that it has not loaded are patches. */
export function packTable(table: GroupTable, groups: number[], isComplete: boolean, block: Groups): Run {
  const { words: keys, width: stride } = table.groups;
  const sorted = sortByKey(groups, keys, stride, block.shape.groupWidth);
  const { rows, ends } = table.rowsOf(sorted);
  const run = new Run(block.shape);
  for (let from = 0, until = 0, first = 0; from < sorted.length; from = until, first = ends[until - 1]) {
    do until++;
    while (until < sorted.length && until - from + ends[until - 1] - first < BLOCK_ENTRIES);
    block.clear();
    gatherCells(table, rows.subarray(first, ends[until - 1]), block);
    for (let index = from; index < until; index++) {
      const isPatch = !isComplete && !(table.states[sorted[index]] & LOADED);
      block.endGroup(keys, sorted[index] * stride, isPatch, ends[index] - first);
    }
    run.append(block);
  }
  return run;
}

/** A column at a time, so that the cache misses overlap. */
function gatherCells({ words, width }: GroupTable, rows: Int32Array, block: Groups): void {
  block.addRows(rows.length);
  for (let column = block.shape.groupWidth; column < width; column++) {
    const cells = block.cells[column - block.shape.groupWidth];
    for (let i = 0; i < rows.length; i++) cells[i] = words[rows[i] * width + column];
  }
}
