/** Avro's binary encoding, with every length checked. avsc's own reader makes an object of every record and trusts counts. */
import type { Type, types } from 'avsc';
import { Refusal } from '../rows/refusal.js';

const MAX_DEPTH = 100;
const WIDTHS: Record<string, number> = { null: 0, boolean: 1, float: 4, double: 8 };

export class AvroCursor {
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  end = 0;
  private depth = 0;
  /** Items of no bytes would let a short message ask for any amount of work. */
  private itemsLeft = 0;
  private readonly skippers = new Map<Type, () => void>();

  open(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    this.depth = 0;
    this.itemsLeft = 4 * (end - start) + 1000;
  }

  /** A bigint only where a number would not be exact. */
  long(): number | bigint {
    const { bytes, end, at: start } = this;
    if (start >= end) this.damaged('it ends too soon');
    let byte = bytes[start];
    let at = start + 1;
    const negative = byte & 1;
    let size = (byte & 127) >> 1;
    for (let weight = 64; byte > 127; weight *= 128) {
      if (at >= end || at - start === 10) this.damaged('a number has no end');
      byte = bytes[at++];
      size += (byte & 127) * weight;
    }
    this.at = at;
    if (size < Number.MAX_SAFE_INTEGER) return negative ? -size - 1 : size;
    let zigzag = 0n;
    while (at > start) zigzag = (zigzag << 7n) | BigInt(bytes[--at] & 127);
    if (zigzag >> 64n) this.damaged('a number has over 64 bits');
    return (zigzag >> 1n) ^ -(zigzag & 1n);
  }

  /** A choice among `count` branches or symbols. */
  index(count: number): number {
    const index = this.long();
    return index >= 0 && index < count ? (index as number) : this.damaged('it names a choice that the schema lacks');
  }

  /** Passes `size` bytes and returns where they begin. */
  take(size: number | bigint): number {
    const start = this.at;
    if (size < 0 || size > this.end - start) this.damaged('a length reaches past its end');
    this.at += size as number;
    return start;
  }

  /** Calls `item` for each entry of an array or a map. */
  each(item: () => void): void {
    for (let count = Number(this.long()); count !== 0; count = Number(this.long())) {
      if (count < 0) this.long();
      this.itemsLeft -= Math.abs(count);
      if (this.itemsLeft < 0) this.damaged('a count reaches past its end');
      for (let left = Math.abs(count); left > 0; left--) item();
    }
  }

  skipper(type: Type): () => void {
    let skip = this.skippers.get(type);
    if (!skip) {
      // A type may hold itself, so its entry has to be there before its parts are looked at.
      let inner: () => void;
      this.skippers.set(type, () => {
        if (++this.depth > MAX_DEPTH) this.damaged(`it is nested more than ${MAX_DEPTH} deep`);
        inner();
        this.depth--;
      });
      inner = this.newSkipper(type);
      skip = inner;
    }
    return skip;
  }

  damaged(cause: string): never {
    throw new Refusal('invalid', `not Avro of the expected schema: ${cause}`);
  }

  private newSkipper(type: Type): () => void {
    const { typeName } = type;
    if (typeName in WIDTHS || typeName === 'fixed') {
      const width = WIDTHS[typeName] ?? (type as types.FixedType).size;
      return () => this.take(width);
    }
    if (typeName === 'string' || typeName === 'bytes') return () => this.take(this.long());
    if (isRecord(type)) {
      const fields = type.fields.map((field) => this.skipper(field.type));
      return () => {
        for (const skip of fields) skip();
      };
    }
    if (isUnion(type)) {
      const branches = type.types.map((branch) => this.skipper(branch));
      return () => branches[this.index(branches.length)]();
    }
    if (typeName === 'array') {
      const item = this.skipper((type as types.ArrayType).itemsType);
      return () => this.each(item);
    }
    if (typeName !== 'map') return () => this.long();
    const value = this.skipper((type as types.MapType).valuesType as Type);
    const entry = (): void => {
      this.take(this.long());
      value();
    };
    return () => this.each(entry);
  }
}

export const isRecord = (type: Type): type is types.RecordType => type.typeName === 'record';
export const isUnion = (type: Type): type is types.WrappedUnionType => type.typeName.startsWith('union');
