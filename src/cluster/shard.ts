/**
 * One shard's state: an engine with the built-in view, as a server alone has it. Applying a stretch of the log twice
 * comes to the same, so the stored offset may trail the rows.
 */
import { ListFeed } from '../collisions/list-feed.js';
import { builtInTable, LOCATIONS, type Shape, WATCHES } from '../collisions/schema.js';
import { TopLists } from '../collisions/top-lists.js';
import { sliceAt } from '../engine/admission.js';
import type { Change, EngineApi, EngineOptions } from '../engine/api.js';
import { Engine } from '../engine/engine.js';
import { batchOf } from '../formats/objects.js';
import { type Batch, Op } from '../rows/batch.js';
import { lacksMemory, Refusal } from '../rows/refusal.js';
import type { TableWindow } from '../rows/types.js';
import { defineAtStart } from '../service/definitions.js';
import { note } from '../service/note-ring.js';
import { Purger } from '../service/purger.js';
import type { Barrier, Ranked } from './messages.js';

export interface Bookmark {
  topicId: string;
  offset: number;
  /** The slice of the newest time so far, a record's or the clock's. */
  newest: number | null;
}

const BOOKMARK = 'bookmark';
/** Under each slice that was once the newest: an offset before which the log has nothing newer. */
const MARK = 'mark/';
/** The leader has checked all times against its own wall clock, which may be ahead of this machine's. */
const END_OF_TIME = (): number => Number.MAX_SAFE_INTEGER;

export class Shard {
  readonly purger: Purger;
  bookmark: Bookmark = { topicId: '', offset: 0, newest: null };
  /** Rows that wait for `flush`. */
  heldRows = 0;
  private held: Change[] = [];
  private readonly lists = new TopLists();
  private readonly changedLists = new Set<string>();

  private constructor(readonly engine: EngineApi) {
    this.purger = new Purger(engine, Date.now);
  }

  /** It owns the store from here on, and closes it if it fails. */
  static async open(options: Omit<EngineOptions, 'now'>, shape: Shape): Promise<Shard> {
    try {
      const shard = new Shard(await Engine.open({ ...options, now: END_OF_TIME }));
      await defineAtStart(shard.engine, shape);
      await ListFeed.start(shard.engine, (update) => {
        for (const no of shard.lists.apply(update)) shard.changedLists.add(no);
      });
      return shard;
    } catch (error) {
      await options.store.close();
      throw error;
    }
  }

  /** Goes back to what is stored. Null if that is nothing. */
  rewind(): Bookmark | null {
    const stored: Bookmark | null = JSON.parse(this.engine.notes.get(BOOKMARK) ?? 'null');
    [this.held, this.heldRows, this.bookmark] = [[], 0, stored ?? this.bookmark];
    return stored;
  }

  /** As rewrites, the records leave the clock alone. One that is ahead of it waits, as the leader decided. */
  addRecords(offset: number, clock: number | null, batches: Batch[]): void {
    this.moveClock(offset, clock);
    for (const batch of batches) {
      const ops =
        batch.ops?.map((op) => (op === Op.upsert ? Op.rewrite : op)) ?? new Uint8Array(batch.count).fill(Op.rewrite);
      this.held.push({ kind: 'rows', batch: { ...batch, ops } });
      this.heldRows += batch.count;
      this.seeTime(offset, newestOf(batch));
    }
  }

  moveClock(offset: number, clock: number | null): void {
    if (clock === null) return;
    this.held.push({ kind: 'clock', table: LOCATIONS, time: clock });
    this.seeTime(offset, clock);
  }

  changeWatches({ isFull, watches }: Barrier): void {
    const wanted = new Map([...(isFull ? this.lists.watches() : []).map(({ no }) => [no, null] as const), ...watches]);
    const rows = [...wanted]
      .filter(([no, bound]) => bound !== (this.lists.watchOf(no)?.maxMismatches ?? null))
      .map(([no, bound]) => (bound === null ? { no, _op: 'delete' } : { no, max_mismatches: bound }));
    if (rows.length > 0) this.held.push({ kind: 'rows', batch: this.batchOf(WATCHES, rows) });
    if (isFull) for (const [no] of watches) this.changedLists.add(no);
  }

  async remove(objects: string[], isErasure: boolean): Promise<void> {
    for (const no of objects) {
      const deletes = (await this.trailOf(no)).map((batch) => ({
        ...batch,
        ops: new Uint8Array(batch.count).fill(Op.delete),
      }));
      if (deletes.length > 0) await this.write(deletes.map((batch) => ({ kind: 'rows', batch })));
    }
    if (isErasure) this.held.push(this.purger.owe());
  }

  /** All of an object's records that have been flushed, waiting ones too. */
  async trailOf(no: string): Promise<Batch[]> {
    const rows = await this.engine.read((reader) => reader.select(LOCATIONS, { no }));
    return rows.length > 0 ? [this.batchOf(LOCATIONS, rows)] : [];
  }

  /** Commits what is held, as all that the log has before `offset`. */
  async flush(offset: number): Promise<void> {
    const { held } = this;
    [this.held, this.heldRows] = [[], 0];
    if (held.length > 0) await this.write([...held, note(BOOKMARK, JSON.stringify({ ...this.bookmark, offset }))]);
    this.bookmark.offset = offset;
  }

  /** The lists that have changed since the last call. */
  takeLists(): [string, Ranked[]][] {
    const documents = [...this.changedLists].flatMap((no) => this.lists.document(no) ?? []);
    this.changedLists.clear();
    return documents.map(({ watched, top }) => [watched, top.map((row) => [row.no, row.collisions, row.mismatches])]);
  }

  /** An offset before which all records have expired; null if none has come to be since the last call. */
  takeExpired(): number | null {
    const from = this.engine.window(LOCATIONS)?.from ?? -Infinity;
    const marks = [...this.engine.notes].filter(
      ([key]) => key.startsWith(MARK) && Number(key.slice(MARK.length)) < from,
    );
    this.held.push(...marks.map(([key]) => note(key, null)));
    return marks.length > 0 ? Math.max(...marks.map(([, offset]) => Number(offset))) : null;
  }

  async close(): Promise<void> {
    await this.purger.close().finally(() => this.engine.close());
  }

  private seeTime(offset: number, time: number): void {
    const slice = sliceAt(time, builtInTable(this.engine.catalog, LOCATIONS).window as TableWindow);
    const { newest } = this.bookmark;
    if (newest !== null && slice <= newest) return;
    if (newest !== null) this.held.push(note(MARK + newest, String(offset)));
    this.bookmark.newest = slice;
  }

  /** The log cannot be refused, so what does not fit in memory goes in halves. */
  private async write(changes: Change[]): Promise<void> {
    try {
      await this.engine.write(changes);
    } catch (error) {
      const halves = error instanceof Refusal && lacksMemory(error) ? halvesOf(changes) : null;
      if (!halves) throw error;
      for (const half of halves) await this.write(half);
    }
  }

  private batchOf(table: typeof LOCATIONS | typeof WATCHES, rows: object[]): Batch {
    return batchOf(builtInTable(this.engine.catalog, table), rows, END_OF_TIME);
  }
}

function newestOf({ count, columns: [, ct] }: Batch): number {
  let newest = ct[0];
  for (let row = 1; row < count; row++) if (ct[row] > newest) newest = ct[row];
  return newest;
}

function halvesOf(changes: Change[]): Change[][] | null {
  const [change] = changes;
  if (changes.length > 1) return [changes.slice(0, changes.length >> 1), changes.slice(changes.length >> 1)];
  if (change.kind !== 'rows' || change.batch.count < 2) return null;
  const { batch } = change;
  const part = (from: number, until: number): Change[] => {
    const columns = batch.columns.map((column) => column.subarray(from, until));
    return [
      { ...change, batch: { ...batch, count: until - from, columns, ops: batch.ops?.subarray(from, until) ?? null } },
    ];
  };
  return [part(0, batch.count >> 1), part(batch.count >> 1, batch.count)];
}
