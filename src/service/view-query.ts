/** Filters, orders and sums over the rows of a view, with PostgreSQL's rules and no rounding. */
import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import { type Column, isExact, type SqlType, scaleOf, type Value } from '../rows/types.js';
import { decimalText, toValue, toWord } from '../rows/values.js';
import { fromUnits, toUnits } from '../runtime/float-sum.js';
import type { Row, ViewQuery } from './api.js';

export interface Filter {
  column: string;
  /** The value that an equality asks for. */
  equals?: Value;
  passes: (value: Value) => boolean;
}

type Sortable = number | bigint | string;

const scaledOf = (value: Value): bigint => BigInt(String(value).replace('.', ''));

/** Moves surrogates above the rest, so that `<` orders by code point. */
const inCodePointOrder = (text: string): string =>
  text.replace(/[\ud800-\uffff]/g, (unit) => {
    const code = unit.charCodeAt(0);
    return String.fromCharCode(code < 0xe000 ? code + 0x2000 : code - 0x800);
  });

function sortable(type: SqlType, value: Exclude<Value, null>): Sortable {
  if (typeof value !== 'string') return Number(value);
  if (type.kind === 'text') return inCodePointOrder(value);
  return isExact(type) ? scaledOf(value) : Date.parse(value);
}

const compare = (a: Sortable, b: Sortable): number => (a < b ? -1 : Number(a > b));

export function columnNamed(columns: Column[], name: string): Column {
  const column = columns.find((candidate) => candidate.name === name);
  if (column) return column;
  const known = columns.map((candidate) => candidate.name).join(', ');
  throw new Refusal('invalid', `the view has no column ${quoted(name)}: it has ${known}`);
}

const SIGNS = { eq: [0], gt: [1], gte: [0, 1], lt: [-1], lte: [-1, 0] };

export function filtersOf(columns: Column[], { filters = [] }: ViewQuery): Filter[] {
  return filters.map(({ column, operator, value: text }): Filter => {
    const { type } = columnNamed(columns, column);
    if (operator === 'is' && text === 'null') return { column, passes: (value) => value === null };
    if (operator === 'is' && type.kind !== 'boolean') throw new Refusal('invalid', `"is" takes null on ${column}`);
    const wanted = literal(type, column, text);
    const bound = sortable(type, wanted);
    const signs = SIGNS[operator === 'is' ? 'eq' : operator];
    const passes = (value: Value): boolean => value !== null && signs.includes(compare(sortable(type, value), bound));
    return { column, passes, equals: signs === SIGNS.eq ? wanted : undefined };
  });
}

/** The value as a row would show it. */
function literal(type: SqlType, column: string, text: string): Exclude<Value, null> {
  const texts: string[] = [];
  try {
    const word = toWord(type, text, (one) => texts.push(one) - 1);
    return toValue(type, word, (id) => texts[id]) as Exclude<Value, null>;
  } catch (error) {
    throw error instanceof Refusal ? new Refusal('invalid', `the filter on ${column}: ${error.message}`) : error;
  }
}

/** NULL sorts as the greatest value. */
export function sorterOf(columns: Column[], order: NonNullable<ViewQuery['order']>): (rows: Row[]) => Row[] {
  const types = order.map(({ column }) => columnNamed(columns, column).type);
  const keysOf = (row: Row): (Sortable | null)[] =>
    order.map(({ column }, at) => {
      const value = row[column];
      return value === null ? null : sortable(types[at], value);
    });
  const byKeys = (first: (Sortable | null)[], second: (Sortable | null)[]): number => {
    for (let at = 0; at < order.length; at++) {
      const [a, b] = [first[at], second[at]];
      const sign = a === null || b === null ? Number(a === null) - Number(b === null) : compare(a, b);
      if (sign !== 0) return order[at].descending ? -sign : sign;
    }
    return 0;
  };
  return (rows) =>
    rows
      .map((row) => ({ row, keys: keysOf(row) }))
      .sort((a, b) => byKeys(a.keys, b.keys))
      .map(({ row }) => row);
}

/** How a column is summed: as integers, so that nothing is rounded on the way. */
export function summingOf({ name, type }: Column): { integer(value: Value): bigint; shown(total: bigint): Value } {
  if (type.kind === 'double') {
    const shown = (total: bigint): Value => (Number.isFinite(fromUnits(total)) ? fromUnits(total) : null);
    return { integer: (value) => toUnits(value as number), shown };
  }
  if (!isExact(type)) throw new Refusal('invalid', `${name} is not a number, so it has no sum`);
  const isNumber = (total: bigint): boolean => type.kind !== 'decimal' && Number.isSafeInteger(Number(total));
  return {
    integer: scaledOf,
    shown: (total) => (isNumber(total) ? Number(total) : decimalText(String(total), scaleOf(type))),
  };
}
