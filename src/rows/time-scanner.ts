import { offsetMs } from './time-zone.js';

/** What a part is when it is not there. It stays negative, and a small integer, when a time's parts are added up. */
export const MISSING = -1_000_000;

const FRACTION_MS = [MISSING, 100, 10, 1];

/** Takes the parts of a time from its UTF-8. Times are read by the million, so it makes no strings and no objects. */
export class TimeScanner {
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  end = 0;

  open(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
  }

  /** Takes up to `most` digits, 9 at the most, or gives MISSING if there are fewer than `least`. */
  digits(least: number, most: number): number {
    const { bytes, at: start } = this;
    const stop = Math.min(start + most, this.end);
    let value = 0;
    let at = start;
    for (; at < stop; at++) {
      const digit = bytes[at] - 48;
      if (digit < 0 || digit > 9) break;
      value = (value * 10 + digit) | 0;
    }
    this.at = at;
    return at - start >= least ? value : MISSING;
  }

  /** Takes the next byte if it is one of these. */
  take(one: number, other = one): boolean {
    const found = this.at < this.end && (this.bytes[this.at] === one || this.bytes[this.at] === other);
    if (found) this.at++;
    return found;
  }

  /** The digits after a decimal mark. */
  fractionMs(): number {
    const start = this.at;
    const ms = this.digits(0, 3);
    const length = this.at - start;
    this.digits(0, 9);
    return length === 0 ? MISSING : ms * FRACTION_MS[length];
  }

  /** The zone that the next `length` bytes name, or NaN. */
  offsetMs(length: number): number {
    const { bytes, at: start } = this;
    let offset = length === 1 && bytes[start] === 90 ? 0 : Number.NaN;
    // Only `Z` and `+08:00` are common enough to be read without making a string.
    if (length === 6 && bytes[start + 3] === 58 && this.take(43, 45)) {
      const hours = this.digits(2, 2);
      const minutes = this.take(58) ? this.digits(2, 2) : MISSING;
      const isValid = hours >= 0 && hours < 20 && minutes >= 0 && minutes < 60;
      if (isValid) offset = (bytes[start] === 45 ? -60_000 : 60_000) * (hours * 60 + minutes);
    }
    this.at = start + length;
    return Number.isNaN(offset) ? offsetMs(bytes.toString('latin1', start, this.at).trimStart()) : offset;
  }
}
