/** What the peers share. Those that cannot finish are not asked to expire anything, and use their plans for appends alone. */
import assert from 'node:assert/strict';
import type { TopRow } from '../../dist/index.js';
import { arrivals, ranked, type Scenario, sliceOf, type Timing, WINDOW_SLICES, watchedObjects } from '../scenario.js';

/** Takes whole slices until its seconds are spent. */
export type Peer = (scenario: Scenario, budget: number) => Promise<Timing & { lists: TopRow[][] }>;

/** Each contender first does this share of its work, off the clock. */
export const WARM_UP_SHARE = 0.3;

/** Slices, each with the number of records so far, until `isSpent` or there have been `most`. */
export function* slicesUntil(
  scenario: Scenario,
  isSpent: () => boolean,
  most = WINDOW_SLICES,
): Generator<[Uint32Array, records: number]> {
  let [slices, records] = [0, 0];
  for (const triples of arrivals(scenario)) {
    records += triples.length / 3;
    yield [triples, records];
    if (++slices === most || isSpent()) return;
  }
}

/** Arithmetic, which spares a peer the join with a table of watches. */
export function isWatchedSql({ objects, watches }: Scenario, column: string): string {
  assert(objects % watches === 0, 'the watches must divide the objects');
  return `MOD(${column}, ${objects / watches}) = 0`;
}

/** Slices, by `watched * objects + candidate`. */
export interface PairCounts {
  collisions: Map<number, number>;
  sameEnds: Map<number, number>;
}

/** The complement rewrite: mismatches are the slices in which both were seen, less those that they ended together. */
export function listsFromCounts(scenario: Scenario, { collisions, sameEnds }: PairCounts): TopRow[][] {
  const { objects } = scenario;
  const seen = Array.from({ length: objects }, () => new Uint8Array(WINDOW_SLICES));
  let slices = 0;
  for (const triples of arrivals(scenario)) {
    for (let at = 0; at < triples.length; at += 3) seen[triples[at]][sliceOf(triples[at + 1])] = 1;
    slices++;
  }
  const candidates = new Map(watchedObjects(scenario).map((watch) => [watch, [] as Parameters<typeof ranked>[0]]));
  for (const [pair, count] of collisions) {
    const [watch, object] = [Math.floor(pair / objects), pair % objects];
    let mismatches = -(sameEnds.get(pair) ?? 0);
    for (let slice = 0; slice < slices; slice++) mismatches += seen[watch][slice] & seen[object][slice];
    if (object !== watch) candidates.get(watch)?.push({ object, collisions: count, mismatches });
  }
  return [...candidates.values()].map(ranked);
}
