import { lacksMemory, Refusal } from '../rows/refusal.js';
import { withDefinitions } from '../sql/request.js';
import type { Change, EngineOptions } from './api.js';
import { type Circumstances, checkChange, notesSetBy } from './changes.js';
import { loadCheckpoint, returnToCheckpoint } from './checkpoint.js';
import { Checkpointer } from './checkpointer.js';
import { fillAtOnce, newViewsOf } from './fill.js';
import { Followers } from './followers.js';
import { appendEntry, type Entry, entriesAfter, revokeEntry } from './log.js';
import { Notes } from './notes.js';
import { type Relations, State } from './state.js';
import type { Counts } from './status.js';
import { WriteAttempts } from './write-attempts.js';

/** How much of the memory budget one statement's output may take. The maps that it feeds take as much again. */
const PASS_SHARE = 1 / 4;
const MIN_PASS_BYTES = 64 << 20;

/** Makes changes durable and then applies them. Its caller runs one thing at a time. */
export class Committer {
  readonly state: State;
  readonly followers: Followers;
  readonly checkpoints: Checkpointer;
  readonly logWrites = new WriteAttempts();
  commits = 0;
  commitMs = 0;
  /** Set if a commit broke off half applied. Nothing may be read after that. */
  fault: Refusal | null = null;
  /** What callers outside the queue see. It is the state itself, except while that is being made again. */
  visible: State;

  constructor(private readonly options: EngineOptions) {
    this.state = new State(options.store, options.memoryBytes, options.maxJoined);
    this.visible = this.state;
    this.followers = new Followers(this.state);
    this.checkpoints = new Checkpointer(this.state);
  }

  async recover(): Promise<void> {
    const { state } = this;
    const hasRefilled = await loadCheckpoint(state);
    // Only the last entry can be one that did not fit. With a wide margin, since it may also be one that did.
    const last = await this.replayAllButLast();
    if (last) await state.pager.withPassWords(last.passWords * 4, () => this.applyOrTakeBack(last, null, lacksMemory));
    // What was replayed may have outlived only the process, and is about to be published.
    await state.store.sync();
    const { minPosition = 0, memoryBytes } = this.options;
    const isBehind = state.position < minPosition;
    if (isBehind) state.position = minPosition;
    if (isBehind || hasRefilled) await this.checkpoints.save();
    state.pager.passWords = Math.max(MIN_PASS_BYTES, memoryBytes * PASS_SHARE) / 8;
  }

  /** Throws if `changes` could not be applied. `notes` are those that earlier writes of the commit will set; it adds its own. */
  check(changes: Change[], notes: Map<string, string | null>): void {
    const { state } = this;
    const circumstances: Circumstances = {
      table: (name) => state.table(name).schema,
      note: (key) => (notes.has(key) ? notes.get(key) : state.notes.all.get(key)) ?? null,
      now: this.options.now(),
    };
    for (const change of changes) checkChange(change, circumstances);
    for (const change of changes) if (change.kind === 'note') notes.set(change.key, change.value);
  }

  /** Commits checked changes, and returns the counts of each. Definitions come with their filled `relations`. */
  async commit(changes: Change[], relations: Relations | null = null): Promise<Counts[]> {
    const { state } = this;
    const started = performance.now();
    const entry = { position: state.position + 1, now: this.options.now(), passWords: state.pager.passWords, changes };
    const bytes = await this.logWrites.run(async () => {
      await state.pager.runs.assertWritable();
      return appendEntry(state.store, entry);
    });
    this.checkpoints.owe({ bytes });
    const counts = await this.guard(() => this.applyOrTakeBack(entry, relations, () => true));
    if (counts instanceof Refusal) throw counts;
    this.commits++;
    this.commitMs += performance.now() - started;
    return counts;
  }

  async close(): Promise<void> {
    try {
      if (!this.fault && this.checkpoints.isBehindLog) await this.checkpoints.save();
    } finally {
      await this.state.store.close();
    }
  }

  /** Returns the entry that it leaves out. No one sees the states on the way, so the views settle only at the end. */
  private async replayAllButLast(): Promise<Entry | null> {
    let last: Entry | null = null;
    for await (const entry of entriesAfter(this.state.store, this.state.position)) {
      if (last) await this.apply(last, null, false);
      last = entry;
    }
    await this.state.propagate(true);
    return last;
  }

  /**
   * A commit that is refused is struck from the log, and the state is made again without it.
   * `wasNeverAcknowledged` says whether a refusal proves that no one was told of the commit.
   */
  private async applyOrTakeBack(
    entry: Entry,
    relations: Relations | null,
    wasNeverAcknowledged: (refusal: Refusal) => boolean,
  ): Promise<Counts[] | Refusal> {
    const { state } = this;
    const { catalog, notes } = state;
    try {
      this.followers.beginCommit();
      const counts = await this.apply(entry, relations, true);
      this.followers.endCommit();
      return counts;
    } catch (error) {
      if (!(error instanceof Refusal && wasNeverAcknowledged(error))) throw error;
      await revokeEntry(state.store, entry.position);
      // A checkpoint that failed may have freed texts that the one before it holds.
      if (this.checkpoints.writes.failure) throw error;
      this.visible = Object.assign(Object.create(State.prototype), state);
      state.notes = new Notes();
      await state.pager.withPassWords(Number.POSITIVE_INFINITY, async () => {
        await returnToCheckpoint(state);
        const last = await this.replayAllButLast();
        if (last) await this.apply(last, null, true);
      });
      this.visible = Object.assign(state, { catalog, notes });
      // So that a retry does not have to replay all that again.
      this.checkpoints.makeDue();
      return error;
    }
  }

  private async apply(
    { position, now, changes }: Entry,
    prepared: Relations | null,
    settles: boolean,
  ): Promise<Counts[]> {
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
      else if (change.kind === 'sql') await state.install(prepared ?? (await this.prepareAgain(change.sql)));
    }
    await state.propagate(false);
    const applyMs = performance.now() - started;
    if (settles) await state.propagate(true);
    // Last, so that a commit which is taken back has not touched them.
    for (const [key, value] of notesSetBy(changes, counts)) state.notes.set(key, value);
    state.position = position;
    this.checkpoints.owe({ entries: 1, applyMs });
    return counts;
  }

  private async prepareAgain(sql: string): Promise<Relations> {
    const { state } = this;
    const relations = state.prepare(await withDefinitions(state.catalog, sql));
    await fillAtOnce(state, relations, newViewsOf(state, relations));
    return relations;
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
      this.options.onFault?.(this.fault);
      throw this.fault;
    }
  }
}
