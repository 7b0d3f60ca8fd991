/** Every accepted spelling of a time, to epoch milliseconds. Finer digits are dropped. */
import { isInCalendar, utcTime } from './calendar.js';
import { quoted } from './quoted.js';
import { Refusal } from './refusal.js';
import { patternOf } from './time-format.js';
import { MISSING, TimeScanner } from './time-scanner.js';
import { type Zone, zoneNamed } from './time-zone.js';

export interface TimeOptions {
  /** A strptime pattern. It is tried first, and the standard spellings after it. */
  timeFormat?: string;
  /** Of times that name no zone. UTC if left out. */
  timeZone?: string;
}

export const MAX_AHEAD_MS = 15 * 60_000;

const [SPACE, COMMA, DASH, POINT, SLASH, COLON, UPPER_T, LOWER_T] = Buffer.from(' ,-./:Tt');
const scanner = new TimeScanner();

export function parseTime(input: unknown, options: TimeOptions = {}): number {
  let time = Number.NaN;
  if (input instanceof Date) time = input.getTime();
  else if (typeof input === 'string' || typeof input === 'number' || typeof input === 'bigint') {
    const bytes = Buffer.from(withoutExponent(String(input).trim()));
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
  const pattern = timeFormat ? patternOf(timeFormat) : null;
  return (bytes, start, end) => {
    scanner.open(bytes, start, end);
    const time = pattern ? pattern(scanner, zone) : Number.NaN;
    if (isInCalendar(time)) return time;
    scanner.at = start;
    return standardTime(zone);
  };
}

/** `1.690819456E+09` is a time only if it has every digit. A spreadsheet's `1.69082E+09` may be an hour off. */
function withoutExponent(text: string): string {
  const [, fraction, exponent] = /^\d\.(\d+)e\+?(\d\d?)$/i.exec(text) ?? [];
  return fraction?.length >= Number(exponent) ? String(Number(text)) : text;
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

function standardTime(zone: Zone): number {
  const { bytes, at: start, end } = scanner;
  let number = scanner.digits(0, 9);
  let length = scanner.at - start;
  for (; length < 15 && scanner.at < end && bytes[scanner.at] >= 48 && bytes[scanner.at] <= 57; length++) {
    number = number * 10 + (bytes[scanner.at++] - 48);
  }
  if (length === 4 || length === 14 || (length === 8 && scanner.take(UPPER_T))) {
    scanner.at = start;
    return calendarTime(zone, length === 4);
  }
  const ms = fractionMs();
  if (scanner.at < end || ms < 0) return Number.NaN;
  if (length === 9 || length === 10) return number * 1000 + ms;
  return length === 12 || length === 13 ? number : Number.NaN;
}

const fractionMs = (): number => (scanner.take(POINT, COMMA) ? scanner.fractionMs() : 0);

/** `2023-07-31T16:00:00.5+08:00` and its shorter forms, or the same without the marks between the parts. */
function calendarTime(zone: Zone, marked: boolean): number {
  const least = marked ? 1 : 2;
  const year = scanner.digits(4, 4);
  const month = !marked || scanner.take(DASH, SLASH) ? scanner.digits(least, 2) : MISSING;
  const day = !marked || scanner.take(DASH, SLASH) ? scanner.digits(least, 2) : MISSING;
  let hour = 0;
  let minute = 0;
  let ms = 0;
  if (scanner.at < scanner.end) {
    hour = scanner.take(UPPER_T, SPACE) || scanner.take(LOWER_T) || !marked ? scanner.digits(least, 2) : MISSING;
    minute = !marked || scanner.take(COLON) ? scanner.digits(2, 2) : MISSING;
    if (!marked || scanner.take(COLON)) ms = scanner.digits(2, 2) * 1000 + fractionMs();
  }
  const local = utcTime(year, month, day, hour, minute, ms);
  if (Number.isNaN(local)) return local;
  const time = scanner.at === scanner.end ? zone(local) : local - scanner.offsetMs(scanner.end - scanner.at);
  return isInCalendar(time) ? time : Number.NaN;
}
