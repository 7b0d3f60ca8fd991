import { randomInt } from 'node:crypto';
import { grown } from '../rows.js';

const word = new Float64Array(1);
const halves = new Int32Array(word.buffer);
/** Nothing stored depends on a hash, so a secret seed costs nothing and stops keys chosen to collide. */
const SEED = randomInt(2 ** 30);

function hashOf(source: Float64Array, at: number, count: number): number {
  let hash = SEED;
  for (let i = 0; i < count; i++) {
    word[0] = source[at + i];
    hash = (Math.imul(hash ^ halves[1], 0x9e3779b1) + Math.imul(halves[0], 0x85ebca6b)) | 0;
    hash ^= hash >>> 16;
  }
  hash = Math.imul(hash, 0x735a2d97);
  return hash ^ (hash >>> 15);
}

/** A hash table of rows of words, keyed by their first `keyWidth`. A row keeps its number until it is removed. */
export class KeyTable {
  words: Float64Array;
  /** One more than the highest row number given out. */
  size = 0;
  /** Whether the last `upsert` added its row. */
  inserted = false;
  /** Pairs of (hash, row + 1), probed linearly and at most half full. */
  private slots: Int32Array;
  private readonly free: number[] = [];

  constructor(
    readonly width: number,
    readonly keyWidth: number,
    capacity = 4,
  ) {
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
    return this.slots[this.slotOf(hashOf(source, at, this.keyWidth), source, at) + 1] - 1;
  }

  /** Finds the row, or adds it with zeros after its key. */
  upsert(source: Float64Array, at: number): number {
    const { width, keyWidth } = this;
    const hash = hashOf(source, at, keyWidth);
    const slot = this.slotOf(hash, source, at);
    this.inserted = this.slots[slot + 1] === 0;
    if (!this.inserted) return this.slots[slot + 1] - 1;

    const row = this.free.length > 0 ? (this.free.pop() as number) : this.size++;
    const to = row * width;
    if (to + width > this.words.length) this.words = grown(this.words, (to + width) * 2);
    const { words, slots } = this;
    for (let i = 0; i < keyWidth; i++) words[to + i] = source[at + i];
    for (let i = keyWidth; i < width; i++) words[to + i] = 0;
    slots[slot] = hash;
    slots[slot + 1] = row + 1;
    if (this.size * 4 > slots.length) this.rehash();
    return row;
  }

  remove(row: number): void {
    const { slots } = this;
    const mask = slots.length - 2;
    let hole = (hashOf(this.words, row * this.width, this.keyWidth) << 1) & mask;
    while (slots[hole + 1] !== row + 1) hole = (hole + 2) & mask;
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

  private slotOf(hash: number, source: Float64Array, at: number): number {
    const { slots, words, width, keyWidth } = this;
    const mask = slots.length - 2;
    for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
      const entry = slots[slot + 1];
      if (entry === 0) return slot;
      if (slots[slot] !== hash) continue;
      const own = (entry - 1) * width;
      let same = 0;
      while (same < keyWidth && words[own + same] === source[at + same]) same++;
      if (same === keyWidth) return slot;
    }
  }

  private rehash(): void {
    const old = this.slots;
    const slots = new Int32Array(old.length * 2);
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
