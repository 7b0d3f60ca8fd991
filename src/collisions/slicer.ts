/** Sorts records that come in any order into slices, and each slice by object, as the scan needs them. */
import type { Entities } from '../engine/api.js';
import { PlainCells } from '../rows/cells.js';

/** One slice's records in order of arrival, at 20 bytes each. */
class Bucket {
  count = 0;
  hasDeletes = false;
  /** Triples of no, lac and ci. A delete has `~no`. */
  words = new Int32Array(3 * 4);
  times = new Float64Array(4);

  add(no: number, ct: number, lac: number, ci: number): void {
    if (this.count === this.times.length) {
      const { words, times } = this;
      this.words = new Int32Array(words.length * 2);
      this.words.set(words);
      this.times = new Float64Array(times.length * 2);
      this.times.set(times);
    }
    this.words[this.count * 3] = no;
    this.words[this.count * 3 + 1] = lac;
    this.words[this.count * 3 + 2] = ci;
    this.times[this.count++] = ct;
    this.hasDeletes ||= no < 0;
  }

  /** The records that no later delete removed. */
  netted(): Bucket {
    const { words, times } = this;
    const present = new Map<string, number>();
    for (let row = 0; row < this.count; row++) {
      const no = words[row * 3];
      const key = `${no < 0 ? ~no : no} ${times[row]} ${words[row * 3 + 1]} ${words[row * 3 + 2]}`;
      if (no < 0) present.delete(key);
      else present.set(key, row);
    }
    const net = new Bucket();
    for (const row of present.values()) net.add(words[row * 3], times[row], words[row * 3 + 1], words[row * 3 + 2]);
    return net;
  }
}

export class Slicer {
  /** Records held now. */
  held = 0;
  private readonly buckets = new Map<number, Bucket>();
  /** By text number; all zero between calls. */
  private cursors = new Int32Array(0);

  constructor(
    private readonly origin: number,
    private readonly sliceMs: number,
  ) {}

  add(no: number, ct: number, lac: number, ci: number, deleted: boolean): void {
    const slice = Math.floor((ct - this.origin) / this.sliceMs);
    let bucket = this.buckets.get(slice);
    if (!bucket) {
      bucket = new Bucket();
      this.buckets.set(slice, bucket);
    }
    bucket.add(deleted ? ~no : no, ct, lac, ci);
    this.held++;
  }

  dropUntil(time: number): void {
    for (const _ of this.removeUntil(time));
  }

  /** Hands over the slices that end by `time`. Text numbers are below `textCount`. */
  *takeUntil(time: number, textCount: number): Iterable<Entities> {
    if (this.cursors.length < textCount) this.cursors = new Int32Array(textCount);
    for (const bucket of this.removeUntil(time)) yield this.byObject(bucket.hasDeletes ? bucket.netted() : bucket);
  }

  private *removeUntil(time: number): Iterable<Bucket> {
    for (const [slice, bucket] of this.buckets) {
      if (this.origin + (slice + 1) * this.sliceMs > time) continue;
      this.buckets.delete(slice);
      this.held -= bucket.count;
      yield bucket;
    }
  }

  /** A counting sort that touches only the objects present. */
  private byObject({ count, words, times }: Bucket): Entities {
    const { cursors } = this;
    const objects: number[] = [];
    for (let row = 0; row < count; row++) if (cursors[words[row * 3]]++ === 0) objects.push(words[row * 3]);
    const bounds = new Int32Array(objects.length + 1);
    for (const [index, object] of objects.entries()) {
      bounds[index + 1] = bounds[index] + cursors[object];
      cursors[object] = bounds[index];
    }
    const columns = Array.from({ length: 3 }, () => new Float64Array(count));
    const [ct, lac, ci] = columns;
    for (let row = 0; row < count; row++) {
      const to = cursors[words[row * 3]]++;
      ct[to] = times[row];
      lac[to] = words[row * 3 + 1];
      ci[to] = words[row * 3 + 2];
    }
    for (const object of objects) cursors[object] = 0;
    return {
      count: objects.length,
      words: Float64Array.from(objects),
      starts: bounds,
      ends: bounds.subarray(1),
      column: (column) => new PlainCells(columns[column - 1]),
    };
  }
}
