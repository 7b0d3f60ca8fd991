/**
 * The row being read. Every format hands its cells to this one class, which turns them into words.
 * Common cells are converted straight from their bytes; the rest, and all that are refused, go through `toWord`.
 */
import { isUtf8 } from 'node:buffer';
import { ABSENT, Op } from '../rows/batch.js';
import { isInCalendar } from '../rows/calendar.js';
import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import { TextPool } from '../rows/text-pool.js';
import { type TimeOptions, type TimeReader, timeReader } from '../rows/time.js';
import { DAY_MS, type Zone, zoneNamed } from '../rows/time-zone.js';
import { NULL, type SqlType, scaleOf } from '../rows/types.js';
import { toWord } from '../rows/values.js';
import { writeDigits } from './digits.js';
import { idFault } from './ids.js';
import { RecentTexts } from './recent-texts.js';
import type { Slot } from './slots.js';

const [KEY_TEXT, TEXT, TIMESTAMP, DATE, EXACT, DOUBLE, OTHER] = [0, 1, 2, 3, 4, 5, 6];
const KINDS = { text: TEXT, timestamp: TIMESTAMP, date: DATE, double: DOUBLE, boolean: OTHER } as Record<
  string,
  number
>;
const POWERS = Float64Array.from({ length: 16 }, (_, exponent) => Number(`1e${exponent}`));
const OPS = new Map<string, Op>([
  ['', Op.upsert],
  ['insert', Op.upsert],
  ['upsert', Op.upsert],
  ['update', Op.update],
  ['delete', Op.delete],
]);

export class Draft {
  /** One word for each slot. */
  readonly cells: Float64Array;
  /** The first thing wrong with the row. */
  fault: { column: string | null; reason: string } | null = null;
  texts = new TextPool();
  /** Texts are checked when they are first seen. These failed. */
  private readonly invalidTexts = new Set<number>();
  private readonly recent: RecentTexts[];
  private readonly kinds: Uint8Array;
  private readonly scales: Int32Array;
  private readonly limits: Float64Array;
  private readonly readTime: TimeReader;
  private readonly readDate: TimeReader;
  private readonly zone: Zone;
  private readonly digits = Buffer.alloc(16);

  constructor(
    private readonly slots: Slot[],
    private readonly times: TimeOptions,
  ) {
    this.cells = new Float64Array(slots.length);
    this.kinds = Uint8Array.from(slots, ({ type, role }) =>
      role === 'op' ? OTHER : role === 'key' && type.kind === 'text' ? KEY_TEXT : (KINDS[type.kind] ?? EXACT),
    );
    this.recent = slots.map((_, slot) => new RecentTexts((bytes, start, end) => this.intern(slot, bytes, start, end)));
    this.scales = Int32Array.from(slots, ({ type }) => scaleOf(type));
    this.limits = Float64Array.from(slots, ({ type }) => plainLimit(type));
    this.readTime = timeReader(times);
    this.readDate = timeReader({ timeFormat: times.timeFormat });
    this.zone = zoneNamed(times.timeZone ?? 'UTC');
  }

  begin(): void {
    const { cells } = this;
    for (let slot = 0; slot < cells.length; slot++) cells[slot] = ABSENT;
    this.fault = null;
  }

  forgetTexts(): void {
    this.texts = new TextPool();
    this.invalidTexts.clear();
    for (const recent of this.recent) recent.clear();
  }

  fail(slot: number | null, reason: string): void {
    this.fault ??= { column: slot === null ? null : this.slots[slot].name, reason };
  }

  /** A cell as UTF-8. Where the column is not text, an empty one counts as not given. */
  text(slot: number, bytes: Buffer, start: number, end: number): void {
    const kind = this.kinds[slot];
    if (kind <= TEXT) this.cells[slot] = this.recent[slot].numberOf(bytes, start, end);
    else this.parse(slot, kind, bytes, start, end);
  }

  /** A safe integer or a bigint. It means what its digits would. */
  integer(slot: number, value: number | bigint): void {
    if (typeof value === 'bigint' || value < 0) this.value(slot, value);
    else this.text(slot, this.digits, 0, writeDigits(this.digits, 0, value));
  }

  double(slot: number, value: number): void {
    if (this.kinds[slot] === DOUBLE && Number.isFinite(value)) this.cells[slot] = value + 0;
    else if (Number.isSafeInteger(value)) this.integer(slot, value);
    else this.value(slot, value);
  }

  /** A 32-bit float stands for the shortest decimal that gives it: 36.85, not 36.849998. */
  float(slot: number, value: number): void {
    let shortest = value;
    for (let digits = 9; digits >= 6 && Math.fround(Number(value.toPrecision(digits))) === value; digits--) {
      shortest = Number(value.toPrecision(digits));
    }
    // From 2^24 on, a float no longer holds every integer, so it cannot be trusted as an id or a time.
    if (this.kinds[slot] === DOUBLE || Math.abs(value) < 2 ** 24) this.double(slot, shortest);
    else this.fail(slot, `${shortest} is too large for a 32-bit float to hold exactly`);
  }

  /** Epoch milliseconds that the input itself calls a time. A `local` one names no zone. */
  time(slot: number, time: number, local: boolean): void {
    if (!isInCalendar(time)) this.fail(slot, 'is a time outside the years 1 to 9999');
    else if (this.kinds[slot] === TIMESTAMP) this.cells[slot] = local ? this.zone(time) : time;
    else if (this.kinds[slot] === DATE && time % DAY_MS === 0) this.cells[slot] = time;
    else this.value(slot, new Date(time).toISOString());
  }

  /** Anything that `toWord` takes. */
  value(slot: number, input: unknown): void {
    const { type, role } = this.slots[slot];
    if (input === null) this.cells[slot] = NULL;
    else if (role === 'op') {
      const op = typeof input === 'string' ? OPS.get(input.toLowerCase()) : undefined;
      if (op === undefined) this.fail(slot, `${quoted(input)} is not insert, update or delete`);
      else this.cells[slot] = op;
    } else {
      // No coordinate reaches a thousand, so a comma in one can only be the decimal mark.
      const written = role === 'coordinate' && typeof input === 'string' ? input.replace(',', '.') : input;
      const intern = (text: string): number => this.intern(slot, Buffer.from(text), 0, Buffer.byteLength(text));
      try {
        this.cells[slot] = toWord(type, written, intern, this.times);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.fail(slot, error.message);
      }
    }
  }

  private parse(slot: number, kind: number, bytes: Buffer, start: number, end: number): void {
    let word = Number.NaN;
    if (start === end) word = ABSENT;
    else if (kind === TIMESTAMP) word = this.readTime(bytes, start, end);
    else if (kind === DATE) word = wholeDay(this.readDate(bytes, start, end));
    else if (kind !== OTHER) word = this.plainNumber(slot, bytes, start, end);
    if (Number.isNaN(word)) this.value(slot, bytes.toString('utf8', start, end));
    else this.cells[slot] = word;
  }

  /** Gives -1 for a text that fails the row. */
  private intern(slot: number, bytes: Buffer, start: number, end: number): number {
    const fault = this.kinds[slot] === KEY_TEXT ? idFault(bytes, start, end) : null;
    if (fault !== null) {
      this.fail(slot, fault);
      return -1;
    }
    const { texts, invalidTexts } = this;
    const known = texts.size;
    const id = texts.intern(bytes, start, end);
    if (id === known && !isValidText(bytes, start, end)) invalidTexts.add(id);
    if (invalidTexts.size === 0 || !invalidTexts.has(id)) return id;
    this.fail(slot, NOT_UTF8);
    return -1;
  }

  /** Digits with a sign and a point. Up to 15 of them add up exactly in a float. NaN for anything else. */
  private plainNumber(slot: number, bytes: Buffer, start: number, end: number): number {
    const first = bytes[start] === 45 ? start + 1 : start;
    let point = end;
    let digits = 0;
    for (let at = first; at < end; at++) {
      const digit = bytes[at] - 48;
      if (digit >= 0 && digit <= 9) digits = digits * 10 + digit;
      else if (digit === -2 && point === end) point = at;
      else return Number.NaN;
    }
    const places = point === end ? 0 : end - point - 1;
    if (point === first) return Number.NaN;
    if (point - first + places > 15) {
      return this.kinds[slot] === DOUBLE && point - first <= 15
        ? Number(bytes.toString('latin1', start, end)) + 0
        : Number.NaN;
    }
    const signed = first > start ? 0 - digits : digits;
    if (this.kinds[slot] === DOUBLE) return signed / POWERS[places];
    const shift = this.scales[slot] - places;
    const word = shift >= 0 && shift <= 15 ? signed * POWERS[shift] : Number.NaN;
    return Math.abs(word) < this.limits[slot] ? word : Number.NaN;
  }
}

export const NOT_UTF8 = 'is not valid UTF-8: save the input in that encoding';

const wholeDay = (time: number): number => (time % DAY_MS === 0 ? time : Number.NaN);

/** Below this, a scaled integer certainly fits its type and is its own word. */
const plainLimit = (type: SqlType): number =>
  type.kind === 'int' ? 2 ** 31 : POWERS[type.kind === 'decimal' ? Math.min(type.precision, 15) : 15];

function isValidText(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at] > 127) return isUtf8(bytes.subarray(at, end));
  return true;
}
