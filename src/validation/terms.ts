/** Pieces of DuckDB's SQL, with the types that PostgreSQL would give them. Every conversion is spelled out. */
import { isExact, type SqlType, scaleOf } from '../rows/types.js';
import { valueAs } from '../rows/values.js';

export interface Term {
  sql: string;
  /** Null for a quoted string or NULL, which takes its type from its use. */
  type: SqlType | null;
  text?: string;
}

export type Typed = Term & { type: SqlType };

export const BOOLEAN: SqlType = { kind: 'boolean' };
export const INTEGER: SqlType = { kind: 'bigint' };
export const DOUBLE: SqlType = { kind: 'double' };
export const TEXT: SqlType = { kind: 'text' };
export const TIMESTAMP: SqlType = { kind: 'timestamp' };
export const decimal = (scale: number): SqlType => ({ kind: 'decimal', precision: 38, scale });

const ANY_NUMERAL: SqlType = { kind: 'decimal', precision: 200, scale: 100 };

const WIDEST = {
  int: 'HUGEINT',
  bigint: 'HUGEINT',
  double: 'DOUBLE',
  text: 'VARCHAR',
  boolean: 'BOOLEAN',
  date: 'DATE',
  timestamp: 'TIMESTAMP',
};

/** DuckDB's arithmetic overflows where cotrail's widens, so numbers are held in its widest types. */
export const widestType = (type: SqlType): string =>
  type.kind === 'decimal' ? `DECIMAL(38, ${type.scale})` : WIDEST[type.kind];

export const constant = (text: string, type: SqlType): Typed => ({
  sql: `'${text.replaceAll("'", "''")}'::${widestType(type)}`,
  type,
});

export function number(text: string): Typed {
  const [digits, exponent] = text.toLowerCase().split('e');
  if (/^-?0[xob]/i.test(text))
    return constant(String(text[0] === '-' ? -BigInt(text.slice(1)) : BigInt(text)), INTEGER);
  if (/^-?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) return constant(text, INTEGER);
  const scale = Math.max(0, (digits.split('.')[1]?.length ?? 0) - Number(exponent ?? 0));
  return { ...constant(text, scale > 50 && exponent ? DOUBLE : decimal(scale)), text };
}

function quotedAs(text: string, type: SqlType): Typed {
  if (type.kind === 'decimal') return convert(number(text.trim()), decimal(scaleOf(number(text.trim()).type)));
  if (type.kind === 'text' || type.kind === 'int' || type.kind === 'bigint') return constant(text, type);
  return constant(String(valueAs(type, text)), type);
}

export const typed = (term: Term, hint: SqlType = TEXT): Typed =>
  term.type
    ? (term as Typed)
    : term.text === undefined
      ? { sql: `NULL::${widestType(hint)}`, type: hint }
      : quotedAs(term.text, hint);

export function convert(term: Term, to: SqlType): Typed {
  const { sql, type: from, text } = typed(term, to);
  if (widestType(from) === widestType(to)) return { sql, type: to };
  // Through text, a double is rounded once, and from the digits that it shows.
  if (to.kind === 'double') return text ? constant(text, to) : { sql: `(${sql})::VARCHAR::DOUBLE`, type: to };
  return { sql: `(${sql})::${widestType(to)}`, type: to };
}

/** An explicit cast: what cannot be converted is NULL. */
export function cast(term: Term, to: SqlType): Typed {
  const { sql, type: from } = typed(term, to);
  if (to.kind === 'text') return from.kind === 'double' ? { sql: `shown_double(${sql})`, type: to } : convert(term, to);
  const parsedAs = JSON.stringify(to.kind === 'decimal' ? ANY_NUMERAL : to);
  let source = from.kind === 'text' ? `parsed_value(${sql}, '${parsedAs}')` : sql;
  const isNoChange = from.kind === 'bigint' && to.kind === 'bigint';
  if (!isExact(to) || isNoChange) return convert({ sql: source, type: from }, to);
  if (from.kind === 'double' && to.kind === 'decimal') source = `(${sql})::VARCHAR`;
  const target = to.kind === 'decimal' ? `DECIMAL(${to.precision}, ${to.scale})` : to.kind;
  return { sql: `TRY_CAST(${source} AS ${target})::${widestType(to)}`, type: to };
}

function commonType(types: SqlType[]): SqlType {
  const has = (kind: SqlType['kind']): boolean => types.some((type) => type.kind === kind);
  if (has('double')) return DOUBLE;
  if (has('decimal')) return decimal(Math.max(...types.map(scaleOf)));
  return has('timestamp') ? TIMESTAMP : has('bigint') ? INTEGER : (types[0] ?? TEXT);
}

export function allTyped(terms: Term[]): Typed[] {
  const hint = commonType(terms.flatMap((term) => term.type ?? []));
  return terms.map((term) => typed(term, hint));
}

export function alike(terms: Term[]): Typed[] {
  const values = allTyped(terms);
  const type = commonType(values.map((value) => value.type));
  return values.map((value) => convert(value, type));
}

export const condition = (sql: string): Typed => ({ sql: `(${sql})`, type: BOOLEAN });

/** Rows are compared by the standard's rules, and not as DuckDB compares structs. */
export function comparison(operator: string, left: Term[], right: Term[]): string {
  const [a, b] = alike([left[0], right[0]]).map((term) => term.sql);
  if (left.length === 1) return `(${a} ${operator} ${b})`;
  const rest = comparison(operator, left.slice(1), right.slice(1));
  if (operator === '=' || operator === 'IS NOT DISTINCT FROM') return `(${a} ${operator} ${b} AND ${rest})`;
  if (operator === '<>' || operator === 'IS DISTINCT FROM') return `(${a} ${operator} ${b} OR ${rest})`;
  return `(${a} ${operator[0]} ${b} OR (${a} = ${b} AND ${rest}))`;
}

export function arithmetic(operator: string, left: Term, right: Term): Typed {
  const [a, b] = alike([left, right]);
  if (a.type.kind === 'double') return { sql: `finite(${a.sql} ${operator} ${b.sql})`, type: DOUBLE };
  if (a.type.kind !== 'decimal') return { sql: `(${a.sql} ${operator} ${b.sql})`, type: INTEGER };
  const [x, y] = allTyped([left, right]).map((term) => convert(term, decimal(scaleOf(term.type))));
  if (operator === '/') return quotient(x, y);
  if (operator === '*') return { sql: `(${x.sql} * ${y.sql})`, type: decimal(scaleOf(x.type) + scaleOf(y.type)) };
  return { sql: `(${a.sql} ${operator} ${b.sql})`, type: a.type };
}

/** DuckDB divides decimals as doubles. */
export function quotient(dividend: Typed, divisor: Typed): Typed {
  const scale = Math.max(16, scaleOf(dividend.type), scaleOf(divisor.type));
  const sql = `exact_quotient((${dividend.sql})::VARCHAR, (${divisor.sql})::VARCHAR, '${scale}')`;
  return convert({ sql, type: TEXT }, decimal(scale));
}
