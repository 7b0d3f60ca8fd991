/** Who has been erased, and when. The ids themselves are kept nowhere: each erasure is a note under a keyed hash. */
import { createHmac } from 'node:crypto';
import type { Change } from '../engine/api.js';
import type { Batch } from '../rows/batch.js';
import { recordsAt } from './records-at.js';

/** The note that holds the folder's key, in hex. */
export const HASH_KEY = 'hash-key';
const PREFIX = 'erased/';
/** A cheap, short keyed hash picks the few ids that are worth an HMAC. */
const HINT_BITS = 22;

export class Erasures {
  private readonly key: Buffer;
  private readonly hintSeed: number;
  private readonly hints = new Set<number>();
  /** By hash: the wall time of the erasure. */
  private readonly times = new Map<string, number>();
  private latest = -Infinity;

  constructor(notes: ReadonlyMap<string, string>) {
    this.key = Buffer.from(notes.get(HASH_KEY) as string, 'hex');
    this.hintSeed = createHmac('sha256', this.key).digest().readInt32LE();
    for (const [name, value] of notes) {
      if (name.startsWith(PREFIX)) this.remember(name.slice(PREFIX.length), ...(JSON.parse(value) as [number, number]));
    }
  }

  /** Takes effect at once, so that it covers writes that are called before its note is durable. */
  add(no: string, now: number): { note: Change; undo: () => void } {
    const bytes = Buffer.from(no);
    const hash = this.hash(bytes);
    const before = this.times.get(hash) ?? -Infinity;
    const entry: [number, number] = [Math.max(now, before), this.hint(bytes, 0, bytes.length)];
    this.remember(hash, ...entry);
    const note: Change = { kind: 'note', key: PREFIX + hash, value: JSON.stringify(entry) };
    return { note, undo: () => this.times.set(hash, before) };
  }

  /** What stands for an object once it is erased. */
  pseudonym(no: string): string {
    return `erased:${this.hash(Buffer.from(no))}`;
  }

  has(no: string): boolean {
    const bytes = Buffer.from(no);
    return this.erasedAt(bytes, 0, bytes.length) > -Infinity;
  }

  /** A batch of `locations` without the records that an erasure covers, and without their texts. */
  screen(batch: Batch): Batch {
    if (this.times.size === 0) return batch;
    const [no, ct] = batch.columns;
    const { bytes, ends } = batch.texts;
    const erasedAt = new Float64Array(ends.length).fill(Number.NaN);
    let dropped: Uint8Array | undefined;
    for (let row = 0; row < batch.count; row++) {
      if (ct[row] > this.latest) continue;
      const text = no[row] | 0;
      if (Number.isNaN(erasedAt[text])) erasedAt[text] = this.erasedAt(bytes, ends[text - 1] ?? 0, ends[text]);
      if (ct[row] > erasedAt[text]) continue;
      dropped ??= new Uint8Array(batch.count);
      dropped[row] = 1;
    }
    if (!dropped) return batch;
    const kept = Int32Array.from(dropped.keys()).filter((row) => dropped[row] === 0);
    return recordsAt(batch, kept);
  }

  private remember(hash: string, time: number, hint: number): void {
    this.times.set(hash, time);
    this.hints.add(hint);
    this.latest = Math.max(this.latest, time);
  }

  private erasedAt(bytes: Uint8Array, start: number, end: number): number {
    if (!this.hints.has(this.hint(bytes, start, end))) return -Infinity;
    return this.times.get(this.hash(bytes.subarray(start, end))) ?? -Infinity;
  }

  private hash(id: Uint8Array): string {
    return createHmac('sha256', this.key).update(id).digest('hex').slice(0, 32);
  }

  private hint(bytes: Uint8Array, start: number, end: number): number {
    let hash = this.hintSeed;
    for (let at = start; at < end; at++) hash = Math.imul(hash ^ (hash >>> 15) ^ bytes[at], 0x9e3779b1);
    return hash >>> (32 - HINT_BITS);
  }
}
