/**
 * Store a helper map only if one input row determines its key. Such a map is no larger than that
 * input. Any other could be as large as a product of inputs, so its join is walked through indexes.
 */
import { type Atom, variablesOf } from '../calculus.js';
import type { Variable } from '../expression.js';
import { determinedBy } from '../keys.js';

/** A star of n tables has 2^n sub-joins. Only the small ones are stored. */
export const MAX_JOINED = 3;

export function isWorthStoring(atoms: Atom[], key: Variable[], maxJoined: number): boolean {
  return (
    atoms.length <= maxJoined &&
    atoms.some((atom) => {
      const determined = determinedBy(atoms, variablesOf([atom]));
      return key.every((variable) => determined.has(variable));
    })
  );
}
