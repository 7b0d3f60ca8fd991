/** CREATE and DROP. Each gives a new catalog that shares what it did not touch. */
import type { CreateTableAsStmt, DropStmt, IntoClause, Node, RangeVar, ViewStmt } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { renamed } from './bind-from.js';
import { bindQuery } from './bind-query.js';
import { bindTable } from './bind-table.js';
import { MAX_RELATIONS } from './limits.js';
import { lower } from './lower.js';
import { bindOptions, textsOf } from './options.js';
import type { Catalog, ViewSchema } from './plan.js';
import { refuse, refuseAt, unsupported } from './refuse.js';
import type { Environment } from './scope.js';
import {
  allowOnly,
  bodyOf,
  itemsOf,
  namesOf,
  queryText,
  relationName,
  type Statement,
  unsupportedNode,
} from './syntax.js';

export function define(environment: Environment, { node, text }: Statement): Catalog {
  const { catalog } = environment;
  if ('DropStmt' in node) return drop(catalog, node.DropStmt);
  if ('CreateStmt' in node) {
    if (!isNew(catalog, node.CreateStmt.relation, node.CreateStmt.if_not_exists)) return catalog;
    return { ...catalog, tables: [...catalog.tables, bindTable(environment, node.CreateStmt, text)] };
  }
  if ('SelectStmt' in node) refuse('a query is not run by itself: create a materialized view of it, and read that');
  const view =
    'ViewStmt' in node
      ? plainView(node.ViewStmt)
      : 'CreateTableAsStmt' in node
        ? materializedView(node.CreateTableAsStmt)
        : unsupportedNode(node);
  if (!isNew(catalog, view.rel, view.ifNotExists)) return catalog;
  return { ...catalog, views: [...catalog.views, bindView(environment, view, text)] };
}

function isNew(catalog: Catalog, syntax: RangeVar | undefined, mayExist = false): boolean {
  const name = relationName(syntax);
  const relations = [...catalog.tables, ...catalog.views];
  if (relations.some((relation) => relation.name === name))
    return mayExist ? false : refuseAt(syntax, `${quoted(name)} already exists`);
  return relations.length < MAX_RELATIONS || refuse(`there can be at most ${MAX_RELATIONS} tables and views`);
}

interface ViewSyntax extends Pick<IntoClause, 'rel' | 'colNames' | 'options'> {
  query?: Node;
  materialized: boolean;
  ifNotExists?: boolean;
}

function plainView(syntax: ViewStmt): ViewSyntax {
  allowOnly(syntax, 'view', 'aliases', 'query', 'options', 'withCheckOption');
  if (syntax.withCheckOption !== 'NO_CHECK_OPTION') unsupported('WITH CHECK OPTION');
  return {
    rel: syntax.view,
    colNames: syntax.aliases,
    options: syntax.options,
    query: syntax.query,
    materialized: false,
  };
}

function materializedView(syntax: CreateTableAsStmt): ViewSyntax {
  if (syntax.objtype !== 'OBJECT_MATVIEW') refuse('CREATE TABLE AS is not supported: create a materialized view');
  allowOnly(syntax, 'query', 'into', 'objtype', 'if_not_exists');
  allowOnly(syntax.into ?? {}, 'rel', 'colNames', 'options', 'onCommit');
  return { ...syntax.into, query: syntax.query, materialized: true, ifNotExists: syntax.if_not_exists };
}

function bindView(environment: Environment, syntax: ViewSyntax, definition: string): ViewSchema {
  const known = syntax.materialized ? ['topic'] : [];
  const options = textsOf(bindOptions(syntax.options, known), known);
  const relation = renamed(bindQuery(bodyOf('SelectStmt', syntax.query), environment), namesOf(syntax.colNames));
  const names = relation.columns.map((column) => column.name);
  if (names.length === 0) refuse('a view needs at least one column');
  const repeated = names.find((name, position) => names.indexOf(name) < position);
  if (repeated) refuseAt(syntax.query, `the view has two columns named ${quoted(repeated)}: give one an alias`);
  environment.spend(relation.size);
  return {
    name: relationName(syntax.rel),
    definition,
    materialized: syntax.materialized,
    plan: lower(relation),
    dependsOn: [...environment.dependsOn],
    query: queryText(definition),
    options,
  };
}

const DROPPABLE: Record<string, string> = {
  OBJECT_TABLE: 'table',
  OBJECT_VIEW: 'view',
  OBJECT_MATVIEW: 'materialized view',
};

function kindOf(catalog: Catalog, name: string): string | undefined {
  if (catalog.tables.some((table) => table.name === name)) return 'table';
  const view = catalog.views.find((candidate) => candidate.name === name);
  return view && (view.materialized ? 'materialized view' : 'view');
}

function drop(catalog: Catalog, syntax: DropStmt): Catalog {
  const kind = DROPPABLE[syntax.removeType ?? ''] ?? refuse('only tables, views and materialized views can be dropped');
  allowOnly(syntax, 'objects', 'removeType', 'behavior', 'missing_ok');
  const dropped = new Set<string>();
  for (const object of syntax.objects ?? []) {
    const [name, qualified] = namesOf(itemsOf(object));
    if (qualified) unsupported('a schema name');
    const actual = kindOf(catalog, name);
    if (!actual && !syntax.missing_ok) refuse(`${kind} ${quoted(name)} does not exist`);
    if (actual && actual !== kind) refuse(`${quoted(name)} is a ${actual}: use DROP ${actual.toUpperCase()}`);
    dropped.add(name);
  }
  // A view comes after all that it depends on, so one pass finds them all.
  for (const view of catalog.views) {
    const lost = view.dependsOn.find((name) => dropped.has(name));
    if (lost === undefined || dropped.has(view.name)) continue;
    if (syntax.behavior !== 'DROP_CASCADE')
      refuse(`view ${quoted(view.name)} depends on ${quoted(lost)}: drop it first, or add CASCADE`);
    dropped.add(view.name);
  }
  const stays = ({ name }: { name: string }): boolean => !dropped.has(name);
  return { tables: catalog.tables.filter(stays), views: catalog.views.filter(stays) };
}
