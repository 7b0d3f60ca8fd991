import { Refusal } from '../rows/refusal.js';

const KEPT_WORDS = 1 << 22;
const MAX_LOOPED_WORDS = 64;

/** The key of no words: it is a prefix of every key, and finds the one table of an unsliced map. */
export const NO_KEY = new Float64Array(0);

/** Takes the sum of reads that only fill the processor's cache, which would otherwise be optimised away. */
export const SINK = new Float64Array(1);

export const noRoom = (): Refusal =>
  new Refusal(
    'no-room',
    'This changes more rows of a view at once than fit in memory. Raise --memory, or send less at a time.',
    { lacking: 'memory' },
  );

/** A growing list of rows of words, side by side. `words` is replaced as it grows. */
export class Rows {
  words: Float64Array;
  count = 0;
  /** `append` refuses to grow past this. */
  maxWords = Number.POSITIVE_INFINITY;

  constructor(
    readonly width: number,
    capacity = 16,
  ) {
    this.words = new Float64Array(width * capacity);
  }

  /** One past the last word. */
  get end(): number {
    return this.count * this.width;
  }

  /** Adds a row for the caller to fill, and returns where it starts. */
  append(): number {
    const at = this.count++ * this.width;
    if (at + this.width > this.words.length) this.grow(at + this.width);
    return at;
  }

  copy(source: Float64Array, from: number): number {
    const at = this.append();
    copyWords(source, from, this.words, at, this.width);
    return at;
  }

  /** Adds `count` rows for the caller to fill, and returns where they start. */
  extend(count: number): number {
    const at = this.end;
    this.count += count;
    if (this.end > this.words.length) this.words = grown(this.words, this.end * 2);
    return at;
  }

  appendAll({ words, end }: Rows): void {
    this.appendWords(words, 0, end);
  }

  /** Adds the whole rows from `source[from]` up to `until`. */
  appendWords(source: Float64Array, from: number, until: number): void {
    const at = this.extend(((until - from) / this.width) | 0);
    if (until - from > MAX_LOOPED_WORDS) this.words.set(source.subarray(from, until), at);
    else copyWords(source, from, this.words, at, until - from);
  }

  /** Makes room for exactly `count` rows, for the caller to fill. */
  resize(count: number): void {
    this.count = count;
    if (this.end > this.words.length) this.words = new Float64Array(Math.ceil(this.end * 1.25));
  }

  clear(): void {
    this.count = 0;
    if (this.words.length > KEPT_WORDS) this.words = new Float64Array(0);
  }

  private grow(words: number): void {
    if (words > this.maxWords) throw noRoom();
    this.words = grown(this.words, Math.min(words * 2, this.maxWords));
  }
}

/** Arrays grow fast, since each step copies them. */
export const roomFor = (length: number): number => (length < 1 << 24 ? Math.max(length * 4, 32) : length * 2);

export function grown<T extends Float64Array | Int32Array | Uint8Array>(array: T, length: number): T {
  const larger = new (array.constructor as new (length: number) => T)(length);
  larger.set(array);
  return larger;
}

export const bytesOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer =>
  Buffer.from(buffer, byteOffset, byteLength);

/** Rows are a few words long, and for those a loop beats `set`. */
export function copyWords(source: Float64Array, from: number, target: Float64Array, to: number, count: number): void {
  for (let i = 0; i < count; i++) target[to + i] = source[from + i];
}

/** The order of the words themselves, which is the order of keys on disk. It is not SQL's order. */
export function compareWords(a: Float64Array, aAt: number, b: Float64Array, bAt: number, count: number): number {
  for (let i = 0; i < count; i++) {
    if (a[aAt + i] !== b[bAt + i]) return a[aAt + i] < b[bAt + i] ? -1 : 1;
  }
  return 0;
}
