import type { Run } from './run.js';

/** Past this many, runs are merged whatever their sizes. */
export const MAX_RUNS = 12;
/** Rewriting more entries than this costs more than searching a few more runs. */
const LARGE = 1 << 16;
const LARGE_FAN_IN = 6;

/**
 * Which of a partition's runs, oldest first, to merge with all those after it. A run is rewritten only when the later
 * ones together rival it, so a row is rewritten O(log n) times.
 */
export function firstToMerge(runs: Run[]): number {
  let first = runs.length - 1;
  for (let index = first - 1, later = runs[first]?.entries; index >= 0; later += runs[index--].entries) {
    const { entries } = runs[index];
    const isRivalled = later * 2 >= entries && (entries < LARGE || later >= entries * (LARGE_FAN_IN - 1.5));
    if (isRivalled || index + 1 >= MAX_RUNS) first = index;
  }
  return first;
}
