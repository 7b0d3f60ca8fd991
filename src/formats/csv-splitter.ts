/** Finds the fields of one CSV row, without copying them. */
import { MAX_ROW_BYTES } from './line-reader.js';

/** Byte values. */
export interface Dialect {
  delimiter: number;
  quote: number;
  /** What stands before a quote inside quotes: another quote, or a backslash. */
  escape: number;
}

export const RFC_4180: Dialect = { delimiter: 44, quote: 34, escape: 34 };
export const [BARE, QUOTED, ESCAPED] = [0, 1, 2];
const TAB = 9;
const NEWLINE = 10;
const RETURN = 13;
const SPACE = 32;

export class CsvSplitter {
  count = 0;
  /** For each field: its start, its end and its form. Spaces around it and its quotes are left out. */
  fields = new Int32Array(48);
  /** Where the row's text ends, before its line break. */
  rowEnd = 0;
  /** Line breaks inside its quotes. */
  innerLines = 0;
  /** Its quotes do not pair up, so it has no fields. */
  isBroken = false;
  /** How far a broken row reached. Rows before that may not span lines, or stray quotes would cost quadratic time. */
  private suspectUntil = 0;

  constructor(private readonly dialect: Dialect) {}

  /** Call before reading other bytes. */
  reset(): void {
    this.suspectUntil = 0;
  }

  /** Splits the row at `start` and returns the start of the next, or -1 if more bytes are needed to tell. */
  split(bytes: Buffer, start: number, end: number, isLast: boolean): number {
    const { delimiter, quote } = this.dialect;
    this.count = 0;
    this.innerLines = 0;
    this.isBroken = false;
    let at = start;
    for (; ; at++) {
      if (at < end && bytes[at] <= SPACE) at = this.afterBlanks(bytes, at, end);
      if (at < end && bytes[at] === quote) {
        at = this.quotedField(bytes, at + 1, end);
        if (at >= end && !isLast && end - start <= MAX_ROW_BYTES) return -1;
        if (this.isBroken || (at < end && bytes[at] !== delimiter && !isBreak(bytes[at])))
          at = this.giveUp(bytes, start, at, end);
      } else {
        const first = at;
        for (; at < end; at++) {
          const byte = bytes[at];
          if (byte === delimiter || byte === NEWLINE || byte === RETURN) break;
        }
        let last = at;
        while (last > first && (bytes[last - 1] === SPACE || bytes[last - 1] === TAB)) last--;
        this.add(first, last, BARE);
      }
      if (at >= end || bytes[at] !== delimiter) break;
    }
    this.rowEnd = at;
    if (at >= end || (at === end - 1 && bytes[at] === RETURN)) return isLast ? end : -1;
    return at + (bytes[at] === RETURN && bytes[at + 1] === NEWLINE ? 2 : 1);
  }

  isEmptyFrom(first: number): boolean {
    for (let field = first; field < this.count; field++)
      if (this.fields[field * 3] !== this.fields[field * 3 + 1]) return false;
    return true;
  }

  /** How many fields begin with a digit, as those of data mostly do and those of a header seldom. */
  numbers(bytes: Buffer): number {
    let count = 0;
    for (let field = 0; field < this.count; field++) {
      const first = this.fields[field * 3];
      if (first < this.fields[field * 3 + 1] && bytes[first] >= 48 && bytes[first] <= 57) count++;
    }
    return count;
  }

  texts(bytes: Buffer): string[] {
    return Array.from({ length: this.count }, (_, field) => this.unescaped(bytes, field).toString());
  }

  /** A copy of a field without its escapes. */
  unescaped(bytes: Buffer, field: number): Buffer {
    const [start, end, form] = this.fields.subarray(field * 3);
    const copy = Buffer.allocUnsafe(end - start);
    let length = 0;
    for (let at = start; at < end; at++)
      copy[length++] = bytes[form === ESCAPED && this.isEscape(bytes, at, end) ? ++at : at];
    return copy.subarray(0, length);
  }

  private quotedField(bytes: Buffer, start: number, end: number): number {
    let form = QUOTED;
    let at = start;
    for (; at < end; at++) {
      if (this.isEscape(bytes, at, end)) {
        form = ESCAPED;
        at++;
      } else if (bytes[at] === this.dialect.quote) {
        this.add(start, at, form);
        return this.afterBlanks(bytes, at + 1, end);
      } else if (isBreak(bytes[at])) {
        if (at < this.suspectUntil) break;
        if (bytes[at] === RETURN || bytes[at - 1] !== RETURN) this.innerLines++;
      }
    }
    this.isBroken = true;
    return at;
  }

  /** A broken row is taken to be its first line alone. Returns where that ends. */
  private giveUp(bytes: Buffer, start: number, reached: number, end: number): number {
    this.isBroken = true;
    this.innerLines = 0;
    this.suspectUntil = Math.max(this.suspectUntil, reached);
    let at = start;
    while (at < end && !isBreak(bytes[at])) at++;
    return at;
  }

  private isEscape(bytes: Buffer, at: number, end: number): boolean {
    const { quote, escape: mark } = this.dialect;
    return bytes[at] === mark && at + 1 < end && (bytes[at + 1] === quote || bytes[at + 1] === mark);
  }

  private afterBlanks(bytes: Buffer, start: number, end: number): number {
    let at = start;
    while (at < end && (bytes[at] === SPACE || (bytes[at] === TAB && this.dialect.delimiter !== TAB))) at++;
    return at;
  }

  private add(start: number, end: number, form: number): void {
    // No row within the limit has so many fields. The last one that is not empty stands for the rest.
    if (this.count === MAX_ROW_BYTES) {
      if (start === end) return;
      this.count--;
    }
    const at = this.count++ * 3;
    if (at === this.fields.length) {
      const old = this.fields;
      this.fields = new Int32Array(at * 2);
      this.fields.set(old);
    }
    const { fields } = this;
    fields[at] = start;
    fields[at + 1] = end;
    fields[at + 2] = form;
  }
}

const isBreak = (byte: number): boolean => byte === NEWLINE || byte === RETURN;
