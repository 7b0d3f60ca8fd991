/**
 * Slice bit rows, read on demand. A 0/1 map over (key, slice) is one ring of bits for each key, and a
 * count over two of them joined on the slice alone is a popcount. Such a count has a group for every
 * pair of keys, so it is never stored: a consumer that knows both keys computes it.
 */
import type { TableSchema } from '../../rows/types.js';
import type { Expression } from '../../sql/plan.js';
import { components, type Relation, referenceTo, type Term, variablesOf } from '../calculus.js';
import { readsOnly, substitute, variableOf, variablesIn } from '../expression.js';
import { isKey } from '../keys.js';
import { complement } from './complement.js';
import { alignmentOf, isSliced } from './slices.js';

const MAX_SLICES = 16_384;

export interface BitSide {
  /** Which of the aggregate's keys this side gives. */
  keys: number[];
  /** Its columns are the slice, then those keys. */
  term: Term;
}

/** A count that equals the slices that both sides share, less the count of `subtracted`. */
export interface SharedSlices {
  table: TableSchema;
  sides: [BitSide, BitSide];
  /** Its columns are the aggregate's keys. */
  subtracted: Term | null;
  /** Conditions on the aggregate's keys, by position. A group exists only where they hold. */
  keyConditions: Expression[];
}

export function asSharedSlices(relation: Relation, column: number): SharedSlices | null {
  if (relation.kind !== 'aggregate' || relation.terms.length !== 1 || relation.slicing) return null;
  const measure = relation.measures[column - relation.keyCount];
  if (measure?.fn !== 'count' || relation.terms[0].sign < 0) return null;
  const [whole] = relation.terms;
  const counted = {
    ...whole,
    columns: whole.columns.slice(0, relation.keyCount),
    values: [whole.values[measure.value]],
  };
  const parts = complement(counted);
  const term = parts?.all ?? counted;
  // A group must exist exactly when a slice is shared, so the test has to be a FILTER and not a WHERE.
  if (term.values[0]?.length !== 0 || term.conditions.length < whole.conditions.length) return null;

  const alignment = alignmentOf(term.atoms);
  if (!alignment || (alignment.table.window?.slices ?? 0) > MAX_SLICES) return null;
  const keyVariables = term.columns.map(variableOf);
  const isOnKeys = (condition: Expression): boolean =>
    variablesIn([condition]).every((at) => keyVariables.includes(at));
  const links = term.conditions.filter((test) => !isOnKeys(test)).map((test) => variablesIn([test]));
  const sides = components(term.atoms, links, new Set([alignment.variable])).map((atoms): BitSide | null => {
    const own = variablesOf(atoms);
    const keys = [...term.columns.keys()].filter((key) => own.has(variableOf(term.columns[key]) ?? -1));
    const columns = [alignment.variable, ...variablesIn(keys.map((key) => term.columns[key]))];
    if (!atoms.some(isSliced) || columns.length !== keys.length + 1 || !isKey(atoms, columns)) return null;
    const conditions = term.conditions.filter((condition) => readsOnly(condition, own));
    const references = columns.map((variable) => referenceTo(atoms, variable));
    return { keys, term: { sign: 1, atoms, conditions, columns: references, values: [[]] } };
  });
  const [first, second] = sides;
  if (sides.length !== 2 || !first || !second || first.keys.length + second.keys.length !== relation.keyCount) {
    return null;
  }
  const keyConditions = term.conditions
    .filter(isOnKeys)
    .map((condition) => substitute(condition, (key) => ({ ...key, index: keyVariables.indexOf(key.index) })));
  return {
    keyConditions,
    table: alignment.table,
    sides: [first, second],
    subtracted: parts && { ...parts.equal, sign: 1 },
  };
}
