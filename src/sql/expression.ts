/**
 * Expressions while they are being bound. A column's `index` is here a number that is unique to that
 * column, so an expression keeps its meaning wherever it is moved. `lower` turns these into positions.
 */
import { type Column, isExact, type SqlType } from '../rows/types.js';
import { MAX_PLAN_DEPTH, MAX_PLAN_SIZE } from './limits.js';
import type { Expression, Operator } from './plan.js';
import { refuse } from './refuse.js';

export type Variable = Extract<Expression, { kind: 'column' }> & { name: string };
export type Literal = Extract<Expression, { kind: 'literal' }>;
export type Call = Extract<Expression, { kind: 'call' }>;

export const BOOLEAN: SqlType = { kind: 'boolean' };
export const INT: SqlType = { kind: 'int' };
export const BIGINT: SqlType = { kind: 'bigint' };
export const DOUBLE: SqlType = { kind: 'double' };
export const TEXT: SqlType = { kind: 'text' };
export const DATE: SqlType = { kind: 'date' };
export const TIMESTAMP: SqlType = { kind: 'timestamp' };

let variables = 0;

export const variable = ({ name, type, nullable }: Column): Variable => ({
  kind: 'column',
  index: variables++,
  name,
  type,
  nullable,
});

/** A new column to hold the value of an expression. */
export const variableFor = (value: Expression, name = (value as Variable).name ?? 'value'): Variable =>
  variable({ name, type: value.type, nullable: value.nullable });

export const orNull = (column: Variable): Variable => ({ ...column, nullable: true });

export const literal = (type: SqlType, value: Literal['value']): Literal => ({
  kind: 'literal',
  type,
  nullable: value === null,
  value,
});

export const integer = (value: number | bigint): Literal => literal(BIGINT, String(value));
export const TRUE = literal(BOOLEAN, true);
export const FALSE = literal(BOOLEAN, false);

export const isLiteral = (value: Expression, held: Literal['value']): boolean =>
  value.kind === 'literal' && value.value === held;

export const operandsOf = (value: Expression, operator: Operator): Expression[] | null =>
  value.kind === 'call' && value.operator === operator ? value.operands : null;

/** The scaled integer in a literal of an exact type. */
export const exactValue = (value: Expression): bigint | null =>
  value.kind === 'literal' && value.value !== null && isExact(value.type) ? BigInt(value.value) : null;

export interface Extent {
  size: number;
  depth: number;
}

const extents = new WeakMap<Expression, Extent>();
export const extentOf = (value: Expression): Extent => extents.get(value) ?? { size: 1, depth: 0 };

/** Parts are shared in memory but not in JSON, so a short query can stand for a huge plan. It is stopped as it grows. */
export function extentAbove(parts: Extent[], ownSize = 1): Extent {
  const size = parts.reduce((sum, part) => sum + part.size, ownSize);
  const depth = parts.reduce((most, part) => Math.max(most, part.depth), 0) + 1;
  if (size > MAX_PLAN_SIZE) refuse(`the query's plan has more than ${MAX_PLAN_SIZE} parts once its views are inlined`);
  if (depth > MAX_PLAN_DEPTH) refuse(`the query's plan is more than ${MAX_PLAN_DEPTH} levels deep`);
  return { size, depth };
}

/** A call exactly as given. */
export function call(operator: Operator, type: SqlType, operands: Expression[], nullable: boolean): Call {
  const result: Call = { kind: 'call', operator, type, nullable, operands };
  extents.set(result, extentAbove(operands.map(extentOf)));
  return result;
}

export const anyNullable = (values: Expression[]): boolean => values.some((value) => value.nullable);

/** A call that is NULL when an operand is, and, if it `canFail`, at other times too. */
export function strictCall(operator: Operator, type: SqlType, operands: Expression[], canFail = false): Expression {
  if (operands.some((operand) => isLiteral(operand, null))) return literal(type, null);
  return call(operator, type, operands, canFail || anyNullable(operands));
}

export function variablesOf(values: Expression[], found = new Map<number, Variable>()): Map<number, Variable> {
  for (const value of values) {
    if (value.kind === 'column') found.set(value.index, value as Variable);
    else if (value.kind === 'call') variablesOf(value.operands, found);
  }
  return found;
}

export const idsOf = (columns: Variable[]): Set<number> => new Set(columns.map((column) => column.index));

type Ids = { has(id: number): boolean };

export const readsAny = (value: Expression, ids: Ids): boolean =>
  value.kind === 'call'
    ? value.operands.some((operand) => readsAny(operand, ids))
    : value.kind === 'column' && ids.has(value.index);

export const readsOnly = (value: Expression, ids: Ids): boolean => !readsAny(value, { has: (id) => !ids.has(id) });

/** Equal for expressions that are the same. */
export function fingerprint(value: Expression): string {
  if (value.kind === 'column') return `#${value.index}`;
  const type = Object.values(value.type).join();
  return value.kind === 'literal'
    ? `${type}:${JSON.stringify(value.value)}`
    : `${value.operator}:${type}(${value.operands.map(fingerprint)})`;
}

export const withoutRepeats = <T extends Expression>(values: T[]): T[] => [
  ...new Map(values.map((value) => [fingerprint(value), value])).values(),
];
