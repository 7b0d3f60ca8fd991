/** Makes the cluster's lists of the shards' own, a barrier at a time, and gives them their versions. */
import { isDeepStrictEqual } from 'node:util';
import { byCodePoint } from '../collisions/evidence.js';
import { LIST_LENGTH } from '../collisions/schema.js';
import type { TopRow, Watch } from '../collisions/types.js';
import { sumOf } from '../engine/status.js';
import type { PlacedMessage } from '../kafka/producer.js';
import { type ClusterShape, HEAD, type Head, keyed, LIST, type Listed, type Ranked, type Report } from './messages.js';

/** What the leader knows of a barrier. */
export interface Expected extends Pick<Head, 'position' | 'window' | 'counts' | 'catchingUp'> {
  isFull: boolean;
  watches: Map<string, Watch | null>;
}

interface Pending extends Expected {
  reports: (Report & { kind: 'lists' })[];
  finished: Set<number>;
}

/**
 * Whoever is among the best of all is among the best of its home shard, so this is exact. A guest comes from several
 * shards, with the same counts.
 */
export function bestOf(lists: Ranked[][], limit = LIST_LENGTH): Ranked[] {
  const rows = ([] as Ranked[]).concat(...lists).sort((a, b) => b[1] - a[1] || byCodePoint(a[0], b[0]));
  return rows.filter((row, at) => at === 0 || row[0] !== rows[at - 1][0]).slice(0, limit);
}

const isSame = (a: Ranked[], b: Ranked[]): boolean =>
  a.length === b.length && a.every((row, at) => row.every((cell, column) => cell === b[at][column]));

export const rowsOf = (top: Ranked[]): TopRow[] =>
  top.map(([no, collisions, mismatches], at) => ({ rank: at + 1, no, collisions, mismatches }));

export class Merger {
  private readonly pending: Pending[] = [];
  /** By watch, then by shard. */
  private readonly parts = new Map<string, Ranked[][]>();
  private head: Head;
  private messages: PlacedMessage[] = [];

  /** `published` and `head` are what the topic holds. */
  constructor(
    private readonly published: Map<string, Listed>,
    head: Head | null,
    shape: ClusterShape,
  ) {
    const counts = sumOf([]);
    this.head = head ?? {
      shape,
      version: 0,
      position: 0,
      term: 0,
      catchingUp: true,
      flippedAt: 0,
      window: null,
      counts,
    };
  }

  /** How many barriers are not merged yet. */
  get backlog(): number {
    return this.pending.length;
  }

  expect(barrier: Expected): void {
    this.pending.push({ ...barrier, reports: [], finished: new Set() });
    if (barrier.isFull) this.publish({ term: barrier.position, catchingUp: true });
  }

  hear(report: Report & { kind: 'lists' }): void {
    const barrier = this.pending.find(({ position }) => position === report.position);
    barrier?.reports.push(report);
    if (report.isLast) barrier?.finished.add(report.shard);
  }

  /** Merges each barrier that all shards have passed. `isBehind` says that more is known to be on its way. */
  mergeFinished(isBehind: boolean): void {
    while (this.pending[0]?.finished.size === this.head.shape.shards) {
      const barrier = this.pending.shift() as Pending;
      const { position, window, counts, catchingUp } = barrier;
      this.merge(barrier);
      this.publish({ position, window, counts, catchingUp: catchingUp || (isBehind && this.pending.length > 0) });
    }
  }

  /** What the topic is to get. */
  take(): PlacedMessage[] {
    const { messages } = this;
    this.messages = [];
    return messages;
  }

  private merge({ isFull, watches, reports }: Pending): void {
    const touched = new Set([...watches.keys(), ...(isFull ? this.published.keys() : [])]);
    for (const { shard, lists } of reports) {
      for (const [no, rows] of lists) {
        const parts = this.parts.get(no) ?? Array(this.head.shape.shards).fill([]);
        parts[shard] = rows;
        this.parts.set(no, parts);
        touched.add(no);
      }
    }
    for (const no of touched) {
      const old = this.published.get(no);
      const watch = isFull || watches.has(no) ? watches.get(no) : old?.watch;
      if (watch) {
        const top = bestOf(this.parts.get(no) ?? []);
        const version = old && isSame(old.top, top) ? old.version : this.head.version + 1;
        if (version !== old?.version || !isDeepStrictEqual(old.watch, watch)) this.list(no, { watch, version, top });
      } else {
        this.parts.delete(no);
        if (old) this.list(no, null);
      }
    }
  }

  private list(no: string, listed: Listed | null): void {
    if (listed) this.published.set(no, listed);
    else this.published.delete(no);
    this.messages.push(keyed(LIST + no, listed && JSON.stringify(listed)));
  }

  private publish(changes: Partial<Head> & Pick<Head, 'catchingUp'>): void {
    const version = this.head.version + 1;
    const flippedAt = changes.catchingUp === this.head.catchingUp ? this.head.flippedAt : version;
    this.head = { ...this.head, ...changes, version, flippedAt };
    this.messages.push(keyed(HEAD, JSON.stringify(this.head)));
  }
}
