/** Building and taking apart expressions. Inside a term, a `column` expression's index is a variable. */
import type { Column, SqlType } from '../rows/types.js';
import { BIGINT, BOOLEAN, operandsOf } from '../sql/expression.js';
import type { Expression, Operator } from '../sql/plan.js';

export { BIGINT, operandsOf };

export type Variable = number;

export function reference(index: number, { type, nullable }: Pick<Column, 'type' | 'nullable'>): Expression {
  return { kind: 'column', index, type, nullable };
}

export function integer(value: number, type: SqlType = BIGINT): Expression {
  return { kind: 'literal', value: String(value), type, nullable: false };
}

export function call(operator: Operator, operands: Expression[], type: SqlType, nullable: boolean): Expression {
  return { kind: 'call', operator, operands, type, nullable };
}

export const isNotNull = (value: Expression): Expression =>
  call('not', [call('isNull', [value], BOOLEAN, false)], BOOLEAN, false);

export const equals = (left: Expression, right: Expression): Expression =>
  call('=', [left, right], BOOLEAN, left.nullable || right.nullable);

/** 1 where `condition` is true, otherwise 0. */
export const indicator = (condition: Expression): Expression =>
  call('case', [condition, integer(1), integer(0)], BIGINT, false);

/** The inverse of `indicator`. */
export function conditionOf(factor: Expression): Expression | null {
  const condition = operandsOf(factor, 'case')?.[0];
  return condition && isSame(factor, indicator(condition)) ? condition : null;
}

/** The leaves of a tree of one associative operator. */
export function flatten(expression: Expression, operator: Operator): Expression[] {
  return operandsOf(expression, operator)?.flatMap((operand) => flatten(operand, operator)) ?? [expression];
}

export const variableOf = (expression: Expression): Variable | null =>
  expression.kind === 'column' ? expression.index : null;

export function variablesIn(expressions: Expression[]): Variable[] {
  const found = new Set<Variable>();
  const visit = (expression: Expression): void => {
    if (expression.kind === 'column') found.add(expression.index);
    else if (expression.kind === 'call') expression.operands.forEach(visit);
  };
  expressions.forEach(visit);
  return [...found];
}

export const readsOnly = (expression: Expression, variables: ReadonlySet<Variable>): boolean =>
  variablesIn([expression]).every((variable) => variables.has(variable));

export function substitute(
  expression: Expression,
  replace: (column: Expression & { kind: 'column' }) => Expression,
): Expression {
  if (expression.kind === 'literal') return expression;
  if (expression.kind === 'column') return replace(expression);
  return { ...expression, operands: expression.operands.map((operand) => substitute(operand, replace)) };
}

export const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

/** The position of `item` in `list`, to which it is added unless an equal one is there. */
export function positionIn<T>(list: T[], item: T): number {
  const found = list.findIndex((other) => isSame(other, item));
  return found >= 0 ? found : list.push(item) - 1;
}

/** Makes names unique with primes, as where a self-join repeats them. */
export function primed(names: string[]): string[] {
  return names.map((name, index) => name + "'".repeat(names.slice(0, index).filter((other) => other === name).length));
}
