/** Why one candidate is listed, or is not. */
import type { Evidence, EvidenceSlice, Place, Stay } from '../collisions/types.js';
import { get, path, pause } from './api.js';
import { attempt, byId, html, quoted } from './dom.js';
import { fullTime, plural, timeOfDay } from './format.js';
import { WeekPicture } from './week-picture.js';

interface Pair {
  watched: string;
  candidate: string;
  rank: number | undefined;
}

/** A list may change hundreds of times a second, and evidence is read from disk: the longer that takes, the longer the rest. */
const LEAST_REST_MS = 1000;
const REST_FOR_WORK = 4;

const picture = new WeekPicture(byId('week'), describeSlice);
let pair: Pair | undefined;
let shown = new AbortController();
let stale = false;
let loading = false;

/** Called again for the same pair, it refreshes what is shown. */
export function showEvidence(next: Pair | undefined): void {
  if (next?.watched !== pair?.watched || next?.candidate !== pair?.candidate) {
    shown.abort();
    shown = new AbortController();
    loading = false;
    picture.forgetCursor();
    byId('evidence-body').setAttribute('aria-busy', 'true');
  }
  pair = next;
  stale = true;
  byId('evidence').hidden = !next;
  byId('evidence-candidate').textContent = next?.candidate ?? '';
  if (!loading) refresh(shown.signal);
}

async function refresh(signal: AbortSignal): Promise<void> {
  loading = true;
  while (stale && pair && !signal.aborted) {
    const { watched, candidate, rank } = pair;
    const began = performance.now();
    stale = false;
    await attempt(byId('evidence-error'), async () => {
      const evidence = await get<Evidence>(path`v1/watches/${watched}/candidates/${candidate}`, signal);
      byId('evidence-verdict').textContent = verdictOf(evidence, rank);
      picture.draw(evidence);
      byId('evidence-body').setAttribute('aria-busy', 'false');
    });
    await pause(Math.max(LEAST_REST_MS, REST_FOR_WORK * (performance.now() - began)));
  }
  if (!signal.aborted) loading = false;
}

function verdictOf({ collisions, mismatches, maxMismatches, slices }: Evidence, rank: number | undefined): string {
  const counts = `${plural(collisions, 'collision')} and ${plural(mismatches, 'mismatch', 'mismatches')}`;
  if (slices.length === 0) return 'Not listed: the two were never seen in the same slice.';
  if (collisions === 0)
    return `Not listed: they never shared a place, in the ${plural(slices.length, 'slice')} in which both were seen.`;
  if (mismatches > maxMismatches) return `Dropped: ${counts}, where at most ${maxMismatches} are allowed.`;
  return rank ? `Ranked ${rank}, with ${counts}.` : `Below the top 20, with ${counts}.`;
}

function describeSlice(start: number, evidence: Evidence, slice: EvidenceSlice | undefined): void {
  const when = `${fullTime.format(start)} to ${timeOfDay.format(start + evidence.sliceMs)} UTC`;
  const heading = html('h3', {}, when);
  if (!slice) {
    byId('slice').replaceChildren(
      heading,
      html('p', { class: 'muted' }, 'At least one of the two was not seen, so this slice counts for nothing.'),
    );
    return;
  }
  const findings = [
    slice.collision ? 'A collision: they shared a place.' : '',
    slice.mismatch ? 'A mismatch: they ended in different places.' : '',
  ];
  const stays = html(
    'dl',
    { class: 'stays' },
    ...describeStay(evidence.watched, slice.watched, slice.shared),
    ...describeStay(evidence.candidate, slice.candidate, slice.shared),
  );
  byId('slice').replaceChildren(heading, html('p', {}, findings.join(' ').trim()), stays);
}

function describeStay(no: string, { places, last }: Stay, shared: Place[]): HTMLElement[] {
  const keyOf = ({ lac, ci }: Place): string => JSON.stringify([lac, ci]);
  const sharedKeys = new Set(shared.map(keyOf));
  const items = places.map((place) => {
    const notes = [sharedKeys.has(keyOf(place)) && 'shared', keyOf(place) === keyOf(last) && 'last'].filter(Boolean);
    return html(
      'li',
      { class: ['place', ...notes].join(' ') },
      quoted(place.lac),
      ' / ',
      quoted(place.ci),
      ' ',
      html('small', {}, notes.join(', ')),
    );
  });
  return [html('dt', {}, quoted(no)), html('dd', {}, html('ul', {}, ...items))];
}

byId('next-mismatch').addEventListener('click', () => picture.moveToNext('mismatch'));
byId('next-collision').addEventListener('click', () => picture.moveToNext('collision'));
