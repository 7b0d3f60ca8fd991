/** One SELECT, clause by clause in the order of their meaning. */
import type { Node, SelectStmt } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { bindCondition, bindOperand, bindValue } from './bind-expression.js';
import { bindFrom } from './bind-from.js';
import { GroupBinder, hasAggregate, spelling } from './bind-groups.js';
import { type Operand, typed, type Untyped } from './casts.js';
import { defaultName } from './column-name.js';
import { fingerprint, variableFor, withoutRepeats } from './expression.js';
import { groupingSets } from './grouping-sets.js';
import { MAX_COLUMNS } from './limits.js';
import { where, withLookups } from './lookups.js';
import type { Expression } from './plan.js';
import { bindSortTerms, limited, type SortTerm, Windows } from './ranking.js';
import { at, refuse, refuseAt } from './refuse.js';
import { project, type Relation } from './relation.js';
import { bareName, type Environment, expandStar, type Field, findField, isStar, type Scope } from './scope.js';
import { SelectedRows } from './selected-rows.js';
import { bodyOf } from './syntax.js';

/** A query's rows. A column that is a bare quoted string or NULL may yet take another type from a UNION. */
export interface Selected {
  relation: Relation;
  untyped: (Untyped | undefined)[];
}

interface Target {
  name: string;
  source: Node | Field;
}

export function bindSelect(environment: Environment, syntax: SelectStmt): Selected {
  const { relation: source, fields } = bindFrom(environment, syntax.fromClause);
  const whereScope = { environment, clause: 'WHERE', fields, lookups: [] };
  let relation = where(source, bindCondition(whereScope, syntax.whereClause), whereScope.lookups);
  const targets = (syntax.targetList ?? []).flatMap((node) => at(node, () => targetsOf(whereScope, node)));
  if (targets.length > MAX_COLUMNS) refuse(`a query can have at most ${MAX_COLUMNS} columns`);

  const groups = bindGroups(whereScope, syntax, targets);
  const havingScope = { environment, clause: 'HAVING', fields, groups, lookups: [] };
  const having = bindCondition(havingScope, syntax.havingClause);
  const plainScope = { ...havingScope, clause: 'SELECT', lookups: [] };
  const windows = new Windows(plainScope, syntax.windowClause);
  const scope: Scope = { ...plainScope, rowNumber: (call) => windows.rowNumber(call) };
  const operands = targets.map(
    ({ source }): Operand =>
      'value' in source ? (groups?.column(source) ?? source.value) : bindOperand(scope, source),
  );
  const values = operands.map((operand) => typed(operand));
  const spellings = targets.map(({ source }) => ('value' in source ? null : spelling(fields, source)));
  const bindSortValue = (node: Node): Expression => {
    const position = outputPosition(node, targets, (i) => fingerprint(values[i]));
    return values[position ?? spellings.indexOf(spelling(fields, node))] ?? bindValue(scope, node);
  };
  const order = bindSortTerms(syntax.sortClause, bindSortValue);
  const isDistinct = syntax.distinctClause?.every((node) => Object.keys(node).length === 0);
  const distinctOn = isDistinct ? undefined : syntax.distinctClause?.map((node) => at(node, () => bindSortValue(node)));
  at(syntax.sortClause, () => checkOrder(order, isDistinct ? values : undefined, distinctOn));

  if (groups) relation = where(groups.build(relation), having, havingScope.lookups);
  const rows = new SelectedRows(withLookups(relation, plainScope.lookups), values, order, distinctOn ?? []);
  rows.number(windows.rankings);
  if (isDistinct) rows.dropRepeats();
  if (distinctOn) rows.keepFirst();
  const result = limited(environment, syntax, rows.relation, rows.values, rows.order);
  const columns = result.values.map((value, i) => variableFor(value, targets[i].name));
  return {
    relation: project(result.relation, result.values, columns),
    untyped: operands.map((operand) => (operand.kind === 'untyped' ? operand : undefined)),
  };
}

function targetsOf(scope: Scope, node: Node): Target[] {
  const { name, val } = bodyOf('ResTarget', node);
  const source = val as Node;
  if (!('ColumnRef' in source && isStar(source.ColumnRef)))
    return [{ name: name ?? defaultName(source) ?? '?column?', source }];
  return expandStar(scope, source.ColumnRef).map((field) => ({ name: field.name, source: field }));
}

/** The output column that a number or a bare name stands for. Columns of one `identity` may share a name. */
export function outputPosition(
  node: Node,
  outputs: { name: string }[],
  identity: (position: number) => unknown,
): number | undefined {
  if ('A_Const' in node) {
    const position = node.A_Const.ival?.ival ?? 0;
    return position >= 1 && position <= outputs.length
      ? position - 1
      : refuseAt(node, `a constant here must be the position of a column, from 1 to ${outputs.length}`);
  }
  const name = bareName(node);
  const positions = outputs.flatMap((output, position) => (output.name === name ? position : []));
  if (new Set(positions.map(identity)).size > 1) refuseAt(node, `column ${quoted(name)} is ambiguous`);
  return positions[0];
}

function bindGroups(scope: Scope, syntax: SelectStmt, targets: Target[]): GroupBinder | undefined {
  const above = [syntax.targetList, syntax.sortClause, syntax.distinctClause, syntax.windowClause];
  if (!syntax.groupClause && !syntax.havingClause && !hasAggregate(above)) return undefined;
  // Unlike ORDER BY, GROUP BY takes a name for an input column before it tries the output's.
  const resolve = (node: Node): Node | Field => {
    const name = bareName(node);
    if (name !== undefined && at(node, () => findField(scope.fields, [name]))) return node;
    return targets[outputPosition(node, targets, (position) => position) ?? -1]?.source ?? node;
  };
  const sets = groupingSets(syntax.groupClause ?? []).map((set) => set.map(resolve));
  return new GroupBinder(scope, sets);
}

function checkOrder(order: SortTerm[], selected: Expression[] | undefined, distinctOn: Expression[] | undefined): void {
  const sorted = withoutRepeats(order.map((term) => term.value));
  const covers = (all: Expression[], some: Expression[]): boolean =>
    withoutRepeats([...all, ...some]).length === withoutRepeats(all).length;
  if (selected && !covers(selected, sorted)) refuse('with SELECT DISTINCT, ORDER BY can only use what is selected');
  if (distinctOn && !covers(distinctOn, sorted.slice(0, withoutRepeats(distinctOn).length))) {
    refuse('ORDER BY must start with the expressions of DISTINCT ON');
  }
}
