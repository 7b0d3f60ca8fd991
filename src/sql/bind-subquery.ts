/** EXISTS, IN, ANY, ALL and scalar subqueries, each as an expression over lookups. */
import type { SubLink } from 'libpg-query';
import type { Operand } from './casts.js';
import { compareRows } from './comparisons.js';
import { BOOLEAN, idsOf, isLiteral, literal, orNull, readsAny, TRUE, variableFor } from './expression.js';
import { and, asTest, conjunctsOf, isNull, not, or, replacing, substitute } from './logic.js';
import type { Expression } from './plan.js';
import { refuse, unsupported } from './refuse.js';
import { distinct, filter, project, type Relation } from './relation.js';
import type { Scope } from './scope.js';
import { bodyOf, builtinName } from './syntax.js';
import { isUnique } from './unique.js';

/** `tested` is the row on the left of IN, ANY or ALL. */
export function bindSubquery(scope: Scope, syntax: SubLink, tested: Operand[]): Expression {
  const { environment, lookups } = scope;
  if (!lookups) refuse(`a subquery is not supported in ${scope.clause}`);
  const query = environment.bindQuery(bodyOf('SelectStmt', syntax.subselect), { ...environment, outer: scope });
  const test = (): Expression => compareRows(builtinName(syntax.operName) || '=', tested, query.columns);
  switch (syntax.subLinkType) {
    case 'EXISTS_SUBLINK':
      return exists(query, lookups);
    case 'ANY_SUBLINK':
      return any(query, test(), lookups);
    case 'ALL_SUBLINK':
      return not(any(query, not(test()), lookups));
    case 'EXPR_SUBLINK':
      return scalar(query, lookups);
    default:
      return unsupported('this kind of subquery');
  }
}

function exists(query: Relation, lookups: Relation[]): Expression {
  const found = variableFor(TRUE, 'found');
  lookups.push(project(distinct(query, []), [TRUE], [found]));
  return not(isNull(orNull(found)));
}

/** True if the test is true of some row; otherwise NULL if it is NULL for some row. */
function any(query: Relation, test: Expression, lookups: Relation[]): Expression {
  const some = (condition: Expression): Expression =>
    isLiteral(asTest(condition), false) ? asTest(condition) : exists(filter(query, condition), lookups);
  const isPlain = test.kind === 'call' && test.operator !== 'and' && test.operator !== 'or';
  // Kept apart, the two ways for `x = y` to be NULL need no join of every x with every y.
  const [left, right] = isPlain ? test.operands.map(isNull) : [];
  const own = (condition: Expression): boolean => readsAny(condition, idsOf(query.columns));
  const unknown = isPlain
    ? [left, right].map((side) => (own(side) || isLiteral(side, false) ? some(side) : and([side, some(TRUE)])))
    : [some(isNull(test))];
  return or([some(test), and([or(unknown), literal(BOOLEAN, null)])]);
}

function scalar(query: Relation, lookups: Relation[]): Expression {
  if (query.columns.length !== 1) refuse('a subquery that stands for a value must have one column');
  const total = underTotal(query, query.columns[0]);
  if (!total && !isUnique(query, [])) {
    refuse('this subquery could give more than one row: use an aggregate, LIMIT 1, or an equality on a whole key');
  }
  lookups.push(total?.lookup ?? query);
  return total?.value ?? orNull(query.columns[0]);
}

/** An ungrouped aggregate already pads a missing group with NULLs, as a lookup does. Once is enough. */
function underTotal(query: Relation, value: Expression): { lookup: Relation; value: Expression } | null {
  if (query.kind === 'project')
    return underTotal(query.input, substitute(value, replacing(query.columns, query.values)));
  if (query.kind !== 'leftJoin' || query.left.kind !== 'unit' || conjunctsOf(query.on).length > 0) return null;
  if (!isUnique(query.right, [])) return null;
  // New variables, since the same CTE may be looked up twice.
  const lookup = project(query.right, query.right.columns);
  return { lookup, value: substitute(value, replacing(query.right.columns, lookup.columns.map(orNull))) };
}
