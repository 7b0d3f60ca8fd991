import type { Run } from './run.js';

/** Past this many, runs are merged whatever their sizes. */
export const MAX_RUNS = 12;
/** Rewriting more entries than this costs more than searching a few more runs. */
const LARGE = 1 << 16;
/** How many times its own size the later runs must be, for a run to be rewritten. A large one waits for five like it. */
const RIVALS = { small: 0.5, large: 4.5 };

/**
 * Which of a partition's runs, oldest first, to merge with all those after it. A run is rewritten only when the later
 * ones together rival it, so a row is rewritten O(log n) times.
 */
export function firstToMerge(runs: Run[]): number {
  let first = runs.length - 1;
  for (let index = first - 1, later = runs[first]?.entries; index >= 0; later += runs[index--].entries) {
    const { entries } = runs[index];
    const isRivalled = later >= entries * (entries < LARGE ? RIVALS.small : RIVALS.large);
    if (isRivalled || index + 1 >= MAX_RUNS) first = index;
  }
  return first;
}
