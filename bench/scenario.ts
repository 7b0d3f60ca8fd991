/** What every contestant is given, and the arithmetic that the peers share. */
import type { TopRow } from '../dist/index.js';
import { DEFAULT_START_MS, objectName, sliceCount, type WorkloadOptions } from '../dist/workload/workload.js';

export interface Scenario extends WorkloadOptions {
  watches: number;
}

export const SLICE_SECONDS = 900;
export const WINDOW_SLICES = 672;
export const FIRST_SECOND = DEFAULT_START_MS / 1000;
export const MAX_MISMATCHES = 20;

/** The first slice that is still in the window when the feed ends. */
export const firstKeptSlice = ({ days }: Scenario): number => Math.max(0, sliceCount(days) - WINDOW_SLICES);

/** Spread evenly over the objects. */
export const watchedObjects = ({ objects, watches }: Scenario): number[] =>
  Array.from({ length: watches }, (_, watch) => Math.floor((watch * objects) / watches));

/** Names have equal lengths, so their order is that of the numbers. */
export function ranked(candidates: { object: number; collisions: number; mismatches: number }[]): TopRow[] {
  return candidates
    .filter(({ mismatches }) => mismatches <= MAX_MISMATCHES)
    .sort((a, b) => b.collisions - a.collisions || a.object - b.object)
    .slice(0, 20)
    .map(({ object, collisions, mismatches }, at) => ({
      rank: at + 1,
      no: objectName(object),
      collisions,
      mismatches,
    }));
}

export const describe = ({ profile, objects, days, watches }: Scenario): string =>
  `${profile}, ${whole(objects)} objects, ${days} days, ${whole(watches)} watches`;

export const whole = (number: number): string => Math.round(number).toLocaleString('en');

export async function timed<Result>(run: () => Promise<Result>): Promise<{ result: Result; seconds: number }> {
  const start = performance.now();
  return { result: await run(), seconds: (performance.now() - start) / 1000 };
}
