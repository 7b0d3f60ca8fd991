/** Proves, from keys and equalities, that a relation has at most one row. */
import { idsOf, readsOnly, type Variable } from './expression.js';
import { conjunctsOf, equalSides } from './logic.js';
import type { Expression } from './plan.js';
import type { Relation } from './relation.js';

/** Whether at most one row goes with any given values of the `fixed` columns and of the free variables. */
export function isUnique(relation: Relation, fixed: Expression[]): boolean {
  const known = new Set([...relation.free.keys(), ...fixed.flatMap(determinedBy)]);
  const isKnown = (column: Variable): boolean => known.has(column.index);
  switch (relation.kind) {
    case 'unit':
      return true;
    case 'table':
      return relation.table.primaryKey?.every((position) => isKnown(relation.columns[position])) ?? false;
    case 'project':
      return isUnique(
        relation.input,
        relation.values.filter((_, i) => isKnown(relation.columns[i])),
      );
    case 'aggregate': {
      const constant = constantsOf(relation.input, relation.free);
      const fixedKeys = relation.keys.filter((key, i) => isKnown(relation.columns[i]) || readsOnly(key, constant));
      return fixedKeys.length === relation.keys.length || isUnique(relation.input, fixedKeys);
    }
    case 'top': {
      const constant = constantsOf(relation.input, relation.free);
      const isOneRank = relation.limit === 1 || isKnown(relation.columns[relation.columns.length - 1]);
      const isOnePartition = relation.partition.every((column) => isKnown(column) || constant.has(column.index));
      return (isOneRank && isOnePartition) || isUnique(relation.input, fixed);
    }
    case 'anti':
      return isUnique(relation.left, fixed);
    case 'leftJoin':
      return (
        isUnique(relation.left, fixed) &&
        isUniqueJoin([relation.right], conjunctsOf(relation.on), new Set([...known, ...idsOf(relation.left.columns)]))
      );
    case 'filter':
      return isUniqueJoin(factorsOf(relation.input), conjunctsOf(relation.predicate), known);
    case 'product':
      return isUniqueJoin(factorsOf(relation), [], known);
    default:
      return false;
  }
}

/** The column whose value follows from that of the expression. A cast that only adds decimal places loses nothing. */
function determinedBy(value: Expression): number[] {
  if (value.kind !== 'call') return value.kind === 'column' ? [value.index] : [];
  const [{ type: from }] = value.operands;
  const places = from.kind === 'decimal' ? from.scale : from.kind === 'int' || from.kind === 'bigint' ? 0 : Number.NaN;
  const widens = value.operator === 'cast' && value.type.kind === 'decimal' && value.type.scale >= places;
  return widens && value.nullable === value.operands[0].nullable ? determinedBy(value.operands[0]) : [];
}

/** Adds the columns that the conditions equate with what is known. */
function learn(conditions: Expression[], known: Set<number>): void {
  for (const condition of conditions) {
    const sides = equalSides(
      condition,
      (side) => readsOnly(side, known),
      (side) => !readsOnly(side, known),
    );
    for (const id of sides ? determinedBy(sides.second) : []) known.add(id);
  }
}

/** The variables that have one value in all rows: the free ones, and those that a filter equates with them. */
function constantsOf(relation: Relation, free: Relation['free']): Set<number> {
  if (relation.kind !== 'filter' && relation.kind !== 'project') return new Set(free.keys());
  const known = constantsOf(relation.input, free);
  if (relation.kind === 'filter') {
    learn(conjunctsOf(relation.predicate), known);
    return known;
  }
  return new Set([...free.keys(), ...idsOf(relation.columns.filter((_, i) => readsOnly(relation.values[i], known)))]);
}

const factorsOf = (relation: Relation): Relation[] =>
  relation.kind === 'product' ? [...factorsOf(relation.left), ...factorsOf(relation.right)] : [relation];

/** A factor that has one row makes all its columns known, which through the equalities may pin down the next. */
function isUniqueJoin(factors: Relation[], conditions: Expression[], known: Set<number>): boolean {
  const triedWith = new Map(factors.map((factor) => [factor, -1]));
  for (let before = -1; known.size > before;) {
    before = known.size;
    learn(conditions, known);
    if (known.size > before) continue;
    for (const [factor, tried] of triedWith) {
      const fixed = factor.columns.filter((column) => known.has(column.index));
      if (fixed.length === tried) continue;
      triedWith.set(factor, fixed.length);
      if (!isUnique(factor, fixed)) continue;
      triedWith.delete(factor);
      for (const column of factor.columns) known.add(column.index);
    }
  }
  return triedWith.size === 0;
}
