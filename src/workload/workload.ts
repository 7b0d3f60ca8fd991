/** Seeded location workloads, as numbers. Memory is 12 bytes for each record of one slice. */
import { PROFILES, type ProfileName, SLICE_SECONDS, SLICES_A_DAY } from './profiles.js';
import { type Random, seededRandom } from './random.js';

export const DEFAULT_START_MS = Date.UTC(2023, 6, 31, 16);

export interface WorkloadOptions {
  profile: ProfileName;
  objects: number;
  days: number;
  seed?: number;
  /** When the first slice begins, in epoch milliseconds. Whole seconds count. */
  startMs?: number;
}

export const objectNumber = (object: number): number => 100_000_000_000 + object;
export const lacNumber = (place: number): number => 40_000 + (place >> 6);
export const ciNumber = (place: number): number => 66_000_000 + place;
export const objectName = (object: number): string => String(objectNumber(object));

/** A network of 8 million objects has 270,000 places. */
export const placeCount = (objects: number): number => Math.max(8, Math.round((objects * 270_000) / 8_000_000));
export const sliceCount = (days: number): number => Math.round(days * SLICES_A_DAY);

/** For each slice, (object, epoch second, place) triples in order of arrival. The next slice reuses the array. */
export function* slices(options: WorkloadOptions): Generator<Uint32Array> {
  const { profile, objects, days, seed = 1, startMs = DEFAULT_START_MS } = options;
  const random = seededRandom(seed);
  const fill = PROFILES[profile]({ objects, places: placeCount(objects), random, seed });
  const count = sliceCount(days);
  const delayed = new Map<number, Triples>();
  const rows = new Triples(objects * 11);
  let slice = 0;
  const firstSecond = Math.floor(startMs / 1000);
  const emit = (object: number, second: number, place: number, delay: number): void => {
    const due = Math.min(slice + delay, count - 1);
    if (due > slice && !delayed.has(due)) delayed.set(due, new Triples(64));
    const target = due > slice ? (delayed.get(due) as Triples) : rows;
    target.push(object, firstSecond + slice * SLICE_SECONDS + second, place);
  };
  for (; slice < count; slice++) {
    rows.length = 0;
    const late = delayed.get(slice)?.all() ?? [];
    for (let at = 0; at < late.length; at += 3) rows.push(late[at], late[at + 1], late[at + 2]);
    delayed.delete(slice);
    fill(slice, emit);
    yield shuffle(rows.all(), random);
  }
}

class Triples {
  length = 0;
  private numbers: Uint32Array;

  constructor(room: number) {
    this.numbers = new Uint32Array(room * 3);
  }

  push(a: number, b: number, c: number): void {
    if (this.length === this.numbers.length) {
      const old = this.numbers;
      this.numbers = new Uint32Array(old.length * 2);
      this.numbers.set(old);
    }
    this.numbers[this.length++] = a;
    this.numbers[this.length++] = b;
    this.numbers[this.length++] = c;
  }

  all(): Uint32Array {
    return this.numbers.subarray(0, this.length);
  }
}

/** Fisher and Yates's. The draws are made ahead, which leaves a loop short enough for its cache misses to overlap. */
function shuffle(rows: Uint32Array, random: Random): Uint32Array {
  const draws = new Int32Array(256);
  for (let last = rows.length / 3 - 1; last > 0; last -= draws.length) {
    const count = Math.min(draws.length, last);
    for (let at = 0; at < count; at++) draws[at] = random() * (last - at + 1);
    for (let at = 0; at < count; at++) {
      const i = (last - at) * 3;
      const j = draws[at] * 3;
      for (let k = 0; k < 3; k++) {
        const moved = rows[i + k];
        rows[i + k] = rows[j + k];
        rows[j + k] = moved;
      }
    }
  }
  return rows;
}
