import { randomInt } from 'node:crypto';
import type { Texts } from './batch.js';

/** Nothing stored depends on a hash. With a known seed, anyone could send any number of texts that share one. */
const SEED = randomInt(2 ** 30);
const WARMED = 128;
const HASHES = new Int32Array(WARMED);
const GUESSES = new Int32Array(WARMED);

/** Numbers distinct texts, straight from their UTF-8. It lives in typed arrays, off the collected heap. */
export class TextPool {
  bytes: Buffer = Buffer.alloc(1024);
  starts = new Uint32Array(64);
  /** -1 marks a number that is free. */
  lengths = new Int32Array(64);
  /** One more than the highest number given out. */
  size = 0;
  private usedBytes = 0;
  private deadBytes = 0;
  /** Pairs of (hash, number + 1), probed linearly and at most half full. */
  private slots = new Int32Array(256);
  private free: number[] = [];

  constructor(private readonly onNew?: (id: number) => void) {}

  get count(): number {
    return this.size - this.free.length;
  }

  get memoryBytes(): number {
    return this.bytes.length + this.starts.length * 8 + this.slots.byteLength;
  }

  intern(source: Uint8Array, start: number, end: number): number {
    return this.internHashed(hashBytes(source, start, end), source, start, end);
  }

  /** Replaces each of `numbers`, which name some of `texts`, with that text's number here. */
  internAll({ bytes, ends }: Texts, numbers: Int32Array): void {
    const startOf = (number: number): number => (number === 0 ? 0 : ends[number - 1]);
    for (let from = 0; from < numbers.length; from += WARMED) {
      const span = numbers.subarray(from, from + WARMED);
      for (let i = 0; i < span.length; i++) HASHES[i] = hashBytes(bytes, startOf(span[i]), ends[span[i]]);
      this.warm(span.length);
      for (let i = 0; i < span.length; i++)
        span[i] = this.internHashed(HASHES[i], bytes, startOf(span[i]), ends[span[i]]);
    }
  }

  internText(text: string): number {
    const bytes = Buffer.from(text);
    return this.intern(bytes, 0, bytes.length);
  }

  /** The number of `text`, or -1. */
  find(text: string): number {
    const bytes = Buffer.from(text);
    return this.slots[this.slotOf(hashBytes(bytes, 0, bytes.length), bytes, 0, bytes.length) + 1] - 1;
  }

  /** Refills a pool, in order of number; null leaves the number free. */
  restoreNext(text: Uint8Array | null): void {
    if (text) {
      const hash = hashBytes(text, 0, text.length);
      this.insert(this.size, this.slotOf(hash, text, 0, text.length), hash, text, 0, text.length);
    } else {
      this.reserveNumber();
      this.lengths[this.size] = -1;
      this.free.push(this.size++);
    }
  }

  bytesOf(id: number): Buffer {
    return this.bytes.subarray(this.starts[id], this.starts[id] + this.lengths[id]);
  }

  text(id: number): string {
    return this.bytes.toString('utf8', this.starts[id], this.starts[id] + this.lengths[id]);
  }

  /** Orders by code point, which is the order of UTF-8's bytes. */
  compare(a: number, b: number): number {
    if (a === b) return 0;
    const { bytes, starts, lengths } = this;
    const shared = Math.min(lengths[a], lengths[b]);
    for (let i = 0, startA = starts[a], startB = starts[b]; i < shared; i++) {
      const difference = bytes[startA + i] - bytes[startB + i];
      if (difference !== 0) return difference;
    }
    return lengths[a] - lengths[b];
  }

  /** Wipes the texts and lets their numbers be given out again. */
  release(ids: readonly number[]): void {
    if (ids.length === 0) return;
    for (const id of ids) {
      this.bytesOf(id).fill(0);
      this.deadBytes += this.lengths[id];
      this.lengths[id] = -1;
      this.free.push(id);
    }
    this.rehash(this.slots.length);
    if (this.deadBytes * 2 > this.usedBytes) this.compactBytes();
  }

  /** A copy of a pool from which nothing was released. */
  toTexts(): Texts {
    const ends = new Uint32Array(this.size);
    for (let id = 0; id < this.size; id++) ends[id] = this.starts[id] + this.lengths[id];
    return { bytes: new Uint8Array(this.bytes.subarray(0, this.usedBytes)), ends };
  }

  private internHashed(hash: number, source: Uint8Array, start: number, end: number): number {
    const slot = this.slotOf(hash, source, start, end);
    const found = this.slots[slot + 1] - 1;
    if (found >= 0) return found;
    const id = this.insert(this.free.pop() ?? this.size, slot, hash, source, start, end);
    this.onNew?.(id);
    return id;
  }

  /** Reads what the lookups of `HASHES` will, a step at a time for all of them, so that their cache misses overlap. */
  private warm(count: number): void {
    const { slots, starts, lengths, bytes } = this;
    const mask = slots.length - 2;
    for (let i = 0; i < count; i++) GUESSES[i] = slots[((HASHES[i] << 1) & mask) + 1] - 1;
    for (let i = 0; i < count; i++) {
      const id = GUESSES[i] & ~(GUESSES[i] >> 31);
      GUESSES[i] = starts[id] + (lengths[id] >> 1);
    }
    for (let i = 0; i < count; i++) GUESSES[i] = bytes[Math.max(GUESSES[i], 0)];
  }

  private slotOf(hash: number, source: Uint8Array, start: number, end: number): number {
    const { slots, bytes } = this;
    const mask = slots.length - 2;
    const length = end - start;
    for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
      const id = slots[slot + 1] - 1;
      if (id < 0) return slot;
      if (slots[slot] !== hash || this.lengths[id] !== length) continue;
      const own = this.starts[id];
      let same = 0;
      while (same < length && bytes[own + same] === source[start + same]) same++;
      if (same === length) return slot;
    }
  }

  private insert(id: number, slot: number, hash: number, source: Uint8Array, start: number, end: number): number {
    if (id === this.size) {
      this.reserveNumber();
      this.size++;
    }
    if (this.usedBytes + end - start > this.bytes.length) {
      this.bytes = Buffer.concat([this.bytes], (this.usedBytes + end - start) * 2);
    }
    this.starts[id] = this.usedBytes;
    this.lengths[id] = end - start;
    for (let i = start; i < end; i++) this.bytes[this.usedBytes++] = source[i];
    this.slots[slot] = hash;
    this.slots[slot + 1] = id + 1;
    if (this.size * 4 > this.slots.length) this.rehash(this.slots.length * 2);
    return id;
  }

  private reserveNumber(): void {
    if (this.size < this.starts.length) return;
    const { starts, lengths } = this;
    this.starts = new Uint32Array(this.size * 2);
    this.starts.set(starts);
    this.lengths = new Int32Array(this.size * 2);
    this.lengths.set(lengths);
  }

  private rehash(length: number): void {
    const old = this.slots;
    const slots = new Int32Array(length);
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0 || this.lengths[old[from + 1] - 1] < 0) continue;
      let slot = (old[from] << 1) & (length - 2);
      while (slots[slot + 1] !== 0) slot = (slot + 2) & (length - 2);
      slots[slot] = old[from];
      slots[slot + 1] = old[from + 1];
    }
    this.slots = slots;
  }

  private compactBytes(): void {
    const bytes = Buffer.alloc((this.usedBytes - this.deadBytes) * 2);
    this.usedBytes = 0;
    this.deadBytes = 0;
    for (let id = 0; id < this.size; id++) {
      if (this.lengths[id] < 0) continue;
      this.bytesOf(id).copy(bytes, this.usedBytes);
      this.starts[id] = this.usedBytes;
      this.usedBytes += this.lengths[id];
    }
    this.bytes = bytes;
  }
}

function hashBytes(source: Uint8Array, start: number, end: number): number {
  let hash = SEED;
  for (let i = start; i < end; i++) hash = Math.imul(hash ^ source[i], 0x01000193);
  return hash ^ (hash >>> 15);
}
