/** FROM: tables, views, CTEs, subqueries and joins. */
import type { Alias, JoinExpr, Node, RangeVar } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { bindCondition } from './bind-expression.js';
import { unified } from './casts.js';
import { compareRows } from './comparisons.js';
import { idsOf, literal, orNull, TRUE, variableFor } from './expression.js';
import { and, coalesce } from './logic.js';
import { lateralJoin, where } from './lookups.js';
import type { Expression, ViewSchema } from './plan.js';
import { at, refuse } from './refuse.js';
import { correlation, extend, outerJoin, project, type Relation, scan, UNIT, union } from './relation.js';
import { type Environment, type Field, findField } from './scope.js';
import { allowOnly, bodyOf, namesOf, parseQuery, relationName, unsupportedNode } from './syntax.js';

export interface Source {
  relation: Relation;
  fields: Field[];
}

export function bindFrom(environment: Environment, items: Node[] = []): Source {
  let from: Source = { relation: UNIT, fields: [] };
  for (const item of items) {
    const next = bindItem(environment, item, from.fields);
    const fields = at(item, () => sideBySide(from.fields, next.fields));
    from = { relation: lateralJoin('inner', from.relation, next.relation, TRUE), fields };
  }
  return from;
}

function sideBySide(left: Field[], right: Field[]): Field[] {
  const taken = new Set(left.map((field) => field.table));
  const repeated = right.find(({ table }) => table && taken.has(table));
  if (repeated) refuse(`${quoted(repeated.table)} is in FROM twice: give one of them an alias`);
  return [...left, ...right];
}

/** The same rows in new variables, the first of them under other names. */
export function renamed(relation: Relation, names: string[]): Relation {
  if (names.length > relation.columns.length)
    refuse(`${names.length} names are given for ${relation.columns.length} columns`);
  return project(
    relation,
    relation.columns,
    relation.columns.map((column, i) => variableFor(column, names[i])),
  );
}

/** `before` is what a LATERAL subquery may read. */
function bindItem(environment: Environment, node: Node, before: Field[]): Source {
  return at(node, () => {
    if ('RangeVar' in node) return bindName(environment, node.RangeVar);
    if ('JoinExpr' in node) return bindJoin(environment, node.JoinExpr, before);
    if (!('RangeSubselect' in node)) return unsupportedNode(node);
    const { lateral, subquery, alias } = node.RangeSubselect;
    const outer = lateral ? { environment, clause: 'FROM', fields: before } : environment.outer;
    return named(environment.bindQuery(bodyOf('SelectStmt', subquery), { ...environment, outer }), alias, null);
  });
}

function named(
  relation: Relation,
  alias: Alias | undefined,
  name: string | null,
  shown = relation.columns.length,
): Source {
  const names = namesOf(alias?.colnames);
  if (names.length > shown) refuse(`${names.length} names are given for ${shown} columns`);
  const table = alias?.aliasname ?? name;
  const fields = relation.columns.map(
    (value, i): Field => ({ table, name: names[i] ?? value.name, value, hidden: i >= shown }),
  );
  return { relation, fields };
}

export function bindName(environment: Environment, syntax: RangeVar): Source {
  const { catalog, ctes, dependsOn } = environment;
  const name = relationName(syntax);
  const cte = ctes.get(name);
  if (cte) return named(renamed(cte, []), syntax.alias, name);
  dependsOn.add(name);
  const table = catalog.tables.find((candidate) => candidate.name === name);
  if (table) return named(scan(table), syntax.alias, name, table.columns.length);
  const view = catalog.views.find((candidate) => candidate.name === name);
  if (!view) refuse(`table or view ${quoted(name)} does not exist`);
  const names = view.plan.columns.map((column) => column.name);
  return named(renamed(relationOf(environment, view), names), syntax.alias, name);
}

const boundViews = new WeakMap<ViewSchema, Relation>();

/** A view is bound again from its SQL, since its plan no longer shows its outer joins, and so its keys. */
function relationOf(environment: Environment, view: ViewSchema): Relation {
  // What a request may spend must not depend on what happens to be remembered.
  const fresh = { ...environment, spend: (): void => {}, ctes: new Map(), dependsOn: new Set<string>(), outer: null };
  const relation = boundViews.get(view) ?? environment.bindQuery(parseQuery(view.query), fresh);
  boundViews.set(view, relation);
  return relation;
}

function bindJoin(environment: Environment, syntax: JoinExpr, before: Field[]): Source {
  allowOnly(syntax, 'jointype', 'isNatural', 'larg', 'rarg', 'usingClause', 'quals');
  const kind = syntax.jointype;
  const left = bindItem(environment, syntax.larg as Node, before);
  const right = bindItem(environment, syntax.rarg as Node, [...before, ...left.fields]);
  const fields = at(syntax.rarg, () => sideBySide(left.fields, right.fields));
  const shown = (side: Source): string[] =>
    side.fields.flatMap((field) => (field.hidden || field.merged ? [] : field.name));
  const using = syntax.isNatural
    ? shown(left).filter((name) => shown(right).includes(name))
    : namesOf(syntax.usingClause);
  if (new Set(using).size < using.length) refuse('a column to join on is named twice');
  const pairs = using.map((name) =>
    [left, right].map(
      (side) => findField(side.fields, [name]) ?? refuse(`column ${quoted(name)} of USING is not on both sides`),
    ),
  );
  const lookups: Relation[] = [];
  const scope =
    kind === 'JOIN_INNER'
      ? { environment, clause: 'ON', fields, lookups }
      : { environment, clause: 'the ON of an outer join', fields };
  const on = and([
    bindCondition(scope, syntax.quals),
    ...pairs.map(([a, b]) => compareRows('=', [a.value], [b.value])),
  ]);
  const joined =
    kind === 'JOIN_INNER'
      ? where(lateralJoin('inner', left.relation, right.relation, TRUE), on, lookups)
      : joinOuter(kind, left.relation, right.relation, on);

  const nullable = idsOf(joined.columns.filter((column) => column.nullable));
  const after = (field: Field): Field =>
    nullable.has(field.value.index) ? { ...field, value: orNull(field.value) } : field;
  const values = pairs.map((pair) => {
    const sides = unified(pair.map((field) => after(field).value));
    return kind === 'JOIN_FULL' ? coalesce(sides) : sides[kind === 'JOIN_RIGHT' ? 1 : 0];
  });
  const merged = values.map((value, i): Field => {
    const column = value.kind === 'column' ? { ...value, name: using[i] } : variableFor(value, using[i]);
    return { table: null, name: using[i], value: column, hidden: pairs[i].every((field) => field.hidden) };
  });
  const computed = values.flatMap((value, i) => (value.kind === 'column' ? [] : i));
  const hide = (field: Field): Field => (pairs.flat().includes(field) ? { ...field, merged: true } : field);
  return {
    relation: extend(
      joined,
      computed.map((i) => values[i]),
      computed.map((i) => merged[i].value),
    ),
    fields: [...merged, ...fields.map(hide).map(after)],
  };
}

function joinOuter(kind: JoinExpr['jointype'], left: Relation, right: Relation, on: Expression): Relation {
  if (kind === 'JOIN_LEFT') return lateralJoin('leftJoin', left, right, on);
  if (correlation(right, left).length > 0)
    refuse('a LATERAL subquery cannot read the other side of a RIGHT or FULL JOIN');
  if (kind === 'JOIN_RIGHT') return outerJoin('leftJoin', right, left, on);
  const padding = left.columns.map((column) => literal(column.type, null));
  const onlyRight = project(outerJoin('anti', right, left, on), [...padding, ...right.columns]);
  return union([outerJoin('leftJoin', left, right, on), onlyRight], [...left.columns, ...right.columns].map(orNull));
}
