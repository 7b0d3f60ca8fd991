/** Conversions between types, with PostgreSQL's rounding. What cannot be converted is NULL. */
import { Refusal } from '../rows/refusal.js';
import { DAY_MS } from '../rows/time-zone.js';
import { isExact, isHandle, NULL, type SqlType, scaleOf } from '../rows/types.js';
import { toValue, toWord } from '../rows/values.js';
import type { Dictionary } from './dictionary.js';
import type { Scalars } from './scalars.js';

type Cast = (word: number) => number;

/** Wide enough to take any numeral before it is rounded to its own type. */
const NUMERAL: SqlType = { kind: 'decimal', precision: 1000, scale: 340 };

export function castFor(from: SqlType, to: SqlType, scalars: Scalars, dictionary: Dictionary): Cast {
  const show = (word: number): string => String(toValue(from, word, (id) => dictionary.pool.text(id)));
  const parse = (type: SqlType, text: string): number => {
    try {
      return toWord(type, text, (digits) => dictionary.derive(digits));
    } catch (error) {
      if (error instanceof Refusal) return NULL;
      throw error;
    }
  };
  const round = to.kind === 'decimal' ? rescale(NUMERAL, to, scalars) : null;
  const read: Cast = round
    ? (word) => dictionary.transiently(() => parse(NUMERAL, show(word)))
    : (word) => parse(to, show(word));
  const reread: Cast = (word) => {
    const parsed = read(word);
    return round && parsed !== NULL ? round(parsed) : parsed;
  };

  if (from.kind === to.kind && !isExact(to)) return (word) => word;
  if (to.kind === 'text') {
    const spell =
      from.kind === 'timestamp' ? (text: string): string => text.replace('T', ' ').replace(/\.?0*Z$/, '') : String;
    return (word) => (word === NULL ? NULL : dictionary.derive(spell(show(word))));
  }
  if (from.kind === 'text') return reread;
  if (to.kind === 'boolean') return (word) => (word === 0 ? 0 : 1);
  if (to.kind === 'date') return (word) => scalars.bucket(word, DAY_MS, 0);
  if (to.kind === 'double') {
    const scale = scaleOf(from);
    return (word) => (isHandle(word) || scale > 22 ? parse(to, show(word)) : word / 10 ** scale);
  }
  if (from.kind === 'double') {
    const checked = rescale({ kind: 'bigint' }, to, scalars);
    return round ? reread : (word) => (word === NULL ? NULL : checked(scalars.fromBigInt(BigInt(roundToEven(word)))));
  }
  return isExact(to) ? rescale(from, to, scalars) : (word) => word;
}

function rescale(from: SqlType, to: SqlType, scalars: Scalars): Cast {
  const shift = scaleOf(to) - scaleOf(from);
  const limit = to.kind === 'decimal' ? 10n ** BigInt(to.precision) : 2n ** (to.kind === 'int' ? 31n : 63n);
  const lowest = to.kind === 'decimal' ? 1n - limit : -limit;
  const surelyFits = Math.min(Number(limit) - 1, Number.MAX_SAFE_INTEGER);
  const factor = shift >= 0 && shift <= 15 ? 10 ** shift : Number.NaN;
  return (word) => {
    if (Math.abs(word * factor) <= surelyFits) return word * factor;
    const result = scalars.divide(word, 1, shift, true);
    const value = result === NULL ? limit : scalars.toBigInt(result);
    return value >= lowest && value < limit ? result : NULL;
  };
}

function roundToEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}
