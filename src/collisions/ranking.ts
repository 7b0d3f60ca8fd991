/** From the scan's counts to a list, or to the reason why there is none. */
import { isInCalendar } from '../rows/calendar.js';
import { Refusal } from '../rows/refusal.js';
import { type Bounds, isoWindow } from './bounds.js';
import { DEFAULT_MAX_MISMATCHES, LIST_LENGTH } from './schema.js';
import type { Candidate, Names, Tally } from './tally.js';
import type { Emptiness, ScanOptions, ScanResult, TopDocument, TopRow } from './types.js';

export function checkScanOptions({ from, until, sliceMs = 1, maxMismatches, limit = 1 }: ScanOptions): void {
  const refuseUnless = (right: boolean, message: string): void => {
    if (!right) throw new Refusal('invalid', message);
  };
  refuseUnless(isInCalendar(from ?? 0) && isInCalendar(until ?? 0), 'the bounds must be times in epoch milliseconds');
  refuseUnless((from ?? -Infinity) < (until ?? Infinity), '"from" must be earlier than "until"');
  refuseUnless(Number.isInteger(sliceMs) && sliceMs > 0, 'the slice must be a positive number of milliseconds');
  refuseUnless(Number.isInteger(limit) && limit > 0, 'the limit must be a whole number above 0');
  refuseUnless((maxMismatches ?? 0) >= 0, 'the bound on mismatches must not be negative');
}

export function topRows(names: Names, candidates: Candidate[], maxMismatches: number, limit: number): TopRow[] {
  return candidates
    .filter((candidate) => candidate.mismatches <= maxMismatches)
    .sort((a, b) => b.collisions - a.collisions || names.compareText(a.word, b.word))
    .slice(0, limit)
    .map(({ word, collisions, mismatches }, at) => ({ rank: at + 1, no: names.text(word), collisions, mismatches }));
}

/** The answer for the one object that `tally` watches. */
export function resultOf(
  tally: Tally,
  names: Names,
  head: Omit<TopDocument, 'window' | 'top'>,
  bounds: Bounds | null,
  { maxMismatches = DEFAULT_MAX_MISMATCHES, limit = LIST_LENGTH }: ScanOptions,
): ScanResult {
  const candidates = tally.candidates(0);
  const top = topRows(names, candidates, maxMismatches ?? Infinity, limit);
  const explain = (): Emptiness => {
    if (!tally.seen[0]) return { reason: 'never-seen', message: 'It was never seen in this period.' };
    if (candidates.length === 0) {
      return { reason: 'met-nobody', message: 'It was seen, but never at the same place as another in one slice.' };
    }
    const [{ rank: _, ...best }] = topRows(names, candidates, Infinity, 1);
    return allDropped(candidates.length, best, maxMismatches);
  };
  const document = { ...head, window: isoWindow(bounds), top };
  return { document, empty: top.length > 0 ? null : explain(), records: tally.records };
}

export function allDropped(dropped: number, best: Omit<TopRow, 'rank'>, maxMismatches: number | null): Emptiness {
  const message =
    `It met ${dropped === 1 ? 'one other, dropped' : `${dropped} others, all dropped`} ` +
    `for more than ${maxMismatches} mismatches. The best was ${best.no} ` +
    `(collisions: ${best.collisions}, mismatches: ${best.mismatches}).`;
  return { reason: 'all-dropped', message, dropped, best };
}
