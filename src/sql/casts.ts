/** Literals, and conversions between types, implicit and explicit. */
import type { A_Const } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { idOfHandle, isExact, isHandle, type SqlType, scaleOf, type Value } from '../rows/types.js';
import { decimalText, toValue, toWord, typeName } from '../rows/values.js';
import { BIGINT, BOOLEAN, DOUBLE, exactValue, INT, type Literal, literal, strictCall, TEXT } from './expression.js';
import type { Expression } from './plan.js';
import { at, refuse } from './refuse.js';
import { ANY_PRECISION, commonType, decimal, heldAlike, isInteger, isNumber, isTime, sameType } from './types.js';

/** A quoted string or NULL. As in PostgreSQL, it takes its type from where it is used. */
export interface Untyped {
  kind: 'untyped';
  text: string | null;
  location?: number;
}

export type Operand = Expression | Untyped;

/** Refuses a value that the type cannot hold exactly. */
export function literalOf(type: SqlType, value: Value): Literal {
  if (value === null) return literal(type, null);
  const texts: string[] = [];
  const word = toWord(type, value, (text) => texts.push(text) - 1);
  if (isExact(type)) return literal(type, isHandle(word) ? texts[idOfHandle(word)] : String(word));
  return literal(type, type.kind === 'text' ? texts[word] : type.kind === 'boolean' ? word === 1 : word);
}

/** A literal's value as JSON shows it. */
export function shownValue({ type, value }: Literal): Value {
  if (value === null || type.kind === 'text') return value;
  if (type.kind === 'decimal') return decimalText(String(value), type.scale);
  if (isInteger(type) && !Number.isSafeInteger(Number(value))) return value;
  return toValue(type, Number(value), String);
}

/** A number in the narrowest exact type that holds it as written. */
function numeral(written: string): Literal {
  if (/^-?(\d{1,19}|0[xob][\da-f]{1,64})$/i.test(written)) {
    const value = written[0] === '-' ? -BigInt(written.slice(1)) : BigInt(written);
    const type = BigInt.asIntN(32, value) === value ? INT : BigInt.asIntN(64, value) === value ? BIGINT : decimal(0);
    return literal(type, String(value));
  }
  const [, fraction = '', exponent = '0'] = /^[^.e]*(?:\.(\d*))?(?:e(.*))?/is.exec(written) ?? [];
  const scale = Math.max(0, fraction.length - (Number(exponent) || 0));
  // Only a DOUBLE is ever written as small as 1e-300.
  return literalOf(scale > 50 && exponent !== '0' ? DOUBLE : decimal(scale), written);
}

export function bindConstant(constant: A_Const): Operand {
  if (constant.ival) return literal(INT, String(constant.ival.ival ?? 0));
  if (constant.fval) return numeral((constant.fval.fval ?? '').replaceAll('_', ''));
  if (constant.boolval) return literal(BOOLEAN, constant.boolval.boolval ?? false);
  if (constant.bsval) refuse('a bit string is not supported');
  return { kind: 'untyped', text: constant.sval ? (constant.sval.sval ?? '') : null, location: constant.location };
}

/** An untyped operand becomes a value like those of `type`. A number keeps all of its decimal places. */
export function typed(operand: Operand, type: SqlType = TEXT): Expression {
  if (operand.kind !== 'untyped') return operand;
  const { text } = operand;
  return at(operand, () => {
    if (text === null || type.kind !== 'decimal') return literalOf(type, text);
    const number = numeral(text.trim());
    return number.type.kind === 'decimal' ? number : cast(number, decimal(0));
  });
}

export function expectType(operand: Operand, type: SqlType, user: string): Expression {
  const value = typed(operand, type);
  if (value.type.kind !== type.kind) refuse(`${user} needs ${typeName(type)}, not ${typeName(value.type)}`);
  return value;
}

function canCast(from: SqlType, to: SqlType): boolean {
  if (from.kind === 'text' || to.kind === 'text' || (isTime(from) && isTime(to))) return true;
  if (from.kind === 'boolean') return isInteger(to);
  return to.kind === 'boolean' ? isInteger(from) : isNumber(from) && isNumber(to);
}

/** Digits before the point. A computed BIGINT is as wide as it needs to be. */
const wholeDigits = (type: SqlType): number =>
  type.kind === 'decimal' ? type.precision - type.scale : type.kind === 'int' ? 10 : ANY_PRECISION;

function castCanFail(from: SqlType, to: SqlType): boolean {
  if (from.kind === 'text') return true;
  if (!isExact(to) || from.kind === 'boolean') return false;
  if (to.kind !== 'decimal') return from.kind !== 'int';
  if (to.precision === ANY_PRECISION) return false;
  return wholeDigits(from) + Number(scaleOf(from) > to.scale) > wholeDigits(to) || from.kind === 'double';
}

/** The same literal in another type, if the conversion is plainly exact. */
function foldCast(value: Literal, to: SqlType): Literal | null {
  if (value.value === null) return literal(to, null);
  if (value.type.kind === 'date' && to.kind === 'timestamp') return literal(to, value.value);
  const exact = exactValue(value);
  if (exact === null) return null;
  const text = decimalText(String(exact), scaleOf(value.type));
  if (to.kind === 'double') return literalOf(to, text);
  return isExact(to) && scaleOf(to) >= scaleOf(value.type) ? literalOf(to, text) : null;
}

export function cast(operand: Operand, to: SqlType): Expression {
  const value = typed(operand, to);
  if (sameType(value.type, to)) return value;
  if (!canCast(value.type, to)) refuse(`${typeName(value.type)} cannot be cast to ${typeName(to)}`);
  const folded = value.kind === 'literal' ? foldCast(value, to) : null;
  return folded ?? strictCall('cast', to, [value], castCanFail(value.type, to));
}

/** A cast only if the value is not yet held as `type` would hold it. */
export const align = (value: Expression, type: SqlType): Expression =>
  heldAlike(value.type, type) ? value : cast(value, type);

/** Gives each operand a type, and finds the one in which they all meet. */
export function meet(operands: Operand[]): { values: Expression[]; type: SqlType } {
  const known = operands.flatMap((operand) => (operand.kind === 'untyped' ? [] : operand.type));
  const hint = known.length > 0 ? known.reduce(commonType) : TEXT;
  const values = operands.map((operand) => typed(operand, hint));
  return { values, type: values.map((value) => value.type).reduce(commonType) };
}

/** Operands that can be compared. */
export function aligned(operands: Operand[]): Expression[] {
  const { values, type } = meet(operands);
  return values.map((value) => align(value, type));
}

/** Operands that can stand for each other, as the results of a CASE do. */
export function unified(operands: Operand[]): Expression[] {
  const { values, type } = meet(operands);
  return values.map((value) => cast(value, type));
}

/** A value for a column. Nothing is rounded on the way without a cast that says so. */
export function assign(operand: Operand, { name, type }: { name: string; type: SqlType }): Expression {
  if (operand.kind === 'untyped') return at(operand, () => literalOf(type, operand.text));
  const from = operand.type;
  const isKin = type.kind === 'text' || heldAlike(from, type) || (isNumber(from) && isNumber(type));
  if (!isKin) refuse(`column ${quoted(name)} is ${typeName(type)}, but the value is ${typeName(from)}: add a cast`);
  if (operand.kind === 'literal' && (isExact(from) || type.kind !== 'text')) {
    const shown = shownValue(operand);
    return literalOf(type, shown === null ? null : String(shown));
  }
  if (isExact(type) && (from.kind === 'double' || scaleOf(from) > scaleOf(type))) {
    refuse(`column ${quoted(name)} is ${typeName(type)}, so the value would be rounded: add a cast or round()`);
  }
  // Arithmetic widens, so even a value of the column's own type may be out of its range.
  if (isExact(type) && operand.kind === 'call') return strictCall('cast', type, [operand], true);
  return cast(operand, type);
}
