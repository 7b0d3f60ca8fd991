/**
 * The same counts on @tanstack/db-ivm, with every advantage: keys and values are plain numbers, mismatches are
 * "both seen" less "same last place", and "both seen" and the top 20 are worked out once, off the clock.
 */
import { getHeapStatistics } from 'node:v8';
import { D2, filter, type IStreamBuilder, join, MultiSet, map, output, reduce } from '@tanstack/db-ivm';
import { placeCount, sliceCount } from '../../dist/workload/workload.js';
import { SLICE_SECONDS, sliceOf, watchedObjects } from '../scenario.js';
import { listsFromCounts, type Peer, slicesUntil } from './peer.js';

type Entry = [key: number, value: number];
type Stream = IStreamBuilder<Entry>;

/** It holds everything on the heap, and would crawl and then die as that fills. */
const isHeapFilling = (): boolean => getHeapStatistics().used_heap_size > getHeapStatistics().heap_size_limit * 0.6;

export const dbIvm: Peer = async (scenario, budget) => {
  const { objects } = scenario;
  const [places, sliceTotal] = [placeCount(objects), sliceCount(scenario.days)];
  const watched = new Set(watchedObjects(scenario));
  const graph = new D2();
  // Keyed by (object, slice), with (second, place) as the value.
  const input = graph.newInput<Entry>();
  // Each distinct place, and the last one as ~place.
  const stays: Stream = input.pipe(
    reduce((records: Entry[]) => {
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

  let [prefix, seconds] = [0, 0];
  for (const [triples, records] of slicesUntil(scenario, () => seconds > budget || isHeapFilling())) {
    const changes: [Entry, number][] = [];
    for (let at = 0; at < triples.length; at += 3) {
      const [object, second, place] = triples.subarray(at, at + 3);
      changes.push([[object * sliceTotal + sliceOf(second), (second % SLICE_SECONDS) * places + place], 1]);
    }
    const start = performance.now();
    input.sendData(new MultiSet(changes));
    graph.run();
    seconds += (performance.now() - start) / 1000;
    prefix = records;
  }
  return { records: prefix, seconds, lists: listsFromCounts({ ...scenario, prefix }, { collisions, sameEnds }) };
};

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
