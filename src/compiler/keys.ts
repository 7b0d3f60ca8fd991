/** What PRIMARY KEY, DISTINCT, DISTINCT ON and GROUP BY imply about a join. */
import type { Expression } from '../sql/plan.js';
import { type Atom, type Term, variablesOf } from './calculus.js';
import { isSame, type Variable, variableOf } from './expression.js';

export const hasKeyIn = (atom: Atom, known: ReadonlySet<Variable>): boolean =>
  atom.relation.keys.some((key) => key.every((column) => known.has(atom.variables[column])));

/** Every variable that has one value once `given` have. */
export function determinedBy(atoms: Atom[], given: Iterable<Variable>): Set<Variable> {
  const known = new Set(given);
  for (let before = -1; before < known.size;) {
    before = known.size;
    for (const variable of variablesOf(atoms.filter((atom) => hasKeyIn(atom, known)))) known.add(variable);
  }
  return known;
}

/** Whether the join has at most one row, with a count of 1, for each value of `given`. */
export function isKey(atoms: Atom[], given: Iterable<Variable>): boolean {
  const known = determinedBy(atoms, given);
  return atoms.every((atom) => hasKeyIn(atom, known));
}

/** The leftmost columns that identify a row of a sum of terms; null if none are known to. */
export function keyOfSum(terms: Term[]): number[] | null {
  const identifies = (columns: number[]): boolean =>
    terms.every(
      (term, index) =>
        term.sign > 0 &&
        isKey(
          term.atoms,
          columns.flatMap((column) => variableOf(term.columns[column]) ?? []),
        ) &&
        terms.slice(0, index).every((other) => columns.some((at) => neverEqual(term.columns[at], other.columns[at]))),
    );
  let key = terms[0].columns.map((_, column) => column);
  if (!identifies(key)) return null;
  for (const column of key.toReversed()) {
    const shorter = key.filter((other) => other !== column);
    if (identifies(shorter)) key = shorter;
  }
  return key;
}

function neverEqual(a: Expression, b: Expression): boolean {
  if (a.kind === 'literal' && b.kind === 'literal') return !isSame(a.value, b.value);
  const isNull = (value: Expression): boolean => value.kind === 'literal' && value.value === null;
  return (isNull(a) && !b.nullable) || (isNull(b) && !a.nullable);
}
