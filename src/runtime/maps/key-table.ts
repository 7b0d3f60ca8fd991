import type { Column } from '../../rows/types.js';
import { grown, roomFor } from '../rows.js';
import { type Probe, type Probed, probeFor } from './probe.js';

/** A hash table of rows of words, which start with their key. A row keeps its number until it is removed. */
export class KeyTable implements Probed {
  words: Float64Array;
  /** One more than the highest row number given out. */
  size = 0;
  /** Whether the last `upsert` added its row. */
  inserted = false;
  /** At most half full. */
  slots: Int32Array;
  hash = 0;
  readonly keyWidth: number;
  private readonly slotOf: Probe['slotOf'];
  private readonly hashAll: Probe['hashAll'];
  private free: number[] = [];

  constructor(
    readonly width: number,
    key: Pick<Column, 'type'>[],
    capacity = 4,
  ) {
    this.keyWidth = key.length;
    ({ slotOf: this.slotOf, hashAll: this.hashAll } = probeFor(key));
    this.words = new Float64Array(width * capacity);
    this.slots = new Int32Array(4 << Math.ceil(Math.log2(Math.max(capacity, 2))));
  }

  get count(): number {
    return this.size - this.free.length;
  }

  get memoryBytes(): number {
    return this.size * this.width * 8 + this.slots.byteLength;
  }

  /** The row with the key that starts at `source[at]`, or -1. */
  find(source: Float64Array, at: number): number {
    return this.slots[this.slotOf(this, source, at) + 1] - 1;
  }

  /** Finds the row, or adds it with zeros after its key. */
  upsert(source: Float64Array, at: number): number {
    const { width, keyWidth } = this;
    const slot = this.slotOf(this, source, at);
    this.inserted = this.slots[slot + 1] === 0;
    if (!this.inserted) return this.slots[slot + 1] - 1;

    const row = this.free.length > 0 ? (this.free.pop() as number) : this.size++;
    const to = row * width;
    if (to + width > this.words.length) this.words = grown(this.words, roomFor(to + width));
    const { words, slots } = this;
    for (let i = 0; i < keyWidth; i++) words[to + i] = source[at + i];
    for (let i = keyWidth; i < width; i++) words[to + i] = 0;
    slots[slot] = this.hash;
    slots[slot + 1] = row + 1;
    if (this.size * 4 > slots.length) this.rehash();
    return row;
  }

  /** Reads the slots of `count` keys, and fills `rows` with a guess at the row of each. */
  guessRows(source: Float64Array, at: number, stride: number, rows: Int32Array, count: number): void {
    const { slots } = this;
    const mask = slots.length - 2;
    this.hashAll(source, at, stride, rows, count);
    for (let i = 0; i < count; i++) {
      const slot = (rows[i] << 1) & mask;
      // Without a branch, which would wait for the read: row 0 unless the hash matches.
      const difference = slots[slot] ^ rows[i];
      const row = slots[slot + 1] - 1;
      rows[i] = row & ~((difference | -difference | row) >> 31);
    }
  }

  remove(row: number): void {
    const { slots } = this;
    const mask = slots.length - 2;
    let hole = this.slotOf(this, this.words, row * this.width);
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

  private rehash(): void {
    const old = this.slots;
    const slots = new Int32Array(roomFor(old.length));
    const mask = slots.length - 2;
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
