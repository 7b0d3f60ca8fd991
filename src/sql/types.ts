/** Type names, and the type in which two others meet. */
import type { TypeName } from 'libpg-query';
import { isExact, type SqlType, scaleOf } from '../rows/types.js';
import { typeName } from '../rows/values.js';
import { BIGINT, BOOLEAN, DATE, DOUBLE, INT, TEXT, TIMESTAMP } from './expression.js';
import { MAX_COMPUTED_SCALE, MAX_DECIMAL_PRECISION } from './limits.js';
import { at, refuse } from './refuse.js';
import { allowOnly, bodyOf, builtinName } from './syntax.js';

/** The precision of a DECIMAL that was computed rather than declared. */
export const ANY_PRECISION = 1000;

const NAMED = new Map<string, SqlType>([
  ['int4', INT],
  ['int8', BIGINT],
  ['float8', DOUBLE],
  ['double', DOUBLE],
  ['text', TEXT],
  ['varchar', TEXT],
  ['bool', BOOLEAN],
  ['date', DATE],
  ['timestamp', TIMESTAMP],
  ['timestamptz', TIMESTAMP],
]);

export const isDecimalName = (syntax: TypeName): boolean => /^(numeric|decimal)$/.test(builtinName(syntax.names));

export const typeModifiers = (syntax: TypeName): number[] =>
  (syntax.typmods ?? []).map((node) => {
    const { ival } = bodyOf('A_Const', node);
    return ival ? (ival.ival ?? 0) : Number.NaN;
  });

export function bindType(syntax: TypeName = {}): SqlType {
  return at(syntax, () => {
    allowOnly(syntax, 'names', 'typmods', 'typemod');
    const name = builtinName(syntax.names);
    const modifiers = typeModifiers(syntax);
    if (isDecimalName(syntax)) {
      const [precision, scale = 0] = modifiers;
      if (
        modifiers.length <= 2 &&
        precision >= 1 &&
        precision <= MAX_DECIMAL_PRECISION &&
        scale >= 0 &&
        scale <= precision
      ) {
        return { kind: 'decimal', precision, scale };
      }
      refuse(`DECIMAL needs a precision up to ${MAX_DECIMAL_PRECISION} and a scale within it, such as DECIMAL(12, 2)`);
    }
    const type = NAMED.get(name);
    if (!type) {
      refuse(
        `type "${name}" is not supported: use INT, BIGINT, DECIMAL, DOUBLE PRECISION, TEXT, BOOLEAN, DATE or TIMESTAMP`,
      );
    }
    const isMilliseconds = type === TIMESTAMP && modifiers.join() === '3';
    if (modifiers.length > 0 && !isMilliseconds)
      refuse(`a length or precision is not supported: use ${typeName(type)}`);
    return type;
  });
}

export function decimal(scale: number): SqlType {
  if (scale > MAX_COMPUTED_SCALE) refuse(`the result would have more than ${MAX_COMPUTED_SCALE} decimal places`);
  return { kind: 'decimal', precision: ANY_PRECISION, scale };
}

export const isInteger = (type: SqlType): boolean => type.kind === 'int' || type.kind === 'bigint';
export const isNumber = (type: SqlType): boolean => isExact(type) || type.kind === 'double';
export const isTime = (type: SqlType): boolean => type.kind === 'date' || type.kind === 'timestamp';
export const sameType = (a: SqlType, b: SqlType): boolean => typeName(a) === typeName(b);

/** Whether equal values of the two types are equal words. */
export const heldAlike = (a: SqlType, b: SqlType): boolean =>
  isExact(a) && isExact(b) ? scaleOf(a) === scaleOf(b) : a.kind === b.kind || (isTime(a) && isTime(b));

export function commonType(a: SqlType, b: SqlType): SqlType {
  if (sameType(a, b)) return a;
  if (isTime(a) && isTime(b)) return TIMESTAMP;
  if (isInteger(a) && isInteger(b)) return BIGINT;
  if (isExact(a) && isExact(b)) return decimal(Math.max(scaleOf(a), scaleOf(b)));
  if (isNumber(a) && isNumber(b)) return DOUBLE;
  return refuse(`${typeName(a)} and ${typeName(b)} do not go together: add a cast`);
}
