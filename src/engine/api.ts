/** What the engine offers. It knows tables and views, and nothing of what they mean. */

import type { Batch } from '../rows/batch.js';
import type { Cells } from '../rows/cells.js';
import type { Refusal } from '../rows/refusal.js';
import type { SqlType, Value } from '../rows/types.js';
import type { Catalog } from '../sql/plan.js';
import type { Store } from '../store/store.js';
import type { Counts, EngineStatus, Window } from './status.js';

export interface EngineOptions {
  store: Store;
  memoryBytes: number;
  /** Wall time in epoch milliseconds. */
  now: () => number;
  /** Opens at no lower a position, so that versions go on growing after an older copy is restored. */
  minPosition?: number;
  /** The most inputs that a helper map may join. With 1, views are kept by first-order deltas, for comparison. */
  maxJoined?: number;
  /** Told if a commit breaks off half applied. Every call is refused from then on. */
  onFault?: (fault: Refusal) => void;
}

export type Change =
  /** `history` rows come from a file whose times were checked as a whole, so none of them waits. */
  | { kind: 'rows'; batch: Batch; history?: boolean }
  | { kind: 'clock'; table: string; time: number }
  /** All definitions (CREATE, DROP), beside nothing but notes, or all modifications (INSERT, UPDATE, DELETE).
   * The rows that modifications come to pass through `screen`, which may drop some or refuse them all.
   * `notesAfter` is asked next, with the catalog that the SQL leads to, for notes to commit along. */
  | { kind: 'sql'; sql: string; screen?: (batch: Batch) => Batch; notesAfter?: (catalog: Catalog) => Change[] }
  /** A small durable fact that commits with the rest, such as a source offset. Null removes it.
   * With `expected`, the whole write is refused unless that is the note's value when its turn comes.
   * With `countsOf`, the value gains a line: the `Counts`, as JSON, of that many changes just before it. */
  | { kind: 'note'; key: string; value: string | null; expected?: string | null; countsOf?: number };

export interface Receipt extends Counts {
  /** The log position of the commit. */
  position: number;
}

/** Rows as words, one array for each of the relation's columns (a table's declared ones). */
export interface Chunk {
  count: number;
  columns: Float64Array[];
  /** How many times each row is present; in a change, negative for a removal. */
  weights: Float64Array;
}

/** Some of one slice's rows, by *entity*: the first column of the primary key, the time column aside. */
export interface Entities {
  count: number;
  /** For each entity: its word, its first row, and the row after its last. Rows between entities are to be ignored. */
  words: Float64Array;
  starts: Int32Array;
  ends: Int32Array;
  /** Another declared column. */
  column(column: number): Cells;
}

/** Text numbers are small integers, fit to index an array. */
export interface Words {
  /** Above every text number in use. */
  readonly textCount: number;
  text(word: number): string;
  /** The number of a text, or -1 if no row holds it. */
  findText(text: string): number;
  compareText(a: number, b: number): number;
  value(type: SqlType, word: number): Value;
}

export interface Commit {
  position: number;
  /** The net change of each followed relation that changed. Its words mean something only during the call. */
  changes: Map<string, Chunk>;
}

/** Tables and materialized views as they were at one position. It holds disk space until it is released. */
export interface Snapshot {
  position: number;
  catalog: Catalog;
  words: Words;
  window(table: string): Window | null;
  /** The start of each slice of a windowed table that may hold rows, oldest first. */
  slices(table: string): number[];
  /** All rows, or one slice's, in bounded chunks, each of which is overwritten by the next. */
  scan(relation: string, only?: { slice: number }): AsyncIterable<Chunk>;
  /** One slice of a windowed table that has a primary key, or just one entity of it. Each part is overwritten by the next. */
  entities(table: string, slice: number, entity?: number): AsyncIterable<Entities>;
  release(): void;
}

/** The state between two commits. No commit runs while a reader is out, so be brief or take a snapshot. */
export interface Reader {
  readonly position: number;
  /** The rows, waiting ones too, whose named columns hold these values. With the leading key it is a lookup, not a scan. */
  select(relation: string, equals: Record<string, Value>): Promise<Record<string, Value>[]>;
  snapshot(relations: string[]): Promise<Snapshot>;
}

export interface EngineApi {
  readonly catalog: Catalog;
  readonly position: number;
  readonly words: Words;
  readonly notes: ReadonlyMap<string, string>;
  window(table: string): Window | null;
  /** Applies all the changes or none, and resolves once they are durable. Writes that queue up share one commit. */
  write(changes: Change[]): Promise<Receipt>;
  /** Reads, then writes what `decide` returns, with no commit between. */
  transact(decide: (reader: Reader) => Promise<Change[]>): Promise<Receipt>;
  read<T>(use: (reader: Reader) => Promise<T>): Promise<T>;
  /**
   * Calls `listener` for every commit, once it is durable and before its writes resolve. Call it inside
   * `read` to miss nothing. A followed table's expired rows are not reported. Returns the way to stop.
   */
  follow(relations: string[], listener: (commit: Commit) => void): () => void;
  /** The maps and triggers of a materialized view, as text. */
  explain(view: string): string;
  /** The positions of the columns that identify a row of a materialized view; null if rows may repeat. */
  keyOf(view: string): number[] | null;
  status(): Promise<EngineStatus>;
  /** Saves all state at the current position. With `purge`, also takes every deleted byte off the disk. */
  checkpoint(options?: { purge?: boolean }): Promise<void>;
  /** The store's entries at a new checkpoint, while commits go on. Put into an empty store, they restore it. */
  backup(): AsyncIterable<{ key: Buffer; value: Buffer }>;
  /** Drains, checkpoints and closes the store. */
  close(): Promise<void>;
}
