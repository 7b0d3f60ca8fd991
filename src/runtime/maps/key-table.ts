import type { Column } from '../../rows/types.js';
import { grown, roomFor } from '../rows.js';
import { type Probe, type Probed, probeFor } from './probe.js';

const ONE_ROW = new Int32Array(1);

/** A hash table of rows of words, which start with their key. A row keeps its number until it is removed. */
export class KeyTable implements Probed {
  words: Float64Array;
  /** One more than the highest row number given out. */
  size = 0;
  /** At most half full. */
  slots: Int32Array;
  free: number[] = [];
  private readonly probe: Probe;

  constructor(
    readonly width: number,
    key: Pick<Column, 'type'>[],
    capacity = 4,
    /** How many leading columns all keys agree in. */
    shared = 0,
  ) {
    this.probe = probeFor(key, width, shared);
    this.words = new Float64Array(width * capacity);
    this.slots = new Int32Array(slotsFor(capacity));
  }

  get count(): number {
    return this.size - this.free.length;
  }

  get memoryBytes(): number {
    return this.size * this.width * 8 + this.slots.byteLength;
  }

  /** The row with the key that starts at `source[at]`, or -1. */
  find(source: Float64Array, at: number): number {
    return this.slots[this.probe.slotOf(this, source, at) + 1] - 1;
  }

  /** Finds the row, or adds it with zeros after its key. */
  upsert(source: Float64Array, at: number): number {
    this.upsertAll(source, at, 0, 1, ONE_ROW);
    return rowOf(ONE_ROW[0]);
  }

  /** `upsert`, for up to `SPAN` keys that lie `stride` apart. A row that it adds is given as `~row`. */
  upsertAll(source: Float64Array, at: number, stride: number, count: number, rows: Int32Array): void {
    const most = this.size + count;
    if (most * this.width > this.words.length) this.words = grown(this.words, roomFor(most * this.width));
    if ((this.count + count) * 4 > this.slots.length) this.rehash(slotsFor(this.count + count));
    this.probe.upsertAll(this, source, at, stride, count, rows);
  }

  remove(row: number): void {
    const { slots } = this;
    const mask = slots.length - 2;
    let hole = this.probe.slotOf(this, this.words, row * this.width);
    // Entries that probed past the hole move back into it, so no tombstone is needed.
    for (let slot = (hole + 2) & mask; slots[slot + 1] !== 0; slot = (slot + 2) & mask) {
      if (((slot - (slots[slot] << 1)) & mask) < ((slot - hole) & mask)) continue;
      slots[hole] = slots[slot];
      slots[hole + 1] = slots[slot + 1];
      hole = slot;
    }
    slots[hole + 1] = 0;
    this.free.push(row);
  }

  clear(): void {
    // A table that was far larger than its last use would make every small use pay for clearing it.
    if (this.slots.length > 4096 + this.size * 64) this.slots = new Int32Array(4096);
    else this.slots.fill(0);
    this.size = 0;
    this.free = [];
  }

  private rehash(length: number): void {
    const old = this.slots;
    const slots = new Int32Array(length);
    const mask = length - 2;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let slot = (old[from] << 1) & mask;
      while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
      slots[slot] = old[from];
      slots[slot + 1] = old[from + 1];
    }
    this.slots = slots;
  }
}

/** The row, whether `upsertAll` found it or added it. */
export const rowOf = (upserted: number): number => upserted ^ (upserted >> 31);

const slotsFor = (rows: number): number => 4 << (32 - Math.clz32(Math.max(rows, 4) - 1));
