/** Outer joins, written with inner joins, unions and negation, all of which are linear. */
import { idsOf, literal, readsAny, readsOnly, variableFor, variablesOf } from './expression.js';
import { and, compare, conjunctsOf, equalSides, replacing, same, substitute } from './logic.js';
import type { Expression } from './plan.js';
import { distinct, filter, negate, product, project, type Relation, union } from './relation.js';
import { isUnique } from './unique.js';

type OuterJoin = Extract<Relation, { on: Expression }>;

export function expandOuterJoin(join: OuterJoin): Relation {
  const { left, right, on } = join;
  const unmatched = union([left, negate(project(matched(left, right, on), left.columns))], left.columns);
  if (join.kind === 'anti') return unmatched;
  const padding = right.columns.map((column) => literal(column.type, null));
  return union([filter(product(left, right), on), project(unmatched, [...left.columns, ...padding])], join.columns);
}

/** Each row of the left that has a match, once, with some more columns after it. */
function matched(left: Relation, right: Relation, on: Expression): Relation {
  const [leftIds, rightIds] = [idsOf(left.columns), idsOf(right.columns)];
  const conjuncts = conjunctsOf(on);
  const onLeft = conjuncts.filter((conjunct) => !readsAny(conjunct, rightIds));
  const others = conjuncts.filter((conjunct) => readsAny(conjunct, rightIds));
  const candidates = filter(right, and(others.filter((conjunct) => !readsAny(conjunct, leftIds))));
  const across = others.filter((conjunct) => readsAny(conjunct, leftIds));
  const equalities = across.map((conjunct) =>
    equalSides(
      conjunct,
      (side) => readsOnly(side, leftIds),
      (side) => readsOnly(side, rightIds),
    ),
  );
  const keys = equalities.filter((sides) => sides !== null);
  if (
    isUnique(
      candidates,
      keys.map((sides) => sides.second),
    )
  )
    return filter(product(left, right), on);

  if (keys.length === across.length) {
    const found = distinct(
      candidates,
      keys.map((sides) => sides.second),
    );
    const equal = keys.map(({ first, nullsMatch }, i) =>
      nullsMatch ? same(first, found.columns[i]) : compare('=', first, found.columns[i]),
    );
    return filter(product(left, found), and([...onLeft, ...equal]));
  }
  const read = [...variablesOf(across).values()].filter((column) => leftIds.has(column.index));
  const copies = read.map((column) => variableFor(column));
  const pairs = filter(
    product(distinct(left, read, copies), candidates),
    substitute(and(across), replacing(read, copies)),
  );
  const equal = read.map((column, i) => same(column, copies[i]));
  return filter(product(left, distinct(pairs, copies, copies)), and([...onLeft, ...equal]));
}
