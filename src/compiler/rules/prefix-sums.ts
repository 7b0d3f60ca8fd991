/**
 * Inequalities read prefix sums. A key of a helper map that only one inequality reads need not be
 * looped over: the rows that pass are one end of the group in that key's order.
 */
import type { Expression } from '../../sql/plan.js';
import { operandsOf, readsOnly, type Variable, variableOf } from '../expression.js';
import type { Range } from '../program.js';

/** `test` as a range of `key`, if its other side is known. */
export function asRange(test: Expression, key: Variable, bound: ReadonlySet<Variable>): Range | null {
  const sides = operandsOf(test, '<') ?? operandsOf(test, '<=');
  const side = sides?.findIndex((operand) => variableOf(operand) === key) ?? -1;
  if (!sides || side < 0 || !readsOnly(sides[1 - side], bound)) return null;
  return { limit: sides[1 - side], above: side === 1, inclusive: operandsOf(test, '<=') !== null };
}
