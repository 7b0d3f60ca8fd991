/** Turns a term's equalities into shared variables, which is what makes them joins on a key. */
import type { Expression } from '../sql/plan.js';
import { renameVariable, type Term, variablesOf } from './calculus.js';
import { isNotNull, isSame, operandsOf, readsOnly, reference, variableOf, variablesIn } from './expression.js';

export function normalise(original: Term): Term {
  if (original.atoms.length < 2) return original;
  let term: Term = { ...original, atoms: original.atoms.map((atom) => ({ ...atom, computed: [...atom.computed] })) };
  for (let index = 0; index < term.conditions.length; index++) term = unify(term, index);
  const conditions = term.conditions.filter((condition) => !isTrivial(condition));
  // A helper map can then be keyed by a day, say, and not by every time in it.
  return { ...term, conditions, columns: term.columns.map((column) => nameInOneAtom(term, column)) };
}

function unify(term: Term, index: number): Term {
  const condition = term.conditions[index];
  const sides = operandsOf(condition, '=') ?? operandsOf(condition, 'same');
  if (!sides?.every((side) => ownerOf(term, side)) || ownerOf(term, condition)) return term;
  const [left, right] = sides.map((side) => nameInOneAtom(term, side));
  const [kept, dropped] = [variableOf(left), variableOf(right)];
  if (kept === null || dropped === null) return term;
  // Two columns of one atom cannot share a variable.
  if (term.atoms.some((atom) => variablesOf([atom]).has(kept) && variablesOf([atom]).has(dropped))) return term;

  // NULL equals itself as a key. It matters even if one side is not null: that side's code skips the checks.
  const nullsMatch = operandsOf(condition, 'same') && left.nullable && right.nullable;
  const guard = !nullsMatch && (left.nullable || right.nullable) ? isNotNull({ ...left, nullable: true }) : ALWAYS;
  return renameVariable({ ...term, conditions: term.conditions.with(index, guard) }, dropped, kept);
}

const ALWAYS: Expression = { kind: 'literal', value: true, type: { kind: 'boolean' }, nullable: false };

const isTrivial = (condition: Expression): boolean => isSame(condition, ALWAYS);

function ownerOf(term: Term, expression: Expression): Term['atoms'][number] | undefined {
  if (variablesIn([expression]).length === 0) return undefined;
  return term.atoms.find((atom) => readsOnly(expression, variablesOf([atom])));
}

/** Gives a function of one atom a variable in that atom. */
function nameInOneAtom(term: Term, expression: Expression): Expression {
  const owner = ownerOf(term, expression);
  if (expression.kind !== 'call' || !owner) return expression;
  const known = owner.computed.find(({ value }) => isSame(value, expression));
  const variable = known?.variable ?? Math.max(...variablesOf(term.atoms)) + 1;
  if (!known) owner.computed.push({ variable, value: expression });
  return reference(variable, expression);
}
