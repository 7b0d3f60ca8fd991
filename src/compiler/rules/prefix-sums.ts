/**
 * Inequalities read prefix sums. A key that only one inequality reads need not be looped over: the rows
 * that pass are one end of the group, in that key's order.
 */
import type { Expression } from '../../sql/plan.js';
import { operandsOf, readsOnly, reference, type Variable, variableOf } from '../expression.js';
import { countingMap, type Range, type Statement, type Step, valueNames } from '../program.js';

/** `test` as a range of one operand, if the other reads only what is `known`. */
function rangeOf(
  test: Expression,
  isKey: (operand: Expression) => boolean,
  known: ReadonlySet<Variable>,
): (Range & { key: Expression }) | null {
  const sides = operandsOf(test, '<') ?? operandsOf(test, '<=');
  const side = sides?.findIndex(isKey) ?? -1;
  if (!sides || side < 0 || !readsOnly(sides[1 - side], known)) return null;
  return { key: sides[side], limit: sides[1 - side], above: side === 1, inclusive: operandsOf(test, '<=') !== null };
}

export const asRange = (test: Expression, key: Variable, bound: ReadonlySet<Variable>): Range | null =>
  rangeOf(test, (operand) => variableOf(operand) === key, bound);

/**
 * The other way about: where each change reaches many rows of a map through an inequality, the batch
 * is gathered and sorted, and each row of the map reads a prefix sum of it. A batch then costs the
 * sum of the two sizes, and not their product. `changed` are the variables of the changed row.
 */
export function gatherChanges(statement: Statement, changed: ReadonlySet<Variable>): Statement {
  const [step, ...later] = statement.steps;
  if (later.length > 0 || step?.conditions.length !== 1 || step.binds.length === 0) return statement;
  const group = step.lookup.filter((variable) => variable !== null);
  const known = new Set([...group, ...step.binds.map(({ variable }) => variable)]);
  const isOfChange = (expression: Expression): boolean =>
    readsOnly(expression, changed) && !readsOnly(expression, known);
  const range = rangeOf(step.conditions[0], isOfChange, known);
  const kept = [
    ...statement.columns,
    ...statement.values.flatMap((value) => value?.factors.filter((factor) => !isOfChange(factor)) ?? []),
  ];
  if (!range || group.length < step.lookup.length || !kept.every((expression) => readsOnly(expression, known)))
    return statement;

  const groupColumns = step.map.columns.slice(0, group.length);
  const columns = [...groupColumns, { name: 'key', type: range.key.type, nullable: range.key.nullable }];
  const values = valueNames(statement.values);
  const map = countingMap('batch', { columns, sliceOf: null }, { groupWidth: group.length, values });
  const gather: Statement = {
    ...statement,
    target: map,
    steps: [],
    columns: [...group.map((variable, offset) => reference(variable, groupColumns[offset])), range.key],
    values: statement.values.map((value) => value && { factors: value.factors.filter(isOfChange), offsets: [] }),
  };
  const prefixSum: Step = { map, lookup: group, binds: [], conditions: [], range };
  return {
    ...statement,
    gather,
    sign: 1,
    conditions: [],
    steps: [{ ...step, conditions: [] }, prefixSum],
    values: statement.values.map(
      (value, index) =>
        value && {
          factors: value.factors.filter((factor) => !isOfChange(factor)),
          offsets: [...value.offsets, columns.length + index],
        },
    ),
  };
}
