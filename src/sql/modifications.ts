/** INSERT, UPDATE and DELETE. */
import type { DeleteStmt, InsertStmt, Node, RangeVar, ResTarget, UpdateStmt } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import type { TableColumn, TableSchema } from '../rows/types.js';
import { bucket } from './arithmetic.js';
import { bindCondition, bindOperand } from './bind-expression.js';
import { bindName } from './bind-from.js';
import { assign, literalOf } from './casts.js';
import { isLiteral, TIMESTAMP } from './expression.js';
import { asTest, replacing, substitute } from './logic.js';
import { byPosition } from './lower.js';
import type { Expression, Modification } from './plan.js';
import { at, refuseAt, unsupported } from './refuse.js';
import type { Environment, Scope } from './scope.js';
import { allowOnly, bodyOf, itemsOf, relationName } from './syntax.js';

export const isModification = (node: Node): boolean =>
  'InsertStmt' in node || 'UpdateStmt' in node || 'DeleteStmt' in node;

export function bindModification(environment: Environment, node: Node): Modification {
  if ('InsertStmt' in node) return bindInsert(environment, node.InsertStmt);
  return 'UpdateStmt' in node
    ? bindUpdate(environment, node.UpdateStmt)
    : bindDelete(environment, bodyOf('DeleteStmt', node));
}

function tableOf({ catalog }: Environment, syntax: RangeVar | undefined): TableSchema {
  const name = relationName(syntax);
  if (catalog.views.some((view) => view.name === name))
    refuseAt(syntax, `${quoted(name)} is a view: change its tables instead`);
  return (
    catalog.tables.find((table) => table.name === name) ?? refuseAt(syntax, `table ${quoted(name)} does not exist`)
  );
}

function positionsOf(table: TableSchema, targets: ResTarget[]): number[] {
  const positions: number[] = [];
  for (const target of targets) {
    allowOnly(target, 'name', 'val');
    const position = table.columns.findIndex((column) => column.name === target.name);
    if (position < 0)
      refuseAt(target, `table ${quoted(table.name)} has no column ${quoted(target.name)} that can be set`);
    if (positions.includes(position)) refuseAt(target, `column ${quoted(target.name)} is set twice`);
    positions.push(position);
  }
  return positions;
}

const defaultOf = (column: TableColumn): Expression => literalOf(column.type, column.default ?? null);

const bindCell = (scope: Scope, node: Node, column: TableColumn): Expression =>
  'SetToDefault' in node ? defaultOf(column) : at(node, () => assign(bindOperand(scope, node), column));

function bindInsert(environment: Environment, syntax: InsertStmt): Modification {
  allowOnly(syntax, 'relation', 'cols', 'selectStmt', 'override');
  if (syntax.override !== 'OVERRIDING_NOT_SET') unsupported('OVERRIDING');
  const table = tableOf(environment, syntax.relation);
  const defaults = table.columns.map(defaultOf);
  if (!syntax.selectStmt) return { kind: 'insert', table: table.name, rows: [defaults] };
  const source = bodyOf('SelectStmt', syntax.selectStmt);
  const lists = source.valuesLists ?? refuseAt(source, 'INSERT takes VALUES, not a query');
  allowOnly(source, 'valuesLists', 'op', 'limitOption');
  environment.spend(lists.length * defaults.length);
  const positions = syntax.cols
    ? positionsOf(
        table,
        syntax.cols.map((node) => bodyOf('ResTarget', node)),
      )
    : [...table.columns.keys()].slice(0, itemsOf(lists[0]).length);
  const scope = { environment, clause: 'VALUES', fields: [] };
  const rows = lists.map((list) => {
    const cells = itemsOf(list);
    if (cells.length !== positions.length)
      refuseAt(list, `${cells.length} values are given for ${positions.length} columns`);
    const row = [...defaults];
    for (const [i, position] of positions.entries()) row[position] = bindCell(scope, cells[i], table.columns[position]);
    return row;
  });
  return { kind: 'insert', table: table.name, rows };
}

/** The table that is changed, and the way to make an expression read its declared columns by position. */
function bindTarget(
  environment: Environment,
  syntax: UpdateStmt | DeleteStmt,
  clause: string,
): { table: TableSchema; scope: Scope; where: Expression | null; finish: (value: Expression) => Expression } {
  const table = tableOf(environment, syntax.relation);
  const { relation, fields } = bindName(environment, syntax.relation ?? {});
  const { columns } = relation;
  const { window } = table;
  const slice = replacing(
    columns.slice(table.columns.length),
    window ? [bucket(columns[window.timeColumn], window.sliceMs, TIMESTAMP, 0)] : [],
  );
  const finish = (value: Expression): Expression => byPosition(columns)(substitute(value, slice));
  const scope = { environment, clause, fields };
  const condition = asTest(bindCondition(scope, syntax.whereClause, 'WHERE'));
  return { table, scope, where: isLiteral(condition, true) ? null : finish(condition), finish };
}

function bindUpdate(environment: Environment, syntax: UpdateStmt): Modification {
  allowOnly(syntax, 'relation', 'targetList', 'whereClause');
  const { table, scope, where, finish } = bindTarget(environment, syntax, 'UPDATE');
  const targets = (syntax.targetList ?? []).map((node) => bodyOf('ResTarget', node));
  const set = positionsOf(table, targets).map((column, i) => ({
    column,
    value: finish(bindCell(scope, sourceOf(targets[i].val as Node), table.columns[column])),
  }));
  return { kind: 'update', table: table.name, where, set };
}

/** One column's part of `SET (a, b) = (1, 2)`. */
function sourceOf(node: Node): Node {
  if (!('MultiAssignRef' in node)) return node;
  const { source, colno = 1, ncolumns } = node.MultiAssignRef;
  const values = source && 'RowExpr' in source ? (source.RowExpr.args ?? []) : [];
  return values.length === ncolumns
    ? values[colno - 1]
    : refuseAt(source, `${ncolumns} columns need a row of ${ncolumns} values`);
}

function bindDelete(environment: Environment, syntax: DeleteStmt): Modification {
  allowOnly(syntax, 'relation', 'whereClause');
  const { table, where } = bindTarget(environment, syntax, 'DELETE');
  return { kind: 'delete', table: table.name, where };
}
