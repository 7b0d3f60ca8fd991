/** The batch scan over stored records, for a one-off answer and for validation. */
import { isDeepStrictEqual } from 'node:util';
import type { Snapshot } from '../engine/api.js';
import { Refusal } from '../rows/refusal.js';
import type { Bounds } from './bounds.js';
import { resultOf, topRows } from './ranking.js';
import { COMPANIONS, LIST_LENGTH, LOCATIONS, shapeOf, WATCHES } from './schema.js';
import { Slicer } from './slicer.js';
import { Tally } from './tally.js';
import type { ScanOptions, ScanResult, TopRow } from './types.js';

/** Pairs of a watch and a text that one pass counts, at 8 bytes each. */
const PAIRS_A_PASS = 2 ** 25;
/** One slice is counted while the next are read from disk. */
const SLICES_AT_ONCE = 3;
const MAX_RESLICED_RECORDS = 50_000_000;

/** The snapshot must hold `locations`. */
export async function scanStored(
  snapshot: Snapshot,
  watched: string,
  catchingUp: boolean,
  options: ScanOptions,
): Promise<ScanResult> {
  const window = snapshot.window(LOCATIONS);
  const bounds = window && { from: options.from ?? window.from, until: options.until ?? window.until };
  const tally = new Tally(snapshot.words, [snapshot.words.findText(watched)]);
  if (bounds) await tallyWithin(tally, snapshot, bounds, options);
  return resultOf(tally, snapshot.words, { watched, version: snapshot.position, catchingUp }, bounds, options);
}

async function tallyWithin(tally: Tally, snapshot: Snapshot, bounds: Bounds, options: ScanOptions): Promise<void> {
  const { from, until } = bounds;
  const storedMs = shapeOf(snapshot.catalog).sliceMs;
  const sliceMs = options.sliceMs ?? storedMs;
  const slices = snapshot.slices(LOCATIONS).filter((start) => start + storedMs > from && start < until);
  if (sliceMs === storedMs && from % storedMs === 0 && until % storedMs === 0) {
    const waiting = slices.values();
    const addInTurn = async (): Promise<void> => {
      for (const slice of waiting) await tally.addSlice((entity) => snapshot.entities(LOCATIONS, slice, entity));
    };
    await Promise.all(Array.from({ length: SLICES_AT_ONCE }, addInTurn));
    return;
  }
  const slicer = new Slicer(options.from ?? 0, sliceMs);
  for (const start of slices) {
    for await (const { count, columns } of snapshot.scan(LOCATIONS, { slice: start })) {
      const [no, ct, lac, ci] = columns;
      for (let row = 0; row < count; row++) {
        if (ct[row] >= from && ct[row] < until) slicer.add(no[row], ct[row], lac[row], ci[row], false);
      }
      if (slicer.held > MAX_RESLICED_RECORDS) {
        throw new Refusal('too-large', 'these slices hold too many records: use the stored slice, and bounds on it');
      }
    }
    const complete = start === slices.at(-1) ? Infinity : start + storedMs;
    for (const records of slicer.takeUntil(complete, snapshot.words.textCount)) await tally.addSlice(() => [records]);
  }
}

export type ListDifference = { view: string; watched: string; rank: number } & Record<'live' | 'expected', unknown>;

/** Recomputes the lists of all watches, or of those in `only`. The snapshot must hold the three built-in relations. */
export async function validateLists(
  snapshot: Snapshot,
  only?: string[],
): Promise<{ checked: number; differences: ListDifference[] }> {
  const { words } = snapshot;
  const [bounds, live] = [await boundsByWatch(snapshot), await liveLists(snapshot)];
  const unknown = only?.find((no) => !bounds.has(words.findText(no)));
  if (unknown !== undefined) throw new Refusal('not-found', `${unknown} is not watched`);
  // A list that has outlived its watch is a difference too.
  const watched = [...new Set(only?.map((no) => words.findText(no)) ?? [...bounds.keys(), ...live.keys()])];
  const window = snapshot.window(LOCATIONS);
  const differences: ListDifference[] = [];
  const width = Math.max(1, Math.floor(PAIRS_A_PASS / words.textCount));
  for (let first = 0; first < watched.length; first += width) {
    const group = watched.slice(first, first + width);
    const tally = new Tally(words, group);
    if (window) await tallyWithin(tally, snapshot, window, {});
    for (const [watch, word] of group.entries()) {
      const expected = topRows(words, tally.candidates(watch), bounds.get(word) ?? -1, LIST_LENGTH);
      differences.push(...compareLists(words.text(word), live.get(word) ?? [], expected));
    }
  }
  return { checked: watched.length, differences };
}

function* compareLists(watched: string, live: TopRow[], expected: TopRow[]): Iterable<ListDifference> {
  live.sort((a, b) => a.rank - b.rank);
  for (let at = 0; at < Math.max(live.length, expected.length); at++) {
    if (isDeepStrictEqual(live[at], expected[at])) continue;
    yield { view: COMPANIONS, watched, rank: at + 1, live: live[at] ?? null, expected: expected[at] ?? null };
  }
}

async function boundsByWatch(snapshot: Snapshot): Promise<Map<number, number>> {
  const bounds = new Map<number, number>();
  for await (const { count, columns } of snapshot.scan(WATCHES)) {
    for (let row = 0; row < count; row++) bounds.set(columns[0][row], columns[1][row]);
  }
  return bounds;
}

async function liveLists(snapshot: Snapshot): Promise<Map<number, TopRow[]>> {
  const lists = new Map<number, TopRow[]>();
  for await (const { count, columns, weights } of snapshot.scan(COMPANIONS)) {
    for (let row = 0; row < count; row++) {
      const [watched, rank, candidate, collisions, mismatches] = columns.map((column) => column[row]);
      const list = lists.getOrInsert(watched, []);
      const shown = { rank, no: snapshot.words.text(candidate), collisions, mismatches };
      // Any weight but 1 is damage, and shows as a repeated row.
      list.push(...(weights[row] === 1 ? [shown] : [shown, shown]));
    }
  }
  return lists;
}
