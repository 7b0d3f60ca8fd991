/** strptime patterns, in English. */
import { utcTime } from './calendar.js';
import { Refusal } from './refusal.js';
import { MISSING, type TimeScanner } from './time-scanner.js';
import type { Zone } from './time-zone.js';

/** Reads all that the scanner holds, to epoch milliseconds, or NaN if it does not fit. */
type Pattern = (scanner: TimeScanner, zone: Zone) => number;

const PARTS = ['year', 'month', 'day', 'hour', 'half', 'minute', 'second', 'ms', 'offset', 'epoch', 'none'] as const;
type Part = (typeof PARTS)[number];
/** Gives its part, or MISSING or NaN. */
type Directive = [part: Part, read: (scanner: TimeScanner) => number];

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const SHORTHANDS: Record<string, string> = {
  F: '%Y-%m-%d',
  T: '%H:%M:%S',
  R: '%H:%M',
  D: '%m/%d/%y',
  h: '%b',
  e: '%d',
};

const twoDigits = (scanner: TimeScanner): number => scanner.digits(1, 2);
const monthName = (scanner: TimeScanner): number =>
  MONTHS.indexOf(takeAll(scanner, /^[a-z]*/).slice(0, 3)) + 1 || MISSING;
const weekday = (scanner: TimeScanner): number => (takeAll(scanner, /^[a-z]*/) ? 0 : MISSING);
const zoneName = (scanner: TimeScanner): number => scanner.offsetMs(peek(scanner, /^(utc|gmt|z)?([+-][\d:]+)?/).length);

const DIRECTIVES: Record<string, Directive> = {
  Y: ['year', (scanner) => scanner.digits(4, 4)],
  y: ['year', (scanner) => withCentury(scanner.digits(2, 2))],
  m: ['month', twoDigits],
  b: ['month', monthName],
  B: ['month', monthName],
  d: ['day', twoDigits],
  a: ['none', weekday],
  A: ['none', weekday],
  H: ['hour', twoDigits],
  I: ['hour', (scanner) => hourOfHalf(twoDigits(scanner))],
  p: ['half', (scanner) => ({ am: 0, pm: 12 })[takeAll(scanner, /^([ap]m)?/)] ?? MISSING],
  M: ['minute', twoDigits],
  S: ['second', twoDigits],
  f: ['ms', (scanner) => scanner.fractionMs()],
  z: ['offset', zoneName],
  Z: ['offset', zoneName],
  s: ['epoch', (scanner) => Number.parseInt(takeAll(scanner, /^-?\d{0,11}/), 10) * 1000],
};

const patterns = new Map<string, Pattern>();

export function patternOf(format: string): Pattern {
  return patterns.getOrInsertComputed(format, () => compile(directivesOf(format)));
}

function directivesOf(format: string): Directive[] {
  const refuse = (cause: string): never => {
    throw new Refusal('invalid', `the time format "${format}" ${cause}; an example is "%d/%m/%Y %H:%M:%S"`);
  };
  const expanded = format.trim().replace(/%-?(.)/g, (_, letter: string) => SHORTHANDS[letter] ?? `%${letter}`);
  const directives = (expanded.match(/%.?|\s+|[^%\s]+/g) ?? []).map((token): Directive => {
    if (token[0] !== '%' || token === '%%') return ['none', literal(token === '%%' ? '%' : token)];
    return DIRECTIVES[token[1]] ?? refuse(`has the unknown directive ${token}`);
  });
  const parts = directives.map(([part]) => part).filter((part) => part !== 'none');
  const has = (...all: Part[]): boolean => all.every((part) => parts.some((given) => given === part));
  if (new Set(parts).size < parts.length) refuse('gives one part twice');
  if (!has('epoch') && !has('year', 'month', 'day')) refuse('needs a year, a month and a day');
  if (directives.includes(DIRECTIVES.I) !== has('half')) refuse('needs %I and %p together');
  return directives;
}

function compile(directives: Directive[]): Pattern {
  const steps = directives.map(([part, read]) => ({ index: PARTS.indexOf(part), read }));
  const [hasOffset, hasEpoch] = ['offset', 'epoch'].map((wanted) => directives.some(([part]) => part === wanted));
  const values = PARTS.map(() => 0);
  return (scanner, zone) => {
    for (const { index, read } of steps) {
      const value = read(scanner);
      if (value === MISSING || Number.isNaN(value)) return Number.NaN;
      values[index] = value;
    }
    if (scanner.at < scanner.end) return Number.NaN;
    const [year, month, day, hour, half, minute, second, ms, offset, epoch] = values;
    if (hasEpoch) return epoch + ms;
    const local = utcTime(year, month, day, hour + half, minute, second * 1000 + ms);
    return hasOffset || Number.isNaN(local) ? local - offset : zone(local);
  };
}

/** A run of spaces stands for any other. */
function literal(text: string): Directive[1] {
  const bytes = Buffer.from(text.trim() || ' ');
  return (scanner) => {
    for (let at = 0; at < bytes.length; at++) if (!scanner.take(bytes[at])) return MISSING;
    while (bytes[0] === 32 && scanner.take(32));
    return 0;
  };
}

const withCentury = (year: number): number => (year < 0 ? MISSING : year + (year < 69 ? 2000 : 1900));
const hourOfHalf = (hour: number): number => (hour >= 1 && hour <= 12 ? hour % 12 : MISSING);

/** What an expression that always matches finds next, in lower case. */
const peek = ({ bytes, at, end }: TimeScanner, expression: RegExp): string =>
  expression.exec(bytes.toString('latin1', at, Math.min(end, at + 16)).toLowerCase())?.[0] ?? '';

function takeAll(scanner: TimeScanner, expression: RegExp): string {
  const text = peek(scanner, expression);
  scanner.at += text.length;
  return text;
}
