/**
 * Every value inside the engine is one float64, a *word*:
 *
 *   INT, BIGINT, DECIMAL  the integer (a DECIMAL times 10^scale), or a handle if it is beyond 2^53
 *   DOUBLE                itself; always finite, and never -0
 *   TIMESTAMP, DATE       epoch milliseconds (a DATE is its midnight in UTC)
 *   BOOLEAN               0 or 1
 *   TEXT                  its number in a pool of texts
 *   NULL                  Infinity, so that it equals itself in a key and sorts last
 *
 * Two values of one type are equal exactly when their words are.
 */

export type SqlType =
  | { kind: 'int' | 'bigint' | 'double' | 'text' | 'boolean' | 'date' | 'timestamp' }
  | { kind: 'decimal'; precision: number; scale: number };

/** A value as JSON shows it: times in ISO 8601, DECIMAL as text, BIGINT as text beyond 2^53. */
export type Value = string | number | boolean | null;

export const NULL = Number.POSITIVE_INFINITY;

/** Adding any safe integer to a handle leaves it unsafe, so arithmetic need only check its result. */
const FIRST_HANDLE = 2 ** 60;
const HANDLE_STEP = 256;

/** The word for a large integer whose digits are text number `id`. */
export const handleOf = (id: number): number => FIRST_HANDLE + id * HANDLE_STEP;
export const idOfHandle = (word: number): number => (word - FIRST_HANDLE) / HANDLE_STEP;
/** Meaningful only for a word of an exact type. */
export const isHandle = (word: number): boolean => word >= FIRST_HANDLE && word !== NULL;

export const isExact = (type: SqlType): boolean =>
  type.kind === 'int' || type.kind === 'bigint' || type.kind === 'decimal';
export const scaleOf = (type: SqlType): number => (type.kind === 'decimal' ? type.scale : 0);

export interface Column {
  name: string;
  type: SqlType;
  nullable: boolean;
}

export interface TableColumn extends Column {
  default?: Value;
}

export interface TableWindow {
  /** Position of a NOT NULL column of type TIMESTAMP or DATE. */
  timeColumn: number;
  sliceMs: number;
  slices: number;
}

export interface TableSchema {
  name: string;
  /** The CREATE statement as written. This is what is stored, and it is bound again at each start. */
  definition: string;
  /** The declared columns. A windowed table has one more after them, `slice`, which nobody writes. */
  columns: TableColumn[];
  /** Column positions; null for a table that may hold equal rows. */
  primaryKey: number[] | null;
  window: TableWindow | null;
  versionColumn: number | null;
  /** The other WITH options as written: topic, format, columns, time_format, time_zone, grid. */
  options: Record<string, string>;
}
