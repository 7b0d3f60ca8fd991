/** Every accepted spelling of a time, to epoch milliseconds. Finer digits are dropped. */
import { isInCalendar, utcTime } from './calendar.js';
import { quoted } from './quoted.js';
import { Refusal } from './refusal.js';
import { patternOf } from './time-format.js';
import { offsetMs, type Zone, zoneNamed } from './time-zone.js';

export interface TimeOptions {
  /** A strptime pattern. It is tried first, and the standard spellings after it. */
  timeFormat?: string;
  /** Of times that name no zone. UTC if left out. */
  timeZone?: string;
}

export const MAX_AHEAD_MS = 15 * 60_000;

export function parseTime(input: unknown, options: TimeOptions = {}): number {
  let time = Number.NaN;
  if (input instanceof Date) time = input.getTime();
  else if (typeof input === 'string' || typeof input === 'number' || typeof input === 'bigint') {
    const bytes = Buffer.from(String(input).trim());
    time = timeReader(options)(bytes, 0, bytes.length);
  }
  if (isInCalendar(time)) return time;
  throw new Refusal('invalid', `${quoted(input)} ${whyNoTime(input, options)}`);
}

/** What is wrong with a time that is too far ahead of the wall clock; null for any other. */
export function futureFault(time: number, now: number): string | null {
  if (time <= now + MAX_AHEAD_MS) return null;
  return `${new Date(time).toISOString()} is more than 15 minutes ahead of the wall clock`;
}

export function refuseFuture(time: number, now: number): void {
  const fault = futureFault(time, now);
  if (fault !== null) throw new Refusal('invalid', fault);
}

/** Reads a time from its UTF-8, or gives NaN. */
export type TimeReader = (bytes: Buffer, start: number, end: number) => number;

/** Refuses an unknown zone or a faulty pattern at once. */
export function timeReader({ timeFormat, timeZone = 'UTC' }: TimeOptions): TimeReader {
  const zone = zoneNamed(timeZone);
  if (!timeFormat) return (bytes, start, end) => standardTime(bytes, start, end, zone);
  const pattern = patternOf(timeFormat);
  return (bytes, start, end) => {
    const time = pattern(bytes.toString('utf8', start, end), zone);
    return isInCalendar(time) ? time : standardTime(bytes, start, end, zone);
  };
}

function whyNoTime(input: unknown, { timeFormat }: TimeOptions): string {
  if (timeFormat) return `does not fit the time format "${timeFormat}"`;
  const text = typeof input === 'object' ? '' : String(input).trim();
  const mark = /^\d\d?([/.-])\d\d?\1\d{2,4}\b/.exec(text)?.[1];
  if (mark) {
    const [dayFirst, monthFirst] = ['%d/%m/%Y', '%m/%d/%Y'].map((date) => `"${date.replaceAll('/', mark)} %H:%M:%S"`);
    return `may have the day or the month first: say which with --time-format ${dayFirst} or ${monthFirst}`;
  }
  if (/^\d[.,]\d+E\+\d+$/i.test(text))
    return 'has been rounded by a spreadsheet: export it again, with the column as text';
  return 'is not a time: use ISO 8601, yyyyMMddHHmmss, epoch seconds or milliseconds, or give --time-format';
}

/** The place of the scan below. Times are read by the million, so it makes no objects. */
let at = 0;

/** Takes up to `most` digits, or gives NaN if there are fewer than `least`. */
function digits(bytes: Buffer, end: number, least: number, most: number): number {
  const start = at;
  const stop = Math.min(end, start + most);
  let value = 0;
  let next = start;
  for (; next < stop && bytes[next] >= 48 && bytes[next] <= 57; next++) value = value * 10 + (bytes[next] - 48);
  at = next;
  return next - start >= least ? value : Number.NaN;
}

function skip(bytes: Buffer, end: number, one: string, other = one): boolean {
  const found = at < end && (bytes[at] === one.charCodeAt(0) || bytes[at] === other.charCodeAt(0));
  if (found) at++;
  return found;
}

function fractionMs(bytes: Buffer, end: number): number {
  if (!skip(bytes, end, '.', ',')) return 0;
  const start = at;
  const ms = digits(bytes, end, 1, 3) * 10 ** (3 - (at - start));
  digits(bytes, end, 0, 9);
  return ms;
}

function standardTime(bytes: Buffer, start: number, end: number, zone: Zone): number {
  at = start;
  const number = digits(bytes, end, 1, 15);
  const length = at - start;
  if (length === 4 || length === 14 || (length === 8 && bytes[at] === 84)) {
    at = start;
    return calendarTime(bytes, end, zone, length === 4);
  }
  const ms = at < end ? fractionMs(bytes, end) : 0;
  if (at < end || Number.isNaN(ms)) return Number.NaN;
  if (length === 9 || length === 10) return number * 1000 + ms;
  return length === 12 || length === 13 ? number : Number.NaN;
}

/** `2023-07-31T16:00:00.5+08:00` and its shorter forms, or the same without the marks between the parts. */
function calendarTime(bytes: Buffer, end: number, zone: Zone, marked: boolean): number {
  const least = marked ? 1 : 2;
  const year = digits(bytes, end, 4, 4);
  const month = !marked || skip(bytes, end, '-', '/') ? digits(bytes, end, least, 2) : Number.NaN;
  const day = !marked || skip(bytes, end, '-', '/') ? digits(bytes, end, least, 2) : Number.NaN;
  let hour = 0;
  let minute = 0;
  let ms = 0;
  if (at < end) {
    hour = skip(bytes, end, 'T', 't') || skip(bytes, end, ' ') || !marked ? digits(bytes, end, least, 2) : Number.NaN;
    minute = !marked || skip(bytes, end, ':') ? digits(bytes, end, 2, 2) : Number.NaN;
    if (!marked || skip(bytes, end, ':')) ms = digits(bytes, end, 2, 2) * 1000 + fractionMs(bytes, end);
  }
  const local = utcTime(year, month, day, hour, minute, ms);
  if (Number.isNaN(local)) return local;
  const time = at === end ? zone(local) : local - offsetAt(bytes, end);
  return isInCalendar(time) ? time : Number.NaN;
}

function offsetAt(bytes: Buffer, end: number): number {
  const start = at;
  if (skip(bytes, end, 'Z') && at === end) return 0;
  // Only `+08:00` is common enough to be read without making a string.
  if (end - start === 6 && at === start && skip(bytes, end, '+', '-')) {
    const hours = digits(bytes, end, 2, 2);
    const minutes = skip(bytes, end, ':') ? digits(bytes, end, 2, 2) : Number.NaN;
    return hours < 20 && minutes < 60 ? (bytes[start] === 45 ? -60_000 : 60_000) * (hours * 60 + minutes) : Number.NaN;
  }
  return offsetMs(bytes.toString('latin1', start, end).trimStart());
}
