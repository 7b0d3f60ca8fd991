/**
 * Complement. For operands that are never NULL, the rows where `x <> y` are all rows less those where
 * `x = y`. The first part no longer reads x or y, and the second is a join on a key.
 */
import type { Expression } from '../../sql/plan.js';
import { factorsOf, type Term, variablesOf } from '../calculus.js';
import { conditionOf, equals, flatten, isSame, operandsOf, readsOnly, variableOf, variablesIn } from '../expression.js';
import { normalise } from '../normalise.js';

/** The term for all rows and the negated term for the equal ones; null where that gains nothing. */
export function complement(term: Term): { all: Term; equal: Term } | null {
  const tests = [...term.conditions, ...factorsOf(term).flatMap((factor) => conditionOf(factor) ?? [])];
  for (const test of tests) {
    const isTest = (factor: Expression): boolean => isSame(conditionOf(factor), test);
    const all: Term = {
      ...term,
      conditions: term.conditions.filter((condition) => !isSame(condition, test)),
      values: term.values.map((product) => product?.filter((factor) => !isTest(factor)) ?? null),
    };
    const equalities = equalitiesDeniedBy(test, all);
    if (!equalities) continue;
    const filtersEveryValue = all.conditions.length < term.conditions.length;
    const equal = normalise({
      ...all,
      sign: term.sign > 0 ? -1 : 1,
      conditions: [...all.conditions, ...equalities],
      values: all.values.map((product, at) => (filtersEveryValue || term.values[at]?.some(isTest) ? product : null)),
    });
    return { all, equal };
  }
  return null;
}

function equalitiesDeniedBy(test: Expression, rest: Term): Expression[] | null {
  const readElsewhere = variablesIn([...rest.columns, ...rest.conditions, ...factorsOf(rest)]);
  const equalities: Expression[] = [];
  for (const difference of flatten(test, 'or')) {
    const sides = operandsOf(difference, '<>');
    if (!sides || sides.some((side) => side.nullable || variableOf(side) === null)) return null;
    if (rest.atoms.some((atom) => readsOnly(difference, variablesOf([atom])))) return null;
    // If both sides are read anyway, every pair is still visited.
    if (variablesIn(sides).every((variable) => readElsewhere.includes(variable))) return null;
    equalities.push(equals(sides[0], sides[1]));
  }
  return equalities;
}
