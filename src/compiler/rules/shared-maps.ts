/**
 * Read a stage's own map in place of a second copy. That map has already taken the batch, so this is
 * right only for the atom whose trigger runs first, which every other trigger must see as it is now.
 */
import type { Atom } from '../calculus.js';
import type { Variable } from '../expression.js';
import { hasKeyIn } from '../keys.js';
import type { Step, Stream } from '../program.js';

/** Each row of the borrowed map counts once, whatever it stores. */
export function borrowedStep(
  atom: Atom,
  { stage, offsets }: Stream,
  group: Variable[],
  keys: Variable[],
  bound: ReadonlySet<Variable>,
): Step | null {
  if (stage.kind !== 'distinct' && stage.kind !== 'top') return null;
  // A map of its own is smaller wherever it would sum rows together.
  if (atom.computed.length > 0 || !hasKeyIn(atom, new Set(keys))) return null;
  const { map } = stage;
  const stored = Array.from({ length: map.groupWidth }, (_, offset) => atom.variables[offsets.indexOf(offset)]);
  if (stored.length !== group.length || !stored.every((variable) => group.includes(variable))) return null;
  return {
    map,
    lookup: stored.map((variable) => (bound.has(variable) ? variable : null)),
    binds: atom.variables.flatMap((variable, column) =>
      bound.has(variable) ? [] : [{ variable, offset: offsets[column] }],
    ),
    conditions: [],
    range: null,
  };
}
