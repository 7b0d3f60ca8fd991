import type { Decompress } from '../formats/codecs.js';
import { At, type RecordBatch } from './record-batch.js';

export type Header = [name: string, value: Buffer | null];

/** Walks a record batch. The current message is only positions in `bytes`, so a step allocates nothing. */
export class MessageCursor {
  bytes: Buffer = Buffer.alloc(0);
  offset = -1;
  keyStart = 0;
  /** -1 if there is no key. */
  keyLength = -1;
  valueStart = 0;
  /** -1 in a tombstone. */
  valueLength = -1;
  /** Why the batch cannot be opened. Its one message is then the whole of it, as the broker sent it. */
  damage: string | null = null;
  private baseOffset = 0;
  private left = 0;
  private at = 0;
  private end = 0;

  constructor(readonly partition: number) {}

  get hasNext(): boolean {
    return this.left > 0;
  }

  open(batch: RecordBatch, decompress: Decompress | undefined): void {
    this.baseOffset = batch.baseOffset;
    this.left = batch.bytes.readInt32BE(At.count);
    this.end = 0;
    this.damage = null;
    try {
      const records = batch.bytes.subarray(At.records);
      this.bytes = decompress ? decompress(records) : records;
    } catch (error) {
      this.damage = (error as Error).message;
      this.bytes = batch.bytes;
      this.left = 1;
    }
  }

  next(): void {
    this.left--;
    if (this.damage !== null) {
      this.offset = this.baseOffset + this.bytes.readInt32BE(At.lastOffsetDelta);
      [this.keyLength, this.valueStart, this.valueLength] = [-1, 0, this.bytes.length];
      return;
    }
    this.at = this.end;
    const length = this.varint();
    this.end = this.at + length;
    this.at++; // attributes
    while (this.bytes[this.at++] >= 0x80); // time
    this.offset = this.baseOffset + this.varint();
    this.keyLength = this.varint();
    this.keyStart = this.at;
    if (this.keyLength > 0) this.at += this.keyLength;
    this.valueLength = this.varint();
    this.valueStart = this.at;
  }

  key(): Buffer | null {
    return this.slice(this.keyStart, this.keyLength);
  }

  value(): Buffer | null {
    return this.slice(this.valueStart, this.valueLength);
  }

  headers(): Header[] {
    if (this.damage !== null) return [];
    this.at = this.valueStart + Math.max(0, this.valueLength);
    return Array.from({ length: this.varint() }, () => [String(this.field()), this.field()]);
  }

  private field(): Buffer | null {
    const length = this.varint();
    const field = this.slice(this.at, length);
    this.at += field?.length ?? 0;
    return field;
  }

  private slice(start: number, length: number): Buffer | null {
    return length < 0 ? null : this.bytes.subarray(start, start + length);
  }

  private varint(): number {
    let byte = this.bytes[this.at++];
    let zigzag = byte & 0x7f;
    for (let shift = 7; byte >= 0x80; shift += 7) {
      byte = this.bytes[this.at++];
      zigzag |= (byte & 0x7f) << shift;
    }
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }
}
