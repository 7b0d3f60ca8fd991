/** Finds the extent of JSON values in UTF-8. `JSON.parse` would round large numbers, and make a string of every cell. */
import { Refusal } from '../rows/refusal.js';
import { afterBom } from './line-reader.js';

/** Each module takes those it needs into constants of its own, which V8 folds into loops, as it does not an import. */
export const JSON_BYTES = {
  END: -1,
  NEWLINE: 10,
  QUOTE: 34,
  COMMA: 44,
  COLON: 58,
  OPEN_ARRAY: 91,
  CLOSE_ARRAY: 93,
  OPEN_OBJECT: 123,
  CLOSE_OBJECT: 125,
};
const { END, NEWLINE, QUOTE, COMMA, COLON, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT } = JSON_BYTES;
const BACKSLASH = 92;

const LITERALS = new Map([true, false, null].map((value) => [String(value).charCodeAt(0), value]));

export class JsonScanner {
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  end = 0;
  /** Of the last string or number: it had no escape, or no fraction and no exponent. */
  wasPlain = true;
  private start = 0;

  /** With `withinLine`, a newline is not white space. */
  constructor(private readonly withinLine = false) {}

  open(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.start = start;
    this.at = afterBom(bytes, start, end);
    this.end = end;
  }

  /** Moves to the next byte that is not white space and returns it, or END. */
  peek(): number {
    const byte = this.at < this.end ? this.bytes[this.at] : END;
    return byte > 32 ? byte : this.afterSpace();
  }

  take(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.at++;
    return true;
  }

  expect(byte: number): void {
    if (!this.take(byte)) this.malformed(`'${String.fromCharCode(byte)}'`);
  }

  /** After a member or an element: true at a comma, false at the closing bracket. */
  hasMore(close: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== close) this.malformed(`',' or '${String.fromCharCode(close)}'`);
    this.at++;
    return byte === COMMA;
  }

  /** From an opening quote to just past the closing one. */
  skipString(): void {
    const { bytes, end } = this;
    let at = this.at + 1;
    let plain = true;
    for (; at < end; at++) {
      const byte = bytes[at];
      if (byte > QUOTE && byte !== BACKSLASH) continue;
      if (byte === QUOTE || byte < 32) break;
      if (byte !== BACKSLASH) continue;
      plain = false;
      if (bytes[at + 1] >= 32) at++;
    }
    this.at = Math.min(at, end);
    if (at >= end || bytes[at] !== QUOTE) this.malformed('a closing quote');
    this.at++;
    this.wasPlain = plain;
  }

  /** The value that began at `start` and has just been skipped. */
  parseFrom<T = string>(start: number): T {
    try {
      return JSON.parse(this.bytes.toString('utf8', start, this.at));
    } catch {
      return this.malformed('a valid value');
    }
  }

  readString(): string {
    if (this.peek() !== QUOTE) this.malformed('text in quotes');
    const start = this.at;
    this.skipString();
    return this.wasPlain ? this.bytes.toString('utf8', start + 1, this.at - 1) : this.parseFrom(start);
  }

  /** Takes these bytes if they are what stands here. */
  takeAll(run: Uint8Array): boolean {
    const { bytes, at } = this;
    if (at + run.length > this.end) return false;
    for (let same = 0; same < run.length; same++) if (bytes[at + same] !== run[same]) return false;
    this.at += run.length;
    return true;
  }

  /** Takes an object, and returns where the value of each named member begins, or -1. */
  findMembers(names: Uint8Array[]): number[] {
    const starts = names.map(() => -1);
    this.expect(OPEN_OBJECT);
    if (this.take(CLOSE_OBJECT)) return starts;
    do {
      if (this.peek() !== QUOTE) this.malformed('text in quotes');
      let index = 0;
      while (index < names.length && !this.takeAll(names[index])) index++;
      if (index === names.length) this.skipString();
      this.expect(COLON);
      this.peek();
      if (index < names.length) starts[index] = this.at;
      this.skipValue();
    } while (this.hasMore(CLOSE_OBJECT));
    return starts;
  }

  skipNumber(): void {
    const { bytes, end } = this;
    if (bytes[this.at] === 45) this.at++;
    if (this.at < end && bytes[this.at] === 48) this.at++;
    else this.skipDigits();
    this.wasPlain = this.at >= end || (bytes[this.at] !== 46 && (bytes[this.at] | 32) !== 101);
    if (!this.wasPlain) this.skipFraction();
  }

  private skipFraction(): void {
    const { bytes, end } = this;
    if (this.at < end && bytes[this.at] === 46) {
      this.at++;
      this.skipDigits();
    }
    if (this.at < end && (bytes[this.at] | 32) === 101) {
      this.at += bytes[this.at + 1] === 43 || bytes[this.at + 1] === 45 ? 2 : 1;
      this.skipDigits();
    }
  }

  /** Takes true, false or null. */
  readLiteral(): boolean | null {
    const value = LITERALS.get(this.peek());
    if (value === undefined) this.malformed('a value');
    const text = String(value);
    for (let i = 0; i < text.length; i++, this.at++) {
      if (this.at >= this.end || this.bytes[this.at] !== text.charCodeAt(i)) this.malformed('a value');
    }
    return value;
  }

  /** Nested values are passed over by counting brackets, so that no depth can overflow the stack. */
  skipValue(): void {
    let depth = 0;
    do {
      const byte = this.peek();
      if (byte === QUOTE) this.skipString();
      else if (byte === 45 || (byte >= 48 && byte <= 57)) this.skipNumber();
      else if (depth > 0 && (byte === COMMA || byte === COLON)) this.at++;
      else if (
        byte === OPEN_ARRAY ||
        byte === OPEN_OBJECT ||
        (depth > 0 && (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT))
      ) {
        depth += byte === OPEN_ARRAY || byte === OPEN_OBJECT ? 1 : -1;
        this.at++;
      } else this.readLiteral();
    } while (depth > 0);
  }

  /** Bytes in messages count from here. */
  markStart(): void {
    this.start = this.at;
  }

  malformed(expected: string): never {
    const where = this.at >= this.end ? 'at the end' : `at byte ${this.at - this.start + 1}`;
    throw new Refusal('invalid', `not valid JSON: expected ${expected} ${where}`);
  }

  private afterSpace(): number {
    for (; this.at < this.end; this.at++) {
      const byte = this.bytes[this.at];
      if (!(byte === 32 || byte === 13 || byte === 9 || (byte === NEWLINE && !this.withinLine))) return byte;
    }
    return END;
  }

  private skipDigits(): void {
    const { bytes, end } = this;
    let { at } = this;
    while (at < end && bytes[at] >= 48 && bytes[at] <= 57) at++;
    if (at === this.at) this.malformed('a value');
    this.at = at;
  }
}
