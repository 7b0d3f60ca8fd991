import { setImmediate } from 'node:timers/promises';
import { describeProgram } from '../compiler/describe.js';
import { Refusal } from '../rows/refusal.js';
import type { Catalog } from '../sql/plan.js';
import { bindRequest } from '../sql/request.js';
import { SPACES } from '../store/store.js';
import type { Change, Commit, EngineApi, EngineOptions, Reader, Receipt, Words } from './api.js';
import { entriesOfCheckpoint } from './checkpoint.js';
import { Committer } from './committer.js';
import { Fill, newViewsOf } from './fill.js';
import { batchesOf } from './modify.js';
import { purgeSteps } from './purge.js';
import { readerOf, wordsOf } from './reader.js';
import type { Relations, State } from './state.js';
import { type Counts, type EngineStatus, sumOf, type Window } from './status.js';

/** A commit stops taking queued writes once it has this many rows. */
const ROWS_PER_COMMIT = 262_144;

interface QueuedWrite {
  changes: Change[];
  resolve(receipt: Receipt): void;
  reject(error: unknown): void;
}

/** One shard. It runs one thing at a time, in the order of the calls: a commit, a read or a checkpoint. */
export class Engine implements EngineApi {
  readonly words: Words;
  private readonly state: State;
  private tail: Promise<unknown> = Promise.resolve();
  /** The writes of the commit that is last in the queue, while more may join it. */
  private gathering: { writes: QueuedWrite[]; rows: number } | null = null;
  /** Resolves when the view that is being filled has been installed or given up. */
  private filling: Promise<unknown> | null = null;
  private isClosed = false;

  private constructor(
    private readonly committer: Committer,
    private readonly now: () => number,
  ) {
    this.state = committer.state;
    this.words = wordsOf(this.state);
  }

  static async open(options: EngineOptions): Promise<EngineApi> {
    const committer = new Committer(options);
    await committer.recover();
    return new Engine(committer, options.now);
  }

  get catalog(): Catalog {
    return this.committer.visible.catalog;
  }

  get position(): number {
    return this.committer.visible.position;
  }

  get notes(): ReadonlyMap<string, string> {
    return this.committer.visible.notes.all;
  }

  window(table: string): Window | null {
    return this.committer.visible.table(table).window;
  }

  write(changes: Change[]): Promise<Receipt> {
    if (changes.some(({ kind }) => kind === 'sql')) return this.transact(async () => changes);
    if (!this.gathering || this.gathering.rows >= ROWS_PER_COMMIT) {
      const writes: QueuedWrite[] = [];
      this.exclusively(() => this.commitTogether(writes)).catch((error) => {
        for (const { reject } of writes) reject(error);
      });
      this.gathering = { writes, rows: 0 };
    }
    const { gathering } = this;
    for (const change of changes) if (change.kind === 'rows') gathering.rows += change.batch.count;
    return new Promise((resolve, reject) => gathering.writes.push({ changes, resolve, reject }));
  }

  async transact(decide: (reader: Reader) => Promise<Change[]>): Promise<Receipt> {
    // The result is wrapped so that the queue does not wait for a fill.
    const { receipt } = await this.exclusively(async () => {
      const changes: Change[] = [];
      let catalog: Catalog | null = null;
      for (const change of await decide(readerOf(this.state))) {
        if (change.kind !== 'sql') {
          changes.push(change);
          continue;
        }
        const request = await bindRequest(this.catalog, change.sql);
        if (request.kind === 'definitions') {
          catalog = request.catalog;
          changes.push({ kind: 'sql', sql: change.sql });
        } else {
          const batches = await batchesOf(this.state, request.modifications, this.now());
          changes.push(...batches.map((batch): Change => ({ kind: 'rows', batch: change.screen?.(batch) ?? batch })));
        }
        changes.push(...(change.notesAfter?.(catalog ?? this.catalog) ?? []));
      }
      if (catalog && this.filling) return { receipt: this.filling.then(() => this.transact(decide)) };
      return catalog
        ? this.define(changes, this.state.prepare(catalog))
        : { receipt: await this.commitAlone(changes, null) };
    });
    return receipt;
  }

  read<T>(use: (reader: Reader) => Promise<T>): Promise<T> {
    return this.exclusively(() => use(readerOf(this.state)));
  }

  follow(relations: string[], listener: (commit: Commit) => void): () => void {
    return this.committer.followers.add(relations, listener);
  }

  explain(view: string): string {
    return describeProgram(this.committer.visible.view(view).program);
  }

  keyOf(view: string): number[] | null {
    return this.committer.visible.view(view).program.key;
  }

  async status(): Promise<EngineStatus> {
    const { committer } = this;
    const state = committer.visible;
    const tables = [...state.tables].map(([name, { rowCount, window, counts }]) => ({
      name,
      rows: rowCount,
      window,
      ...counts,
    }));
    return {
      position: state.position,
      tables,
      cacheBytes: state.pager.cachedBytes + state.dictionary.memoryBytes,
      texts: state.dictionary.pool.count,
      commits: committer.commits,
      commitSeconds: committer.commitMs / 1000,
      failure: committer.fault?.message ?? committer.logWrites.failure ?? committer.checkpoints.writes.failure,
      diskBytes: await state.store.diskBytes(),
    };
  }

  async checkpoint({ purge = false } = {}): Promise<void> {
    const { holds, pager, store } = this.state;
    const { checkpoints } = this.committer;
    if (!purge) return this.exclusively(() => checkpoints.save());
    const steps = purgeSteps(this.state);
    let older: Promise<void>[] = [];
    const takeTurn = async (): Promise<boolean> => {
      older = holds.ends();
      await this.state.trim();
      return checkpoints.takeTurnAt(steps, { endsPurge: true });
    };
    while (await this.exclusively(takeTurn)) await setImmediate();
    if (older.length > 0) {
      await Promise.all(older);
      await this.exclusively(() => checkpoints.save());
    }
    await pager.runs.deleteDead();
    for (const space of SPACES) await store.purge(space);
  }

  async *backup(): AsyncGenerator<{ key: Buffer; value: Buffer }> {
    const { entries, release } = await this.exclusively(async () => {
      await this.committer.checkpoints.save();
      return { entries: await entriesOfCheckpoint(this.state), release: this.state.holds.take() };
    });
    try {
      yield* entries();
    } finally {
      release();
    }
  }

  async close(): Promise<void> {
    await this.filling;
    await this.enqueue(async () => {
      if (this.isClosed) return;
      this.isClosed = true;
      await this.committer.close();
    });
  }

  private enqueue<T>(task: () => Promise<T>): Promise<T> {
    this.gathering = null;
    const result = this.tail.then(task);
    this.tail = result.catch(() => {}).then(() => this.checkpointIfDue());
    return result;
  }

  private exclusively<T>(task: () => Promise<T>): Promise<T> {
    return this.enqueue(() => {
      if (this.isClosed) throw new Refusal('unavailable', 'The engine is closed.');
      if (this.committer.fault) throw this.committer.fault;
      return task();
    });
  }

  private async checkpointIfDue(): Promise<void> {
    const { checkpoints, fault } = this.committer;
    if (!checkpoints.isDue || fault || this.isClosed) return;
    // The log still has everything, and the status shows why this failed.
    const hasMore = await checkpoints.takeTurn().catch(() => false);
    // Each task is followed by a turn, so an idle engine needs an empty one.
    if (hasMore) void setImmediate().then(() => (this.gathering ? undefined : this.enqueue(async () => {})));
  }

  private async commitTogether(queued: QueuedWrite[]): Promise<void> {
    if (this.committer.fault) throw this.committer.fault;
    if (this.gathering?.writes === queued) this.gathering = null;
    const notes = new Map<string, string | null>();
    const writes = queued.filter(({ changes, reject }) => {
      try {
        this.committer.check(changes, notes);
        return true;
      } catch (error) {
        reject(error);
        return false;
      }
    });
    if (writes.length === 0) return;
    try {
      const counts = await this.committer.commit(writes.flatMap(({ changes }) => changes));
      for (const { changes, resolve } of writes) resolve(this.receiptOf(counts.splice(0, changes.length)));
    } catch (error) {
      const wasTakenBack = !this.committer.fault && !this.committer.logWrites.failure;
      if (!wasTakenBack || writes.length === 1) throw error;
      // Only the write that does not fit is to be refused.
      for (const write of writes) {
        await this.checkpointIfDue();
        await this.commitTogether([write]).catch(write.reject);
      }
    }
  }

  private async commitAlone(changes: Change[], relations: Relations | null): Promise<Receipt> {
    this.committer.check(changes, new Map());
    return this.receiptOf(changes.length > 0 ? await this.committer.commit(changes, relations) : []);
  }

  /** A fill that needs more than a few steps goes on between other commits. */
  private async define(changes: Change[], relations: Relations): Promise<{ receipt: Receipt | Promise<Receipt> }> {
    const started = performance.now();
    const views = newViewsOf(this.state, relations);
    const fill = new Fill(this.state, relations, views);
    const finish = async (): Promise<Receipt> => {
      await fill.finish();
      const receipt = await this.commitAlone(changes, relations);
      this.committer.checkpoints.owe({ applyMs: performance.now() - started });
      fill.close();
      return receipt;
    };
    const abandon = (error: unknown): never => {
      for (const view of views) view.drop();
      fill.close();
      throw error;
    };
    if (fill.isShort) return { receipt: await finish().catch(abandon) };

    const continueInTurns = async (): Promise<Receipt> => {
      while (!fill.isUrgent && (await this.exclusively(() => fill.step()))) await setImmediate();
      return this.exclusively(finish);
    };
    const receipt = continueInTurns()
      .catch((error) => this.enqueue(async () => abandon(error)))
      .finally(() => {
        this.filling = null;
      });
    this.filling = receipt.catch(() => {});
    return { receipt };
  }

  private receiptOf(counts: Counts[]): Receipt {
    return { position: this.position, ...sumOf(counts) };
  }
}
