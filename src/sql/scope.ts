/** What names mean at one place in a query, and what may be written there. */
import type { ColumnRef, FuncCall, Node, SelectStmt } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import type { Variable } from './expression.js';
import type { Catalog, Expression } from './plan.js';
import { refuse } from './refuse.js';
import type { Relation } from './relation.js';
import { namesOf } from './syntax.js';

export interface Field {
  /** The alias that qualifies it. Null for the merged column of a join with USING. */
  table: string | null;
  name: string;
  value: Variable;
  /** Left out of every `*`. */
  hidden?: boolean;
  /** Merged with another by USING, so found only through its table. */
  merged?: boolean;
}

/** What a query may name besides its own FROM. */
export interface Environment {
  catalog: Catalog;
  /** Counts parts against the request's limit, which bounds the time that binding takes. */
  spend: (size: number) => void;
  /** Collects the tables and views that are named. */
  dependsOn: Set<string>;
  ctes: ReadonlyMap<string, Relation>;
  /** The place in the query around this one. */
  outer: Scope | null;
  /** Passed along, because expressions and queries hold each other. */
  bindQuery: (query: SelectStmt, environment: Environment) => Relation;
}

/** The view from above GROUP BY. */
export interface Groups {
  /** The value of a grouping key, if the syntax is one. */
  key(node: Node): Variable | undefined;
  column(field: Field): Variable;
  aggregate(name: string, syntax: FuncCall): Expression;
  grouping(keys: Node[]): Expression;
  /** The value, as one aggregate if it is one in other words. */
  plainest(value: Expression): Expression;
}

export interface Scope {
  environment: Environment;
  /** For messages: WHERE, GROUP BY, … */
  clause: string;
  fields: Field[];
  /** Collects subqueries. This and those below are absent where the clause allows none. */
  lookups?: Relation[];
  groups?: Groups;
  rowNumber?: (syntax: FuncCall) => Variable;
}

export function findField(fields: Field[], names: string[]): Field | undefined {
  if (names.length > 2) refuse('a schema name is not supported');
  const [name, table] = names.toReversed();
  const found = fields.filter(
    (field) => field.name === name && (table === undefined ? !field.merged : field.table === table),
  );
  if (found.length > 1) refuse(`column ${quoted(names.join('.'))} is ambiguous`);
  return found[0];
}

export function resolveColumn(scope: Scope, reference: ColumnRef): Variable {
  if (isStar(reference)) refuse('* is not allowed inside an expression');
  const names = namesOf(reference.fields);
  for (let level: Scope | null = scope; level; level = level.environment.outer) {
    const field = findField(level.fields, names);
    if (field) return level.groups ? level.groups.column(field) : field.value;
    if (names.length === 2 && level.fields.some(({ table }) => table === names[0])) break;
  }
  return refuse(`column ${quoted(names.join('.'))} does not exist`);
}

export const isStar = (reference: ColumnRef): boolean => reference.fields?.some((part) => 'A_Star' in part) ?? false;

export function expandStar(scope: Scope, reference: ColumnRef): Field[] {
  const table = namesOf(reference.fields?.slice(0, -1)).join('.');
  const fields = scope.fields.filter((field) => !field.hidden && (table ? field.table === table : !field.merged));
  if (fields.length === 0) refuse(table ? `${quoted(table)} is not in FROM` : '* needs a FROM');
  return fields;
}

/** The name, if the syntax is an unqualified column. */
export function bareName(node: Node): string | undefined {
  const [first, second] = 'ColumnRef' in node ? (node.ColumnRef.fields ?? []) : [];
  return first && !second && 'String' in first ? first.String.sval : undefined;
}
