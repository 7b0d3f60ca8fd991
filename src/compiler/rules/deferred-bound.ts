/**
 * Deferred upper bound under top-N. When a top-N ranks the groups of a stored aggregate and filters
 * them on `on-demand count <= bound`, the filter is tested lazily, in order of rank, until N have passed.
 */
import { scaleOf } from '../../rows/types.js';
import type { Expression, SortKey } from '../../sql/plan.js';
import { type Atom, type RelationOf, referenceTo, type Term, variablesOf } from '../calculus.js';
import { BIGINT, call, integer, operandsOf, readsOnly, substitute, type Variable, variableOf } from '../expression.js';
import { isKey } from '../keys.js';
import { asSharedSlices, type SharedSlices } from './bit-rows.js';

export interface DeferredBound {
  /** `sides[0]` gives the partition and `sides[1]` the member. */
  shared: SharedSlices;
  scores: RelationOf<'aggregate'>;
  /** The variable of each column of `scores`, and of each key of the on-demand count. */
  scoreVariables: Variable[];
  countKeys: Variable[];
  count: Variable;
  partition: Variable[];
  member: Variable[];
  /** A term with the columns (partition, bound, extras), or a constant bound. */
  settings: Term | number;
  extras: Variable[];
  /** Further conditions, on the count and the variables of `scores`. */
  filters: Expression[];
  /** The variable of each input column of the top-N. */
  columns: Variable[];
  /** A total order of a partition's members. Each `column` is a variable of `scores`. */
  order: SortKey[];
  limit: number;
}

export function asDeferredBound(top: RelationOf<'top'>): DeferredBound | null {
  const [term] = top.terms;
  if (top.terms.length !== 1 || term.sign < 0 || top.slicing) return null;
  for (const test of term.conditions) {
    const upper = upperBound(test);
    const counter = upper && term.atoms.find(({ variables }) => variables.includes(upper.count));
    const shared = counter && asSharedSlices(counter.relation, counter.variables.indexOf(upper.count));
    const rest = { ...term, conditions: term.conditions.filter((other) => other !== test) };
    const match = shared && matchAround(top, rest, { ...upper, counter, shared });
    if (match) return match;
  }
  return null;
}

interface UpperBound {
  count: Variable;
  bound: Expression;
}

function upperBound(test: Expression): UpperBound | null {
  const [left, right] = operandsOf(test, '<=') ?? operandsOf(test, '<') ?? [];
  const count = left && variableOf(left);
  if (typeof count !== 'number' || scaleOf(right.type) !== 0) return null;
  if (operandsOf(test, '<=')) return { count, bound: right };
  const isNumber = right.kind === 'literal' && right.value !== null;
  const bound = isNumber ? integer(Number(right.value) - 1) : call('-', [right, integer(1)], BIGINT, right.nullable);
  return { count, bound };
}

function matchAround(
  top: RelationOf<'top'>,
  term: Term,
  { count, bound, counter, shared }: UpperBound & { counter: Atom; shared: SharedSlices },
): DeferredBound | null {
  const columns = term.columns.flatMap((column) => variableOf(column) ?? []);
  if (top.limit === null || columns.length < term.columns.length) return null;
  const keysOf = ({ keys }: { keys: number[] }): Variable[] => keys.map((key) => counter.variables[key]);
  const partitionVariables = top.partition.map((column) => columns[column]);
  const [first, second] = shared.sides;
  const sides: SharedSlices['sides'] = isSameSet(keysOf(first), partitionVariables) ? [first, second] : [second, first];
  const [partition, member] = sides.map(keysOf);
  if (!isSameSet(partition, partitionVariables) || member.length === 0) return null;

  const countKeys = counter.variables.slice(0, partition.length + member.length);
  const scored = term.atoms.find((atom) => atom !== counter && isScoredBy(atom, countKeys));
  if (scored?.relation.kind !== 'aggregate') return null;
  const others = term.atoms.filter((atom) => atom !== counter && atom !== scored);
  const known = variablesOf(others);
  const perPartition = (variable: Variable): boolean => partition.includes(variable) || known.has(variable);
  const extras = [...new Set(columns)].filter((variable) => known.has(variable) && !partition.includes(variable));
  const ownedByPair = [...variablesOf([counter, scored])].filter((variable) => !partition.includes(variable));
  const isPlain =
    counter.computed.length === 0 &&
    !scored.variables.includes(count) &&
    !ownedByPair.some((variable) => known.has(variable)) &&
    counter.variables.slice(countKeys.length).every((at) => at === count || !variablesOf([scored]).has(at)) &&
    columns.every((variable) => variable === count || perPartition(variable) || scored.variables.includes(variable));
  if (!isPlain) return null;

  const isOnPair = (test: Expression): boolean => readsOnly(test, new Set([count, ...scored.variables]));
  const conditions = term.conditions.filter((test) => !isOnPair(test));
  const filters = [
    ...term.conditions.filter(isOnPair),
    ...shared.keyConditions.map((test) => substitute(test, (key) => ({ ...key, index: countKeys[key.index] }))),
  ];

  let settings: DeferredBound['settings'];
  if (others.length > 0) {
    const isOneRow = isKey(others, partition) && partition.every((variable) => known.has(variable));
    if (!isOneRow || ![bound, ...conditions].every((test) => readsOnly(test, known))) return null;
    const references = (variables: Variable[]): Expression[] => variables.map((at) => referenceTo(others, at));
    settings = {
      ...term,
      conditions,
      atoms: others,
      columns: [...references(partition), bound, ...references(extras)],
    };
  } else if (bound.kind === 'literal' && bound.value !== null && conditions.length === 0) {
    settings = Number(bound.value);
  } else return null;

  const order: SortKey[] = [];
  for (const key of top.order) {
    const variable = columns[key.column];
    if (member.every((at) => order.some(({ column }) => column === at))) break;
    if (variable === count) return null;
    if (!perPartition(variable)) order.push({ ...key, column: variable });
  }
  order.push(...member.map((column) => ({ column, descending: false, nullsFirst: false })));

  const roles = { scoreVariables: scored.variables, countKeys, count, partition, member, extras, filters, columns };
  return { shared: { ...shared, sides }, scores: scored.relation, ...roles, settings, order, limit: top.limit };
}

/** An aggregate over just these keys whose columns can be read straight from its sums. */
function isScoredBy({ relation, variables, computed }: Atom, keys: Variable[]): boolean {
  return (
    relation.kind === 'aggregate' &&
    computed.length === 0 &&
    isSameSet(variables.slice(0, relation.keyCount), keys) &&
    relation.measures.every((measure) => measure.fn === 'count' || (measure.fn === 'sum' && measure.present === 0))
  );
}

const isSameSet = (a: Variable[], b: Variable[]): boolean =>
  a.every((item) => b.includes(item)) && b.every((item) => a.includes(item));
