/** Why a candidate is listed or dropped, worked out from the two objects' stored records. */
import type { EngineApi, Reader } from '../engine/api.js';
import { Refusal } from '../rows/refusal.js';
import { isoTime, isoWindow } from './bounds.js';
import { LOCATIONS, shapeOf, WATCHES } from './schema.js';
import type { Evidence, EvidenceSlice, Place } from './types.js';

/** One object in one slice. */
interface Visits {
  places: Map<string, Place>;
  last: Place;
  lastTime: number;
}

export function byCodePoint(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

const byPlace = (a: Place, b: Place): number => byCodePoint(a.lac, b.lac) || byCodePoint(a.ci, b.ci);

export async function evidenceFor(engine: EngineApi, watched: string, candidate: string): Promise<Evidence> {
  if (watched === candidate) throw new Refusal('invalid', 'an object is not a candidate of its own watch');
  const { sliceMs } = shapeOf(engine.catalog);
  const { watch, window, own, other } = await engine.read(async (reader) => {
    const [watch] = await reader.select(WATCHES, { no: watched });
    if (!watch) throw new Refusal('not-found', `${watched} is not watched`);
    const [own, other] = [await trailOf(reader, watched, sliceMs), await trailOf(reader, candidate, sliceMs)];
    return { watch, window: engine.window(LOCATIONS), own, other };
  });
  const slices: EvidenceSlice[] = [];
  for (const [start, mine] of [...own].sort(([a], [b]) => a - b)) {
    const theirs = other.get(start);
    if (!theirs || !window || start >= window.until) continue;
    const shared = [...mine.places].flatMap(([key, place]) => (theirs.places.has(key) ? [place] : [])).sort(byPlace);
    slices.push({
      slice: isoTime(start),
      collision: shared.length > 0,
      mismatch: byPlace(mine.last, theirs.last) !== 0,
      shared,
      watched: { places: [...mine.places.values()].sort(byPlace), last: mine.last },
      candidate: { places: [...theirs.places.values()].sort(byPlace), last: theirs.last },
    });
  }
  return {
    watched,
    candidate,
    window: isoWindow(window),
    sliceMs,
    maxMismatches: watch.max_mismatches as number,
    collisions: slices.filter((slice) => slice.collision).length,
    mismatches: slices.filter((slice) => slice.mismatch).length,
    slices,
  };
}

/** By the start of each slice. */
async function trailOf(reader: Reader, no: string, sliceMs: number): Promise<Map<number, Visits>> {
  const trail = new Map<number, Visits>();
  for (const record of await reader.select(LOCATIONS, { no })) {
    const time = Date.parse(record.ct as string);
    const place = { lac: record.lac as string, ci: record.ci as string };
    const start = Math.floor(time / sliceMs) * sliceMs;
    const visits = trail.get(start) ?? { places: new Map(), last: place, lastTime: time };
    trail.set(start, visits);
    visits.places.set(`${place.lac.length} ${place.lac}${place.ci}`, place);
    if ((time - visits.lastTime || byPlace(place, visits.last)) <= 0) continue;
    visits.last = place;
    visits.lastTime = time;
  }
  return trail;
}
