/** The product as its edges see it: HTTP, Kafka, the command line and programs that import the package. */
import type { Evidence, ScanOptions, ScanResult, TopDocument, Watch } from '../collisions/types.js';
import type { Counts, EngineStatus } from '../engine/status.js';
import type { Batch } from '../rows/batch.js';
import type { Refusal } from '../rows/refusal.js';
import type { Value } from '../rows/types.js';
import type { Catalog } from '../sql/plan.js';

export type * from '../collisions/types.js';

export interface ServiceOptions {
  data: string;
  /** Refuses a folder that holds no data yet, where otherwise it would be made. */
  mustExist?: boolean;
  /** Left out, these are the folder's own, or 15 minutes and 7 days in a new one. */
  sliceMs?: number;
  windowMs?: number;
  memoryBytes?: number;
  /** Definitions to add to the built-in ones. Those that are there already are left alone. */
  sql?: string[];
  clock?: 'event' | 'wall';
}

/** Who asked, and by which way. Neither may hold an object's id. */
export interface Caller {
  /** A token's name, say. */
  actor: string;
  /** Such as `PUT /v1/watches/:no`. */
  route: string;
}

export interface AuditEvent extends Caller {
  /** `change` is any other write that names objects. Queries are kept apart, so they never push the rest out. */
  action: 'watch' | 'unwatch' | 'erase' | 'change' | 'query';
  /** Empty when the call named nobody, as in a read of a whole view. */
  objects: string[];
  /** The table or view, if the route names one. */
  relation?: string;
}

/** An erased object stands in `objects` as `erased:` and its keyed hash. */
export interface AuditEntry extends AuditEvent {
  time: string;
}

export interface Idempotent {
  /** A write that repeats a recent key is not applied again, and gets the first one's answer. */
  idempotencyKey?: string;
  /** Stands for the request's content. A repeated key with another fingerprint is a conflict. */
  fingerprint?: string;
}

export interface Attributed extends Idempotent {
  /** Puts whom the write watches, unwatches, erases or changes by SQL in the audit trail, in the same commit. */
  caller?: Caller;
}

export interface WriteOptions extends Attributed {
  /** Durable facts that commit with the write, such as source offsets. Null removes one. */
  notes?: Record<string, string | null>;
  /** The write is a conflict unless, when its turn comes, these of its `notes` have these values. */
  expectedNotes?: Record<string, string | null>;
  /** The rows come from a file whose times were checked as a whole, so none of them waits. */
  history?: boolean;
}

export type WatchSettings = Partial<Omit<Watch, 'no'>>;

export interface ViewQuery {
  filters?: { column: string; operator: 'eq' | 'gt' | 'gte' | 'lt' | 'lte' | 'is'; value: string }[];
  order?: { column: string; descending: boolean }[];
  limit?: number;
}

export type Row = Record<string, Value>;

export type ViewEvent =
  | { kind: 'snapshot'; version: number; rows: Row[] }
  | { kind: 'change'; version: number; deletes: Row[]; inserts: Row[] }
  | { kind: 'dropped' };

/** A validation lists no more than this. */
export const MAX_DIFFERENCES = 1000;

export interface Validation {
  ok: boolean;
  checked: number;
  differences: Record<string, unknown>[];
}

/** Failures that a user can act on are thrown as `Refusal`. The synchronous members never wait for the engine. */
export interface Service {
  readonly catalog: Catalog;
  /** Resolves only if the engine stops on a fault. Every call fails from then on, until the folder is opened again. */
  readonly failed: Promise<Refusal>;

  /** Resolves once the rows are durable and visible. Writes apply in the order of the calls. It takes the batches' buffers. */
  write(batches: Batch[], options?: WriteOptions): Promise<Counts>;
  moveClock(table: string, time: number): Promise<void>;
  sql(sql: string, options?: WriteOptions): Promise<void>;
  notes(prefix: string): Promise<Record<string, string>>;
  /** Lists are `catchingUp` while any source says that it is behind. */
  setBehind(source: string, behind: boolean): Promise<void>;

  /** A setting that is left out keeps its value, or gets its default. */
  watch(
    no: string,
    settings?: WatchSettings,
    options?: Attributed,
  ): Promise<{ created: boolean; document: TopDocument }>;
  /** False if it was not watched. */
  unwatch(no: string, options?: Attributed): Promise<boolean>;
  erase(no: string, options?: Attributed): Promise<void>;
  watches(): Watch[];
  top(no: string): TopDocument | undefined;
  /** The same document as JSON, built once for each version. */
  topJson(no: string): string | undefined;
  /** Names the watches that have a new version, or are gone, after each durable commit. Returns the way to stop. */
  onTop(listener: (watched: string[]) => void): () => void;
  /** For any candidate, listed or not. Refused as not found unless `watched` is watched. */
  evidence(watched: string, candidate: string): Promise<Evidence>;
  /** Answers once, for any object, by scanning the stored records. With no options it explains a watch's empty list. */
  scan(no: string, options?: ScanOptions): Promise<ScanResult>;

  /** Resolves once the entry is durable; a read need not wait for that. Equal queries within a minute are one entry. */
  audit(event: AuditEvent): Promise<void>;
  /** Newest first, 1,000 unless `limit` says otherwise. An erased object's entries are still found by its id. */
  auditTrail(query?: { object?: string; limit?: number }): Promise<AuditEntry[]>;

  viewRows(view: string, query: ViewQuery): Promise<{ version: number; pages: AsyncIterable<Row[]> }>;
  viewSum(view: string, column: string, query: ViewQuery): Promise<{ version: number; sum: Value }>;
  /** A snapshot, then every change, with no gap. Resolves to the way to stop. */
  followView(view: string, listener: (event: ViewEvent) => void): Promise<() => void>;
  /** The columns that identify a row of a view; null if rows may repeat. */
  viewKey(view: string): Promise<string[] | null>;
  onCatalog(listener: () => void): () => void;
  explain(view: string): Promise<string>;

  validate(watches?: string[]): Promise<Validation>;
  /** The bytes of a backup file, taken at one point while writes go on. `restoreBackup` reads them. */
  backup(): AsyncIterable<Uint8Array>;
  status(): Promise<EngineStatus>;
  close(): Promise<void>;
}
