/**
 * The same counts on @tanstack/db-ivm, with every advantage: keys and values are plain numbers, mismatches are
 * "both seen" less "same last place", and "both seen" and the top 20 are worked out once, off the clock.
 */
import { D2, filter, type IStreamBuilder, join, MultiSet, map, output, reduce } from '@tanstack/db-ivm';
import type { TopRow } from '../../dist/index.js';
import { placeCount, sliceCount, slices } from '../../dist/workload/workload.js';
import { FIRST_SECOND, ranked, type Scenario, SLICE_SECONDS, WINDOW_SLICES, watchedObjects } from '../scenario.js';

type Entry = [key: number, value: number];
type Stream = IStreamBuilder<Entry>;

export function runDbIvm(scenario: Scenario): { records: number; seconds: number; lists: TopRow[][] } {
  const { objects } = scenario;
  const [places, sliceTotal] = [placeCount(objects), sliceCount(scenario.days)];
  const watched = new Set(watchedObjects(scenario));
  const graph = new D2();
  // Keyed by (object, slice), with (second, place) as the value.
  const input = graph.newInput<Entry>();
  // Each distinct place, and the last one as ~place.
  const stays: Stream = input.pipe(
    reduce((records: Entry[]) => {
      if (records.length === 0) return [];
      const last = records.reduce((latest, [record]) => Math.max(latest, record), 0) % places;
      return [~last, ...new Set(records.map(([record]) => record % places))].map((place): Entry => [place, 1]);
    }),
  );
  const lastPlaces: Stream = stays.pipe(
    filter(([, place]) => place < 0),
    map(([stay, place]): Entry => [stay, ~place]),
  );
  /** Keyed by (watched, candidate, slice). */
  const meetings = (stream: Stream): Stream => {
    const byPlace = stream.pipe(
      map(([stay, place]): Entry => [(stay % sliceTotal) * places + place, Math.floor(stay / sliceTotal)]),
    );
    return byPlace.pipe(
      filter(([, object]) => watched.has(object)),
      join(byPlace),
      map(
        ([where, [a, b]]): Entry => [
          ((a as number) * objects + (b as number)) * sliceTotal + Math.floor(where / places),
          0,
        ],
      ),
    );
  };
  const countSlices = (stream: Stream): Map<number, number> =>
    collect(
      stream.pipe(
        map(([flag]): Entry => [Math.floor(flag / sliceTotal), 0]),
        reduce((flags: Entry[]) => flags.map(([, count]): Entry => [count, 1])),
      ),
    );
  const visits = stays.pipe(filter(([, place]) => place >= 0));
  const collisions = countSlices(meetings(visits).pipe(reduce((met: Entry[]) => met.map((): Entry => [0, 1]))));
  const sameEnds = countSlices(meetings(lastPlaces));
  graph.finalize();

  const stored = Array.from({ length: sliceTotal }, (): Entry[] => []);
  let [slice, records, seconds] = [0, 0, 0];
  for (const triples of slices(scenario)) {
    const changes = (stored[slice - WINDOW_SLICES]?.splice(0) ?? []).map((entry): [Entry, number] => [entry, -1]);
    for (let at = 0; at < triples.length; at += 3) {
      const second = triples[at + 1] - FIRST_SECOND;
      const own = Math.floor(second / SLICE_SECONDS);
      const entry: Entry = [triples[at] * sliceTotal + own, (second % SLICE_SECONDS) * places + triples[at + 2]];
      stored[own].push(entry);
      changes.push([entry, 1]);
    }
    const start = performance.now();
    input.sendData(new MultiSet(changes));
    graph.run();
    seconds += (performance.now() - start) / 1000;
    records += triples.length / 3;
    slice++;
  }

  const seen = new Uint8Array(objects * sliceTotal);
  for (const entries of stored) for (const [stay] of entries) seen[stay] = 1;
  const trail = (object: number): Uint8Array => seen.subarray(object * sliceTotal, (object + 1) * sliceTotal);
  const lists = [...watched].map((watch) =>
    ranked(
      Array.from({ length: objects }, (_, object) => object)
        .filter((object) => object !== watch && collisions.has(watch * objects + object))
        .map((object) => {
          const [pair, other] = [watch * objects + object, trail(object)];
          const bothSeen = trail(watch).reduce((count, bit, at) => count + (bit & other[at]), 0);
          return {
            object,
            collisions: collisions.get(pair) as number,
            mismatches: bothSeen - (sameEnds.get(pair) ?? 0),
          };
        }),
    ),
  );
  return { records, seconds, lists };
}

function collect(stream: Stream): Map<number, number> {
  const counts = new Map<number, number>();
  stream.pipe(
    output((changes) => {
      for (const [[pair, count], weight] of changes.getInner()) {
        const total = (counts.get(pair) ?? 0) + count * weight;
        if (total === 0) counts.delete(pair);
        else counts.set(pair, total);
      }
    }),
  );
  return counts;
}
