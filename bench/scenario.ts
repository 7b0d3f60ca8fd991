/** What every contender is given, and how their answers are compared. */
import assert from 'node:assert/strict';
import type { TopRow } from '../dist/index.js';
import { DEFAULT_START_MS, objectName, sliceCount, slices, type WorkloadOptions } from '../dist/workload/workload.js';

export interface Scenario extends WorkloadOptions {
  watches: number;
  /** Only so many records arrive. Fewer `days` would be no prefix, as a workload's last slice takes all that are late. */
  prefix?: number;
  /** In place of the default `--memory`. */
  memoryGb?: number;
}

export interface Timing {
  records: number;
  seconds: number;
}

export const SLICE_SECONDS = 900;
export const WINDOW_SLICES = 672;
export const FIRST_SECOND = DEFAULT_START_MS / 1000;
export const MAX_MISMATCHES = 20;

/** For each slice, the (object, second, place) triples that arrive in it. The next slice reuses the array. */
export function* arrivals(scenario: Scenario): Generator<Uint32Array> {
  let left = (scenario.prefix ?? Number.POSITIVE_INFINITY) * 3;
  for (const triples of slices(scenario)) {
    yield triples.subarray(0, Math.min(left, triples.length));
    left -= triples.length;
    if (left <= 0) return;
  }
}

export const sliceOf = (second: number): number => Math.floor((second - FIRST_SECOND) / SLICE_SECONDS);

/** Spread evenly over the objects. */
export const watchedObjects = ({ objects, watches }: Scenario): number[] =>
  Array.from({ length: watches }, (_, watch) => Math.floor((watch * objects) / watches));

export const watchedNames = (scenario: Scenario): string[] => watchedObjects(scenario).map(objectName);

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

export function assertSameLists(own: TopRow[][], other: TopRow[][], what: string): void {
  assert.equal(own.length, other.length);
  for (const [at, list] of own.entries()) assert.deepEqual(list, other[at]);
  const rows = sum(other.map((list) => list.length));
  assert(rows > 0, `${what}: every list is empty, so the comparison proves nothing`);
  console.log(`  ${what}: ${whole(other.length)} lists agree, with ${whole(rows)} rows`);
}

export const describe = ({ profile, objects, days, watches, memoryGb }: Scenario): string =>
  `${profile}, ${whole(objects)} objects, ${days < 1 ? `${sliceCount(days)} slices` : `${days} days`}, ${whole(watches)} watches${memoryGb ? `, --memory ${memoryGb}GB` : ''}`;

export const memoryBytesOf = ({ memoryGb }: Scenario): number | undefined => memoryGb && memoryGb * 2 ** 30;

export const whole = (number: number): string => Math.round(number).toLocaleString('en');
export const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
export const rateOf = ({ records, seconds }: Timing): number => records / seconds;

export const quantile = (numbers: number[], share: number): number =>
  numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length * share)];

export async function timed<Result>(run: () => Promise<Result>): Promise<{ result: Result; seconds: number }> {
  const start = performance.now();
  return { result: await run(), seconds: (performance.now() - start) / 1000 };
}
