/** strptime patterns, in English. */
import { utcTime } from './calendar.js';
import { Refusal } from './refusal.js';
import { offsetMs, type Zone } from './time-zone.js';

/** Epoch milliseconds, or NaN if the text does not fit. */
type Pattern = (text: string, zone: Zone) => number;

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const SHORTHANDS: Record<string, string> = { F: '%Y-%m-%d', T: '%H:%M:%S', R: '%H:%M', D: '%m/%d/%y' };
const DIRECTIVES: Record<string, string> = {
  Y: '(?<year>\\d{4})',
  y: '(?<shortYear>\\d\\d)',
  m: '(?<month>\\d\\d?)',
  b: '(?<monthName>[a-z]{3})',
  B: '(?<monthName>[a-z]{3})[a-z]*',
  d: '(?<day>\\d\\d?)',
  e: ' ?(?<day>\\d\\d?)',
  a: '[a-z]{3}',
  A: '[a-z]+',
  H: '(?<hour>\\d\\d?)',
  I: '(?<hour>0?[1-9]|1[0-2])',
  p: '(?<half>[ap])m',
  M: '(?<minute>\\d\\d?)',
  S: '(?<second>\\d\\d?)',
  f: '(?<fraction>\\d{1,9})',
  z: '(?<offset>Z|[+-][\\d:]{1,5})',
  Z: '(?<offset>UTC|GMT)',
  s: '(?<epoch>-?\\d{1,11})',
  '%': '%',
};

const patterns = new Map<string, Pattern>();

export function patternOf(format: string): Pattern {
  let pattern = patterns.get(format);
  if (!pattern) {
    const expression = compile(format);
    pattern = (text, zone) => {
      const fields = expression.exec(text)?.groups;
      return fields ? timeOfFields(fields, zone) : Number.NaN;
    };
    patterns.set(format, pattern);
  }
  return pattern;
}

function compile(format: string): RegExp {
  const refuse = (cause: string): never => {
    throw new Refusal('invalid', `the time format "${format}" ${cause}; an example is "%d/%m/%Y %H:%M:%S"`);
  };
  const source = format
    .replace(/%(.)/g, (directive, letter: string) => SHORTHANDS[letter] ?? directive)
    .replace(/%-?(.?)|\s+|[^\w]/g, (token, letter?: string) => {
      if (letter !== undefined) return DIRECTIVES[letter] ?? refuse(`has the unknown directive ${token}`);
      return token.trim() ? `\\${token}` : '\\s+';
    });
  const names = [...source.matchAll(/\(\?<(\w+)>/g)].map((match) => match[1]);
  const has = (...any: string[]): boolean => any.some((name) => names.includes(name));
  if (new Set(names).size < names.length) refuse('gives one part twice');
  if (!has('epoch') && !(has('year', 'shortYear') && has('month', 'monthName') && has('day'))) {
    refuse('needs a year, a month and a day');
  }
  if (/%-?I/.test(format) !== has('half')) refuse('needs %I and %p together');
  return new RegExp(`^${source}$`, 'i');
}

function timeOfFields(fields: Record<string, string | undefined>, zone: Zone): number {
  const { epoch, shortYear, monthName, half, offset, hour = 0, minute = 0, second = 0, fraction = '' } = fields;
  const ms = Number(fraction.padEnd(3, '0').slice(0, 3));
  if (epoch) return Number(epoch) * 1000 + ms;
  const local = utcTime(
    shortYear ? +shortYear + (+shortYear < 69 ? 2000 : 1900) : Number(fields.year),
    monthName ? MONTHS.indexOf(monthName.toLowerCase()) + 1 : Number(fields.month),
    Number(fields.day),
    half ? (+hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : +hour,
    +minute,
    +second * 1000 + ms,
  );
  if (Number.isNaN(local)) return local;
  return offset ? local - offsetMs(offset) : zone(local);
}
