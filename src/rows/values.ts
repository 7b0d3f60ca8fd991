/** Between values as people write them and words. Nothing is rounded: what does not fit its type is refused. */
import { quoted } from './quoted.js';
import { Refusal } from './refusal.js';
import { parseTime, type TimeOptions } from './time.js';
import { DAY_MS } from './time-zone.js';
import { handleOf, idOfHandle, isHandle, NULL, type SqlType, scaleOf, type Value } from './types.js';

const NUMERAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i;
const MAX_NUMERAL_LENGTH = 2000;
const TRUE = /^(t|true|y|yes|on|1)$/i;
const FALSE = /^(f|false|n|no|off|0)$/i;

/** Takes a JSON value, a bigint, a Date, or the text of any of them. Null and undefined are NULL. */
export function toWord(type: SqlType, input: unknown, intern: (text: string) => number, times?: TimeOptions): number {
  if (input === null || input === undefined) return NULL;
  if (type.kind === 'timestamp') return parseTime(input, times);
  if (type.kind === 'date') {
    const time = parseTime(input, { timeFormat: times?.timeFormat });
    return time % DAY_MS === 0 ? time : refuse(input, 'is not a date: it has a time of day');
  }
  if (typeof input === 'object') refuse(input, `is not a value of type ${typeName(type)}`);
  if (type.kind === 'text') return intern(textOf(input));
  const text = String(input).trim();
  if (type.kind === 'boolean')
    return TRUE.test(text) ? 1 : FALSE.test(text) ? 0 : refuse(input, 'is not true or false');
  const numeral = (text.length <= MAX_NUMERAL_LENGTH && NUMERAL.exec(text)) || refuse(input, 'is not a number');
  if (type.kind === 'double') return Number.isFinite(+text) ? +text + 0 : refuse(input, 'is too large for a DOUBLE');
  refuseRounded(input);
  const integer = scaledInteger(numeral, scaleOf(type));
  if (integer === null) refuse(input, `has more decimal places than ${typeName(type)} keeps`);
  if (!fits(type, integer)) refuse(input, `is out of range for ${typeName(type)}`);
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : handleOf(intern(String(integer)));
}

export function toValue(type: SqlType, word: number, text: (id: number) => string): Value {
  if (word === NULL) return null;
  switch (type.kind) {
    case 'text':
      return text(word);
    case 'boolean':
      return word === 1;
    case 'double':
      return word;
    case 'timestamp':
      return new Date(word).toISOString();
    case 'date':
      return new Date(word).toISOString().slice(0, -14);
    case 'decimal':
      return decimalText(isHandle(word) ? text(idOfHandle(word)) : String(word), type.scale);
    default:
      return isHandle(word) ? text(idOfHandle(word)) : word;
  }
}

/** The input as a row of this type would show it. */
export function valueAs(type: SqlType, input: unknown): Value {
  const texts: string[] = [];
  const word = toWord(type, input, (text) => texts.push(text) - 1);
  return toValue(type, word, (id) => texts[id]);
}

/** Puts the point into the digits of a scaled integer. */
export function decimalText(scaled: string, scale: number): string {
  if (scale === 0) return scaled;
  const sign = scaled[0] === '-' ? '-' : '';
  const digits = scaled.slice(sign.length).padStart(scale + 1, '0');
  return `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

function textOf(input: unknown): string {
  refuseRounded(input);
  const text = String(input);
  // UTF-8 has no form for half a surrogate pair, so two such texts would become one.
  return /\p{Surrogate}/u.test(text) ? refuse(input, 'is not valid Unicode') : text;
}

function refuseRounded(input: unknown): void {
  if (typeof input === 'number' && !(Math.abs(input) <= Number.MAX_SAFE_INTEGER)) {
    refuse(input, 'is too large for a number to hold exactly: write it as a string');
  }
}

/** The numeral times 10^scale, or null if that is not whole. */
function scaledInteger([, sign, whole, fraction = '', exponent = '0']: RegExpExecArray, scale: number): bigint | null {
  const digits = BigInt(sign + whole + fraction);
  const shift = scale + Number(exponent) - fraction.length;
  const power = 10n ** BigInt(Math.abs(shift));
  if (shift >= 0) return digits * power;
  return digits % power === 0n ? digits / power : null;
}

function fits(type: SqlType, integer: bigint): boolean {
  if (type.kind === 'decimal') return (integer < 0n ? -integer : integer) < 10n ** BigInt(type.precision);
  return BigInt.asIntN(type.kind === 'int' ? 32 : 64, integer) === integer;
}

export const typeName = (type: SqlType): string =>
  type.kind === 'decimal' ? `DECIMAL(${type.precision}, ${type.scale})` : type.kind.toUpperCase();

function refuse(input: unknown, cause: string): never {
  throw new Refusal('invalid', `${quoted(input)} ${cause}`);
}
