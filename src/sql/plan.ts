/**
 * The typed plan: the small algebra that all SQL is reduced to. A relation is a map from rows to
 * counts. Columns are addressed by position and nodes are plain JSON, so equal queries have equal plans.
 */
import type { Column, SqlType, TableSchema } from '../rows/types.js';

/**
 * Operands have exactly the types that an operator needs; the binder adds the casts.
 * A result is NULL if an operand is, except for and, or, isNull, same, coalesce and case.
 */
export type Operator =
  /** Two or more operands, with three-valued logic. */
  | 'and'
  | 'or'
  | 'not'
  /** Both sides are held alike: one kind of type, or exact types of one scale, or DATE and TIMESTAMP. */
  | '='
  | '<>'
  | '<'
  | '<='
  /** IS NOT DISTINCT FROM. */
  | 'same'
  | 'isNull'
  /** On doubles, or on exact operands of the result's scale, or on a time and a BIGINT of milliseconds. */
  | '+'
  | '-'
  | '%'
  /** On doubles, or on exact operands whose scales add up to the result's. */
  | '*'
  /** On doubles, or on any exact operands. An integer result is truncated, a DECIMAL one rounded. */
  | '/'
  | 'negate'
  | 'abs'
  | 'coalesce'
  /** Condition, result, condition, result, …, otherwise. */
  | 'case'
  /** To the call's type. What cannot be converted gives NULL. */
  | 'cast'
  /** Text and pattern, with backslash as the escape. */
  | 'like'
  | 'ilike'
  /** A time, then the width and the origin of the buckets as BIGINT literals of milliseconds. */
  | 'bucket';

export type Expression = { type: SqlType; nullable: boolean } & (
  | { kind: 'column'; index: number }
  /** Exact types: the digits of the scaled integer. Times: epoch milliseconds. Others: the value. */
  | { kind: 'literal'; value: string | number | boolean | null }
  | { kind: 'call'; operator: Operator; operands: Expression[] }
);

export interface AggregateCall {
  /** A sum, min or max of no values is NULL. An exact sum keeps its argument's scale and never overflows. */
  fn: 'count' | 'countDistinct' | 'sum' | 'min' | 'max';
  /** Null for count(*). */
  argument: Expression | null;
  filter: Expression | null;
}

export interface SortKey {
  column: number;
  descending: boolean;
  nullsFirst: boolean;
}

export type Plan = { columns: Column[] } & (
  | { kind: 'table'; table: string }
  /** One row of no columns. */
  | { kind: 'unit' }
  | { kind: 'filter'; input: Plan; predicate: Expression }
  | { kind: 'project'; input: Plan; values: Expression[] }
  /** Every pairing; the left columns, then the right. A join is a filter over it. */
  | { kind: 'product'; left: Plan; right: Plan }
  | { kind: 'union'; inputs: Plan[] }
  /** Counts change sign. Only under a union that leaves no count negative: this is how outer joins are written. */
  | { kind: 'negate'; input: Plan }
  /** The keys, then the calls. A group exists only while it has rows, even with no keys. With no calls, DISTINCT. */
  | { kind: 'aggregate'; input: Plan; keys: Expression[]; calls: AggregateCall[] }
  /**
   * The first `limit` rows of each partition (all, if null), with a BIGINT row number as an added last column.
   * Rows that tie on `order` are ordered by their other columns, ascending, so the result is a function of the input.
   */
  | { kind: 'top'; input: Plan; partition: number[]; order: SortKey[]; limit: number | null }
);

export interface ViewSchema {
  name: string;
  /** The CREATE statement as written. */
  definition: string;
  materialized: boolean;
  /** Reads tables only: other views are inlined. Its `columns` carry the view's column names. */
  plan: Plan;
  /** The tables and views that its SQL names. */
  dependsOn: string[];
  /** The SELECT as written. */
  query: string;
  /** WITH options as written: topic. */
  options: Record<string, string>;
}

/** Immutable plain data. Relations stand in the order of their creation. */
export interface Catalog {
  tables: TableSchema[];
  views: ViewSchema[];
}

/** INSERT, UPDATE or DELETE. Expressions read the table's columns and have the type of the column that they set. */
export type Modification = { table: string } & (
  | { kind: 'insert'; rows: Expression[][] }
  | { kind: 'update'; where: Expression | null; set: { column: number; value: Expression }[] }
  | { kind: 'delete'; where: Expression | null }
);
