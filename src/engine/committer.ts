import { Refusal } from '../rows/refusal.js';
import { refuseFuture } from '../rows/time.js';
import { bindRequest } from '../sql/request.js';
import type { Change, EngineOptions } from './api.js';
import { loadCheckpoint, returnToCheckpoint, saveCheckpoint } from './checkpoint.js';
import { fillAtOnce, newViewsOf } from './fill.js';
import { Followers } from './followers.js';
import { refuseMisfit } from './intern.js';
import { appendEntry, type Entry, entriesAfter, revokeEntry } from './log.js';
import { type Relations, State } from './state.js';
import type { Counts } from './status.js';

/** These bound the log, and with it the time that a restart takes. */
const CHECKPOINT_AFTER = { bytes: 128 << 20, entries: 50_000, applyMs: 4000 };

/** How much of the memory budget one statement's output may take. The maps that it feeds take as much again. */
const PASS_SHARE = 1 / 4;
const MIN_PASS_BYTES = 64 << 20;

/** Makes changes durable and then applies them. Its caller runs one thing at a time. */
export class Committer {
  readonly state: State;
  readonly followers: Followers;
  commits = 0;
  commitMs = 0;
  /** Why the last write to the store failed, until one succeeds. */
  storeFailure: string | null = null;
  /** Set if a commit broke off half applied. Nothing may be read after that. */
  fault: Refusal | null = null;
  /** False after a checkpoint that failed, since it may have freed texts that the one before it holds. */
  private matchesCheckpoint = true;
  private sinceCheckpoint = { bytes: 0, entries: 0, applyMs: 0 };

  constructor(private readonly options: EngineOptions) {
    this.state = new State(options.store, options.memoryBytes, options.maxJoined);
    this.followers = new Followers(this.state);
  }

  async recover(): Promise<void> {
    const { state } = this;
    await loadCheckpoint(state);
    await this.replay();
    // What was replayed may have outlived only the process, and is about to be published.
    await state.store.sync();
    const { minPosition = 0 } = this.options;
    if (state.position >= minPosition) return;
    state.position = minPosition;
    await this.checkpoint(false);
  }

  /** Throws if `changes` could not be applied. `notes` are those that earlier writes of the commit will set; it adds its own. */
  check(changes: Change[], notes: Map<string, string | null>): void {
    const { state } = this;
    for (const change of changes) {
      if (change.kind === 'rows') refuseMisfit(state.table(change.batch.table).schema, change.batch);
      else if (change.kind === 'clock') {
        if (!state.table(change.table).schema.window)
          throw new Refusal('invalid', `The table ${change.table} has no window, and so no clock.`);
        refuseFuture(change.time, this.options.now());
      } else if (change.kind === 'note' && change.expected !== undefined) {
        const current = notes.has(change.key) ? notes.get(change.key) : state.notes.all.get(change.key);
        if ((current ?? null) !== change.expected)
          throw new Refusal('conflict', 'A write that this one follows was not applied.');
      }
    }
    for (const change of changes) if (change.kind === 'note') notes.set(change.key, change.value);
  }

  /** Commits checked changes, and returns the counts of each. Definitions come with their filled `relations`. */
  async commit(changes: Change[], relations: Relations | null = null): Promise<Counts[]> {
    const { state } = this;
    const started = performance.now();
    const entry = { position: state.position + 1, now: this.options.now(), changes };
    this.sinceCheckpoint.bytes += await this.writing(async () => {
      await state.pager.flush();
      return appendEntry(state.store, entry);
    });
    const counts = await this.guard(() => this.applyOrTakeBack(entry, relations));
    if (counts instanceof Refusal) throw counts;
    this.commits++;
    this.commitMs += performance.now() - started;
    return counts;
  }

  get isCheckpointDue(): boolean {
    return (['bytes', 'entries', 'applyMs'] as const).some(
      (measure) => this.sinceCheckpoint[measure] >= CHECKPOINT_AFTER[measure],
    );
  }

  /** Counts work that a restart would have to do again. */
  owe(applyMs: number): void {
    this.sinceCheckpoint.applyMs += applyMs;
  }

  async checkpoint(purges: boolean): Promise<void> {
    this.sinceCheckpoint = { bytes: 0, entries: 0, applyMs: 0 };
    this.matchesCheckpoint = false;
    await this.writing(() => saveCheckpoint(this.state, purges));
    this.matchesCheckpoint = true;
    await this.state.trim();
  }

  async close(): Promise<void> {
    try {
      if (!this.fault && this.sinceCheckpoint.entries > 0) await this.checkpoint(false);
    } finally {
      await this.state.store.close();
    }
  }

  /** What the log holds may have been acknowledged, so it is applied whatever it takes. */
  private async replay(): Promise<void> {
    const { state } = this;
    this.sinceCheckpoint = { bytes: 0, entries: 0, applyMs: 0 };
    for await (const entry of entriesAfter(state.store, state.position)) await this.apply(entry, null);
    state.pager.passWords = Math.max(MIN_PASS_BYTES, this.options.memoryBytes * PASS_SHARE) / 8;
  }

  /** A commit that turns out not to fit is struck from the log, and the state is made again without it. */
  private async applyOrTakeBack(entry: Entry, relations: Relations | null): Promise<Counts[] | Refusal> {
    const { state } = this;
    const { catalog } = state;
    try {
      this.followers.beginCommit();
      const counts = await this.apply(entry, relations);
      this.followers.endCommit();
      return counts;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await revokeEntry(state.store, entry.position);
      if (!this.matchesCheckpoint) throw error;
      state.pager.passWords = Number.POSITIVE_INFINITY;
      await returnToCheckpoint(state);
      await this.replay();
      state.catalog = catalog;
      return error;
    }
  }

  private async apply({ position, now, changes }: Entry, prepared: Relations | null): Promise<Counts[]> {
    const { state } = this;
    const started = performance.now();
    const counts: Counts[] = [];
    for (const change of changes) {
      const isRows = change.kind === 'rows';
      counts.push(
        isRows
          ? await state.applyRows(change.batch, now, change.history ?? false)
          : { accepted: 0, expired: 0, waiting: 0 },
      );
      if (change.kind === 'clock') await state.moveClock(state.table(change.table), change.time);
      else if (change.kind === 'note') state.notes.set(change.key, change.value);
      else if (change.kind === 'sql') await state.install(prepared ?? (await this.prepareAgain(change.sql)));
    }
    await state.propagate(true);
    state.position = position;
    this.sinceCheckpoint.entries++;
    this.owe(performance.now() - started);
    return counts;
  }

  private async prepareAgain(sql: string): Promise<Relations> {
    const { state } = this;
    const request = await bindRequest(state.catalog, sql);
    const relations = state.prepare(request.kind === 'definitions' ? request.catalog : state.catalog);
    await fillAtOnce(state, relations, newViewsOf(state, relations));
    return relations;
  }

  private async writing<T>(write: () => Promise<T>): Promise<T> {
    try {
      const result = await write();
      this.storeFailure = null;
      return result;
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      this.storeFailure = `The data folder cannot be written: ${message}`;
      throw new Refusal(code === 'ENOSPC' ? 'no-room' : 'unavailable', this.storeFailure);
    }
  }

  private async guard<T>(apply: () => Promise<T>): Promise<T> {
    try {
      return await apply();
    } catch (error) {
      this.fault = new Refusal(
        'unavailable',
        `The engine has stopped, and needs a restart: ${(error as Error).message}`,
      );
      this.fault.cause = error;
      throw this.fault;
    }
  }
}
