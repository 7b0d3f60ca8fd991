/**
 * A subquery in an expression is bound as a *lookup*: a relation with at most one row for each outer row.
 * The expression reads its columns, which are NULL where it has none. Here lookups are joined in.
 */

import { chainedOuterJoin } from './domain.js';
import { idsOf, isLiteral, literal, operandsOf, readsAny, TRUE, type Variable } from './expression.js';
import { and, asTest, conjunctsOf, replacing, substitute } from './logic.js';
import type { Expression } from './plan.js';
import { correlation, filter, outerJoin, product, type Relation, UNIT } from './relation.js';
import { unnest } from './unnest.js';

/** Joins `inner`, which may read the columns of `outer`. A domain comes from `base` if it can: that keeps plans small. */
export function lateralJoin(
  kind: 'inner' | 'leftJoin' | 'anti',
  outer: Relation,
  inner: Relation,
  on: Expression,
  base = outer,
): Relation {
  const source = correlation(inner, base).length === correlation(inner, outer).length ? base : outer;
  const unnested = unnest(inner, source);
  const condition = and([unnested.on, on]);
  return kind === 'inner'
    ? filter(product(outer, unnested.relation), condition)
    : chainedOuterJoin(kind, outer, unnested.relation, condition);
}

/** Exactly one row for each outer row. */
export const orNullRow = (lookup: Relation): Relation => outerJoin('leftJoin', UNIT, lookup, TRUE);

export const withLookups = (input: Relation, lookups: Relation[]): Relation =>
  lookups.reduce((joined, lookup) => lateralJoin('inner', joined, orNullRow(lookup), TRUE, input), input);

/** Whether the condition cannot hold where all these columns are NULL. */
function rejectsNulls(condition: Expression, columns: Variable[]): boolean {
  const nulls = columns.map((column) => literal(column.type, null));
  return (
    readsAny(condition, idsOf(columns)) && isLiteral(asTest(substitute(condition, replacing(columns, nulls))), false)
  );
}

/** Makes inner joins of the left joins whose padded rows the condition would drop. */
function withoutPadding(input: Relation, condition: Expression): Relation {
  if (input.kind === 'filter') return filter(withoutPadding(input.input, condition), input.predicate);
  if (input.kind !== 'product' && input.kind !== 'leftJoin') return input;
  const left = withoutPadding(input.left, condition);
  if (input.kind === 'leftJoin' && !rejectsNulls(condition, input.right.columns)) {
    return outerJoin('leftJoin', left, input.right, input.on);
  }
  return filter(product(left, withoutPadding(input.right, condition)), input.kind === 'leftJoin' ? input.on : TRUE);
}

/** The rows that meet a condition. A lookup without whose row the condition fails needs no outer join. */
export function where(input: Relation, condition: Expression, lookups: Relation[]): Relation {
  const looked = idsOf(lookups.flatMap((lookup) => lookup.columns));
  const all = conjunctsOf(asTest(condition));
  const plain = and(all.filter((conjunct) => !readsAny(conjunct, looked)));
  const base = filter(withoutPadding(input, plain), plain);
  let rest = all.filter((conjunct) => readsAny(conjunct, looked));
  let joined = base;
  for (const [position, lookup] of lookups.entries()) {
    const ids = idsOf(lookup.columns);
    const users = rest.filter((conjunct) => readsAny(conjunct, ids));
    const feedsAnother = lookups.slice(position + 1).some((later) => correlation(later, lookup).length > 0);
    if (users.length === 0 && !feedsAnother) continue;
    const tested = users.length === 1 && !feedsAnother ? operandsOf(users[0], 'isNull')?.[0] : undefined;
    if (rejectsNulls(and(users), lookup.columns)) {
      joined = lateralJoin('inner', joined, lookup, TRUE, base);
      const present = replacing(lookup.columns, lookup.columns);
      rest = rest.map((conjunct) => substitute(conjunct, present));
    } else if (
      tested?.kind === 'column' &&
      lookup.columns.some((column) => column.index === tested.index && !column.nullable)
    ) {
      joined = lateralJoin('anti', joined, lookup, TRUE, base);
      rest = rest.filter((conjunct) => conjunct !== users[0]);
    } else {
      joined = lateralJoin('inner', joined, orNullRow(lookup), TRUE, base);
    }
  }
  return filter(joined, and(rest));
}
