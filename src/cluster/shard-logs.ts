/**
 * What the leader is about to append to the shards' logs. An object's records go to its home shard, and a watched
 * object's to all the others as well, where it is a guest. So each shard's counts are exact for all that it holds.
 */
import { recordsAt } from '../collisions/records-at.js';
import type { PlacedMessage } from '../kafka/producer.js';
import type { Batch } from '../rows/batch.js';
import { textAt } from '../rows/text-at.js';
import { type LogEntry, pack } from './messages.js';
import { hashOf, homeOf } from './placement.js';

const UNKNOWN = -1;
const EVERYWHERE = -2;

export class ShardLogs {
  private messages: PlacedMessage[] = [];
  private readonly guests = new Set<string>();
  /** Those of all guests, past ones too. They spare most ids from becoming strings. */
  private readonly guestHashes = new Set<number>();

  constructor(
    private readonly shards: number,
    guests: Iterable<string>,
  ) {
    for (const no of guests) this.addGuest(no);
  }

  isGuest(no: string): boolean {
    return this.guests.has(no);
  }

  append(shard: number, entry: LogEntry): void {
    this.messages.push(pack(entry, shard));
  }

  appendToAll(entry: LogEntry, except?: number): void {
    const message = pack(entry);
    for (let partition = 0; partition < this.shards; partition++) {
      if (partition !== except) this.messages.push({ ...message, partition });
    }
  }

  /** Leaves out the records before `from`. */
  appendRecords(batch: Batch, clock: number | null, from: number): void {
    const rows = new Int32Array(this.shards * batch.count);
    for (const [shard, end] of this.sortByShard(batch, from, rows).entries()) {
      const own = rows.subarray(shard * batch.count, end);
      if (own.length > 0) this.append(shard, { kind: 'records', clock, batches: [recordsAt(batch, own)] });
    }
  }

  /** `trail` is all that its home shard will hold of the object when it gets to this point of its log. */
  invite(no: string, trail: Batch[]): void {
    this.addGuest(no);
    if (trail.length > 0) this.appendToAll({ kind: 'records', clock: null, batches: trail }, homeOf(no, this.shards));
  }

  dismiss(guests: string[]): void {
    for (const no of guests) this.guests.delete(no);
    for (let shard = 0; shard < this.shards; shard++) {
      const objects = guests.filter((no) => homeOf(no, this.shards) !== shard);
      if (objects.length > 0) this.append(shard, { kind: 'remove', objects, isErasure: false });
    }
  }

  take(): PlacedMessage[] {
    const { messages } = this;
    this.messages = [];
    return messages;
  }

  private addGuest(no: string): void {
    this.guests.add(no);
    this.guestHashes.add(hashOf(no));
  }

  /** Lists each shard's rows in `rows`, from its number times the batch's count. Returns where each list ends. */
  private sortByShard(batch: Batch, from: number, rows: Int32Array): Int32Array {
    const [no, ct] = batch.columns;
    const homes = new Int32Array(batch.texts.ends.length).fill(UNKNOWN);
    const ends = Int32Array.from({ length: this.shards }, (_, shard) => shard * batch.count);
    for (let row = 0; row < batch.count; row++) {
      if (ct[row] < from) continue;
      const text = no[row] | 0;
      if (homes[text] === UNKNOWN) homes[text] = this.destinationOf(textAt(batch, 0, row));
      if (homes[text] !== EVERYWHERE) rows[ends[homes[text]]++] = row;
      else for (let shard = 0; shard < ends.length; shard++) rows[ends[shard]++] = row;
    }
    return ends;
  }

  private destinationOf(no: Buffer): number {
    const hash = hashOf(no);
    return this.guestHashes.has(hash) && this.guests.has(no.toString()) ? EVERYWHERE : hash % this.shards;
  }
}
