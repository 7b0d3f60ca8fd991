/** Arithmetic on numbers and times. Exact results widen instead of overflowing; a double that overflows is NULL. */
import { DAY_MS } from '../rows/time-zone.js';
import { type SqlType, scaleOf } from '../rows/types.js';
import { typeName } from '../rows/values.js';
import { align, cast, meet, type Operand, typed } from './casts.js';
import { BIGINT, DATE, DOUBLE, exactValue, INT, integer, literal, strictCall, TIMESTAMP } from './expression.js';
import { parseInterval } from './interval.js';
import type { Expression } from './plan.js';
import { refuse } from './refuse.js';
import { decimal, isInteger, isNumber, isTime } from './types.js';

export type Arithmetic = '+' | '-' | '*' | '/' | '%';

const QUOTIENT_SCALE = 16;

const FOLDS: Partial<Record<Arithmetic, (a: bigint, b: bigint) => bigint>> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
};

export function expectNumber(operand: Operand, user: string): Expression {
  const value = typed(operand, INT);
  return isNumber(value.type) ? value : refuse(`${user} needs a number, not ${typeName(value.type)}`);
}

/** The type that holds any sum of values of this type. */
export const widened = (type: SqlType): SqlType =>
  isInteger(type) ? BIGINT : type.kind === 'double' ? DOUBLE : decimal(scaleOf(type));

export function arithmetic(operator: Arithmetic, first: Operand, second: Operand): Expression {
  const [a, b] = [first, second].map((operand) => (operand.kind === 'untyped' ? null : operand.type));
  if (a && isTime(a) && (operator === '+' || operator === '-')) return shiftBy(first as Expression, operator, second);
  if (b && isTime(b) && operator === '+') return shiftBy(second as Expression, operator, first);
  const { values, type: common } = meet([first, second]);
  for (const value of values) expectNumber(value, operator);
  let type = widened(common);
  let operands = values;
  const scales = values.map((value) => scaleOf(value.type));
  if (type.kind === 'double' || (operator !== '*' && operator !== '/'))
    operands = values.map((value) => align(value, type));
  else if (type.kind === 'decimal')
    type = decimal(operator === '*' ? scales[0] + scales[1] : Math.max(QUOTIENT_SCALE, ...scales));

  const [left, right] = operands.map(exactValue);
  const folded = left !== null && right !== null ? FOLDS[operator]?.(left, right) : undefined;
  if (folded !== undefined && String(folded).length < 100) return literal(type, String(folded));
  return strictCall(operator, type, operands, operator === '/' || operator === '%' || type.kind === 'double');
}

/** A quotient that is not truncated, even of integers. */
export function mean(sum: Expression, count: Expression): Expression {
  if (sum.type.kind === 'double') return strictCall('/', DOUBLE, [sum, cast(count, DOUBLE)], true);
  return strictCall('/', decimal(Math.max(QUOTIENT_SCALE, scaleOf(sum.type))), [sum, count], true);
}

export function signed(operator: 'negate' | 'abs', operand: Operand): Expression {
  const value = expectNumber(operand, operator === 'abs' ? 'abs' : '-');
  const type = value.type.kind === 'decimal' ? value.type : widened(value.type);
  const exact = exactValue(value);
  if (exact !== null) return literal(type, String(operator === 'abs' && exact > 0n ? exact : -exact));
  return strictCall(operator, type, [value]);
}

export function expectTime(operand: Operand, user: string): Expression {
  const value = typed(operand, TIMESTAMP);
  return isTime(value.type) ? value : refuse(`${user} needs a TIMESTAMP or a DATE, not ${typeName(value.type)}`);
}

export function shift(time: Expression, operator: '+' | '-', ms: number, type: SqlType = TIMESTAMP): Expression {
  if (time.kind !== 'literal' || time.value === null) return strictCall(operator, type, [time, integer(ms)]);
  return literal(type, Number(time.value) + (operator === '+' ? ms : -ms));
}

/** A time and a quoted interval, or a date and a number of days. */
function shiftBy(time: Expression, operator: '+' | '-', amount: Operand): Expression {
  if (amount.kind === 'untyped' && amount.text !== null) return shift(time, operator, parseInterval(amount.text));
  if (time.type.kind === 'date' && amount.kind === 'literal' && isInteger(amount.type) && amount.value !== null) {
    return shift(time, operator, parseInterval(`${amount.value} days`), DATE);
  }
  return refuse('a time can only be moved by a constant INTERVAL, or a DATE by a constant number of days');
}

/** A Monday, so that weeks start on one. Timescale and DuckDB count buckets from it. */
const BUCKET_ORIGIN_MS = Date.UTC(2000, 0, 3);

export function bucket(time: Expression, widthMs: number, type: SqlType, originMs = BUCKET_ORIGIN_MS): Expression {
  if (widthMs <= 0) refuse('the width of a bucket must be more than zero');
  if (type.kind === 'date' && (widthMs % DAY_MS !== 0 || originMs % DAY_MS !== 0))
    refuse('buckets of a DATE must be whole days');
  return strictCall('bucket', type, [time, integer(widthMs), integer(((originMs % widthMs) + widthMs) % widthMs)]);
}
