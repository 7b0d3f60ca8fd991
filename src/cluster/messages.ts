/** What goes on a cluster's topics. All of it is JSON, but for batches, which are packed as in the engine's log. */
import type { Shape } from '../collisions/schema.js';
import type { ScanOptions, Watch } from '../collisions/types.js';
import type { Change } from '../engine/api.js';
import { decodeChanges, encodeChanges } from '../engine/log.js';
import type { Counts, EngineStatus, Window } from '../engine/status.js';
import type { SourceStatus } from '../kafka/api.js';
import type { PlacedMessage } from '../kafka/producer.js';
import type { Batch } from '../rows/batch.js';
import { Refusal, type RefusalKind } from '../rows/refusal.js';
import type { Attributed, AuditEvent, WatchSettings, WriteOptions } from '../service/api.js';

/** Fixed for the life of a cluster. */
export interface ClusterShape extends Shape {
  shards: number;
}

/** For the shards to answer, all at the same barrier. */
export type Question =
  | { kind: 'evidence'; no: string; candidate: string }
  | { kind: 'scan'; no: string; options: ScanOptions }
  | { kind: 'validate'; watches?: string[] };

export type Order =
  | { kind: 'write'; batches: Batch[]; options: WriteOptions }
  | { kind: 'clock'; table: string; time: number }
  | { kind: 'watch'; no: string; settings: WatchSettings; options: Attributed }
  | { kind: 'unwatch' | 'erase'; no: string; options: Attributed }
  | { kind: 'behind'; isBehind: boolean }
  | { kind: 'notes'; prefix: string }
  | { kind: 'audit'; event: AuditEvent }
  | { kind: 'audit-trail'; query: { object?: string; limit?: number } }
  | { kind: 'question'; question: Question };

/** Whom to answer. */
export interface Ticket {
  member: string;
  id: number;
}

/** In `inbox`. */
export type Request = Order & Ticket;

/** In a partition of `shards`. A shard's state follows from these alone. */
export type LogEntry =
  | { kind: 'records'; clock: number | null; batches: Batch[] }
  | { kind: 'remove'; objects: string[]; isErasure: boolean }
  /** Asks for all the records of some of the shard's own objects. */
  | { kind: 'trails'; position: number; objects: string[] }
  | ({ kind: 'question'; question: Question } & Ticket)
  | Barrier;

export interface Barrier {
  kind: 'barrier';
  position: number;
  clock: number | null;
  /** It names every watch, and asks for every list. Otherwise both are only those that have changed. */
  isFull: boolean;
  /** Each with its bound on mismatches, or with null if it is gone. */
  watches: [string, number | null][];
}

export type Ranked = [no: string, collisions: number, mismatches: number];

/** In `reports`. Two owners of one shard would say the same, so neither needs fencing. */
export type Report =
  | { kind: 'started' }
  | { kind: 'trail'; position: number; no: string; batches: Batch[] }
  | { kind: 'lists'; position: number; shard: number; lists: [string, Ranked[]][]; isLast: boolean };

/** In `lists`, under LIST and the watched id. */
export interface Listed {
  watch: Watch;
  version: number;
  top: Ranked[];
}

/** In `lists`, under HEAD. It ends each set of changed lists, which then show all at once. */
export interface Head {
  shape: ClusterShape;
  version: number;
  /** The barrier that the lists are of. */
  position: number;
  /** The last full barrier. A question from before it may never be answered. */
  term: number;
  catchingUp: boolean;
  /** The version at which `catchingUp` last changed. */
  flippedAt: number;
  window: Window | null;
  counts: Counts;
}

export const HEAD = 'head';
export const LIST = 'list/';

export type Result = { value?: unknown; refusal?: { kind: RefusalKind; message: string; details: Refusal['details'] } };

export interface ShardProgress {
  shard: number;
  lag: number;
  problem: string | null;
  /** Null while it is being opened. */
  engine: EngineStatus | null;
}

/** In `answers`. The first two have the asker's name as their key. */
export type Answer =
  /** From the leader. It holds once the lists have reached `position`. */
  | ({ kind: 'outcome'; id: number; position: number } & Result)
  | ({ kind: 'part'; id: number; shard: number } & Result)
  | Presence;

/** From each instance to all, whenever its lists move on and otherwise every few seconds. */
export interface Presence {
  kind: 'presence';
  member: string;
  position: number;
  shards: ShardProgress[];
  sources: SourceStatus[];
}

type Packed = Request | LogEntry | Report | Answer;

export function pack(message: Packed, partition = 0, key?: string): PlacedMessage {
  const { batches, ...rest } = { batches: [], ...message };
  const value = encodeChanges({ ...rest, changes: batches.map((batch): Change => ({ kind: 'rows', batch })) });
  return { partition, key: key === undefined ? null : Buffer.from(key), value };
}

export function unpack<Message extends Packed>(value: Buffer | null): Message {
  const { changes, ...rest } = decodeChanges<{ changes: (Change & { kind: 'rows' })[] }>(value as Buffer);
  return { ...rest, batches: changes.map(({ batch }) => batch) } as Message;
}

/** For a compacted topic. Null is a tombstone. */
export const keyed = (key: string, value: string | null): PlacedMessage => ({
  partition: 0,
  key: Buffer.from(key),
  value: value === null ? null : Buffer.from(value),
});

export async function resultOf(work: () => unknown): Promise<Result> {
  try {
    return { value: await work() };
  } catch (error) {
    const { kind, message, details } =
      error instanceof Refusal
        ? error
        : new Refusal('unavailable', `another instance failed: ${(error as Error).message}`);
    return { refusal: { kind, message, details } };
  }
}

export function valueIn({ value, refusal }: Result): unknown {
  if (refusal) throw new Refusal(refusal.kind, refusal.message, refusal.details);
  return value;
}
