/**
 * A PostgreSQL query, which the binder has accepted, for DuckDB. The clauses stay as they are, so it is
 * DuckDB that plans and runs them. Names become positions, since DuckDB ignores their case and cannot hide
 * `slice` from `*`, and every order is completed by the selected columns, which is how cotrail breaks ties.
 */
import type { JoinExpr, Node, SelectStmt, WindowDef } from 'libpg-query';
import { hasAggregate } from '../sql/bind-groups.js';
import { defaultName } from '../sql/column-name.js';
import { bareName, isStar } from '../sql/scope.js';
import { bodyOf, itemsOf, namesOf } from '../sql/syntax.js';
import { alike, comparison, INTEGER, type Term, typed } from './terms.js';
import { type Context, translate, translateCondition } from './translate-expression.js';

export interface Column extends Term {
  name: string;
  table?: string;
  /** Left out of `*`. */
  hidden?: boolean;
  /** Merged with another by USING. */
  merged?: boolean;
}

/** A query, or the name of a relation. DuckDB knows its columns as c0, c1, … */
export interface Rows {
  sql: string;
  columns: Column[];
}

export interface Names {
  relations: ReadonlyMap<string, Rows>;
  /** The columns of the queries around this one, the nearest first. */
  outer: Column[][];
}

let aliases = 0;

const sqlOf = (term: Term): string => typed(term).sql;
const selectList = (terms: Term[]): string =>
  terms.map((term, i) => `${sqlOf(term)} AS c${i}`).join(', ') || 'NULL AS c0';

const find = (columns: Column[], [name, table]: string[]): Column | undefined =>
  columns.find((column) => column.name === name && (table === undefined ? !column.merged : column.table === table));

function contextOf(names: Names, columns: Column[], window: Context['window'] = () => ''): Context {
  const outer = [columns, ...names.outer];
  return {
    column: (parts) => outer.map((level) => find(level, parts.toReversed())).find(Boolean) as Column,
    subquery: (query) => translateQuery({ ...names, outer }, query),
    window,
  };
}

export function translateQuery(around: Names, syntax: SelectStmt): Rows {
  const relations = new Map(around.relations);
  const names = { ...around, relations };
  const ctes = (syntax.withClause?.ctes ?? []).map((node) => {
    const { ctename = '', ctequery, aliascolnames } = bodyOf('CommonTableExpr', node);
    const { sql, columns } = translateQuery(names, bodyOf('SelectStmt', ctequery));
    const alias = `w${aliases++}`;
    relations.set(ctename, { sql: alias, columns: renamed(columns, aliascolnames) });
    return `${alias} AS NOT MATERIALIZED (${sql})`;
  });
  const rows =
    syntax.op === 'SETOP_NONE' && !syntax.valuesLists ? translateSelect(names, syntax) : translateStack(names, syntax);
  return ctes.length > 0 ? { ...rows, sql: `WITH ${ctes.join(', ')} ${rows.sql}` } : rows;
}

const renamed = (columns: Column[], aliasNames: Node[] | undefined): Column[] =>
  columns.map((column, i) => ({ ...column, name: namesOf(aliasNames)[i] ?? column.name }));

/** UNION and VALUES. */
function translateStack(names: Names, syntax: SelectStmt): Rows {
  const context = contextOf(names, []);
  const parts =
    syntax.valuesLists?.map((list) => ({
      from: '',
      columns: itemsOf(list).map((node, i) => ({ ...translate(context, node), name: `column${i + 1}` })),
    })) ??
    [syntax.larg, syntax.rarg].map((side) => {
      const { sql, columns } = translateQuery(names, side as SelectStmt);
      return {
        from: ` FROM (${sql}) u`,
        columns: columns.map(({ name, type, text }, i) => ({
          name,
          type,
          text: type ? undefined : text,
          sql: `u.c${i}`,
        })),
      };
    });
  const columns = parts[0].columns.map((_, i) => alike(parts.map((part) => part.columns[i])));
  const selects = parts.map(({ from }, part) => `SELECT ${selectList(columns.map((column) => column[part]))}${from}`);
  const outputs = columns.map(([term], i) => ({ ...term, name: parts[0].columns[i].name }));
  const body = selects.join(syntax.valuesLists || syntax.all ? ' UNION ALL ' : ' UNION ');
  return {
    sql: body + ordering(context, syntax, outputs, (node) => String(positionIn(outputs, node))),
    columns: outputs,
  };
}

/** From 1; 0 if the syntax neither names nor numbers an output column. */
const positionIn = (outputs: Column[], node: Node): number =>
  'A_Const' in node ? (node.A_Const.ival?.ival ?? 0) : outputs.findIndex(({ name }) => name === bareName(node)) + 1;

const sortTerms = (nodes: Node[] = [], print: (node: Node) => string): string[] =>
  nodes.map((item) => {
    const { node, sortby_dir: direction, sortby_nulls: nulls } = bodyOf('SortBy', item);
    const nullsFirst = nulls === 'SORTBY_NULLS_DEFAULT' ? direction === 'SORTBY_DESC' : nulls === 'SORTBY_NULLS_FIRST';
    return `${print(node as Node)} ${direction === 'SORTBY_DESC' ? 'DESC' : 'ASC'} NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`;
  });

function ordering(
  context: Context,
  syntax: SelectStmt,
  outputs: Column[],
  print: (node: Node) => string,
  picksRows = false,
): string {
  if (!picksRows && !syntax.limitCount && !syntax.limitOffset) return '';
  const count = (word: string, node: Node | undefined): string =>
    node ? ` ${word} (${typed(translate(context, node), INTEGER).sql})::BIGINT` : '';
  const terms = [...sortTerms(syntax.sortClause, print), ...outputs.map((_, i) => i + 1)];
  return `${terms.length > 0 ? ` ORDER BY ${terms}` : ''}${count('LIMIT', syntax.limitCount)}${count('OFFSET', syntax.limitOffset)}`;
}

const hasWindow = (syntax: unknown): boolean =>
  typeof syntax === 'object' &&
  syntax !== null &&
  !('SelectStmt' in syntax) &&
  ('over' in syntax || Object.values(syntax).some(hasWindow));

function translateSelect(names: Names, syntax: SelectStmt): Rows {
  const from: Rows[] = [];
  for (const item of syntax.fromClause ?? [])
    from.push(
      translateItem(
        names,
        item,
        from.flatMap((rows) => rows.columns),
      ),
    );
  const inputs = from.flatMap((rows) => rows.columns);
  const targets = (syntax.targetList ?? []).map((node) => bodyOf('ResTarget', node));
  const outputsOf = (some: typeof targets): Column[] =>
    some.flatMap(({ name, val }) => {
      const node = val as Node;
      if (!('ColumnRef' in node && isStar(node.ColumnRef))) {
        const { sql, type, text } = translate(context, node);
        return { sql, type, text, name: name ?? defaultName(node) ?? '?column?' };
      }
      const [table] = namesOf(node.ColumnRef.fields?.slice(0, -1));
      return inputs.filter(
        (column) => !column.hidden && (table === undefined ? !column.merged : column.table === table),
      );
    });
  const print = (node: Node): string => sqlOf(translate(context, node));
  const context: Context = contextOf(names, inputs, (window) => {
    const { partitionClause, orderClause } = resolved(syntax, window);
    const shown = outputsOf(targets.filter((target) => !hasWindow(target))).map(sqlOf);
    // DuckDB takes no window inside another, even in a subquery.
    const terms = [...sortTerms(orderClause, print), ...shown.filter((sql) => !sql.includes('row_number() OVER'))];
    return `${partitionClause ? `PARTITION BY ${partitionClause.map(print)}` : ''}${terms.length > 0 ? ` ORDER BY ${terms}` : ''}`;
  });
  const outputs = outputsOf(targets);
  const printSorted = (node: Node): string => String(positionIn(outputs, node) || print(node));
  const printGrouped = (node: Node): string => {
    if ('RowExpr' in node) return `(${node.RowExpr.args?.map(printGrouped)})`;
    if ('GroupingSet' in node)
      return `${SETS[node.GroupingSet.kind ?? '']}(${node.GroupingSet.content?.map(printGrouped) ?? ''})`;
    const output = find(inputs, [bareName(node) ?? '']) ? undefined : outputs[positionIn(outputs, node) - 1];
    return output ? sqlOf(output) : print(node);
  };
  const distinctOn = syntax.distinctClause?.filter((node) => Object.keys(node).length > 0).map(printSorted) ?? [];
  const isGrouped = syntax.groupClause || syntax.havingClause || hasAggregate([syntax.targetList, syntax.sortClause]);
  const clauses = [
    `SELECT ${distinctOn.length > 0 ? `DISTINCT ON (${distinctOn})` : syntax.distinctClause ? 'DISTINCT' : ''} ${selectList(outputs)}`,
    from.length > 0 && `FROM ${from.map((rows) => rows.sql)}`,
    syntax.whereClause && `WHERE ${translateCondition(context, syntax.whereClause)}`,
    isGrouped && `GROUP BY ${syntax.groupClause?.map(printGrouped) ?? '()'}`,
    // Unless it counts, DuckDB 2.0 loses the row of a correlated aggregate over no input under DISTINCT or UNION.
    isGrouped && `HAVING count(*) >= 0 AND ${translateCondition(context, syntax.havingClause)}`,
    ordering(context, syntax, outputs, printSorted, distinctOn.length > 0),
  ];
  const sql = clauses.filter(Boolean).join(' ');
  const hasGrandTotal = /GROUPING_SET_(ROLLUP|CUBE|EMPTY)/.test(JSON.stringify(syntax.groupClause ?? []));
  if (hasGrandTotal && names.outer.flat().some((column) => sql.includes(column.sql))) {
    throw new Error('DuckDB loses the grand total of a correlated ROLLUP or CUBE over no rows');
  }
  return { sql, columns: outputs };
}

const SETS: Record<string, string> = {
  GROUPING_SET_EMPTY: '',
  GROUPING_SET_CUBE: 'CUBE',
  GROUPING_SET_ROLLUP: 'ROLLUP',
  GROUPING_SET_SETS: 'GROUPING SETS',
};

function resolved(syntax: SelectStmt, window: WindowDef): WindowDef {
  const named = syntax.windowClause
    ?.map((node) => bodyOf('WindowDef', node))
    .find(({ name }) => name === (window.name ?? window.refname));
  return named ? { ...resolved(syntax, { ...named, name: undefined }), ...window } : window;
}

function translateItem(names: Names, node: Node, before: Column[]): Rows {
  if ('JoinExpr' in node) return translateJoin(names, node.JoinExpr, before);
  let rows: Rows;
  if ('RangeVar' in node) rows = names.relations.get(node.RangeVar.relname ?? '') as Rows;
  else {
    const { lateral, subquery } = bodyOf('RangeSubselect', node);
    const query = translateQuery(
      lateral ? { ...names, outer: [before, ...names.outer] } : names,
      bodyOf('SelectStmt', subquery),
    );
    rows = { ...query, sql: `${lateral ? 'LATERAL ' : ''}(${query.sql})` };
  }
  const { alias, relname }: { alias?: { aliasname?: string; colnames?: Node[] }; relname?: string } =
    Object.values(node)[0];
  const own = `t${aliases++}`;
  const columns = renamed(rows.columns, alias?.colnames).map(({ name, hidden, ...term }, i) => ({
    name,
    hidden,
    table: alias?.aliasname ?? relname,
    type: typed(term).type,
    sql: `${own}.c${i}`,
  }));
  return { sql: `${rows.sql} ${own}`, columns };
}

function translateJoin(names: Names, syntax: JoinExpr, before: Column[]): Rows {
  const left = translateItem(names, syntax.larg as Node, before);
  const right = translateItem(names, syntax.rarg as Node, [...before, ...left.columns]);
  const shown = (side: Rows): string[] =>
    side.columns.filter((column) => !column.hidden && !column.merged).map(({ name }) => name);
  const using = syntax.isNatural
    ? shown(left).filter((name) => shown(right).includes(name))
    : namesOf(syntax.usingClause);
  const pairs = using.map((name) => [left, right].map((side) => find(side.columns, [name]) as Column));
  const both = [...left.columns, ...right.columns];
  const on = [
    translateCondition(contextOf(names, both), syntax.quals),
    ...pairs.map(([a, b]) => comparison('=', [a], [b])),
  ];
  const merged = pairs.map((pair): Column => {
    const [a, b] = alike(pair);
    const sql =
      syntax.jointype === 'JOIN_FULL'
        ? `coalesce(${a.sql}, ${b.sql})`
        : syntax.jointype === 'JOIN_RIGHT'
          ? b.sql
          : a.sql;
    return { name: pair[0].name, hidden: pair.every((column) => column.hidden), type: a.type, sql };
  });
  return {
    sql: `(${left.sql} ${syntax.jointype?.replace('JOIN_', '')} JOIN ${right.sql} ON ${on.join(' AND ')})`,
    columns: [
      ...merged,
      ...both.map((column) => (pairs.flat().includes(column) ? { ...column, merged: true } : column)),
    ],
  };
}
