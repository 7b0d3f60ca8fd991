/**
 * Runs on their way to the store, and out of it again.
 * They are written under new numbers and never changed, so writing one early harms no checkpoint.
 */
import { setImmediate } from 'node:timers/promises';
import type { Put, Store } from '../../store/store.js';
import type { Holds } from '../holds.js';
import type { Run } from './run.js';
import { blockKey, DIRECTORY, rangesOf } from './run-keys.js';

/** A commit's log entry may have to wait for one such write. */
const BYTES_PER_WRITE = 1 << 20;

export class RunStore {
  nextRun = 0;
  /** Runs that no map needs now. The last checkpoint or an open snapshot still may. */
  garbage: number[] = [];
  /** The size of the runs discarded since space was last given back. */
  discardedEntries = 0;
  private readonly garbageSince = new Map<number, number>();
  /** Runs that nothing needs, and that may still be in the store. */
  private readonly dead = new Set<number>();
  private readonly unwritten: Put[] = [];
  private hasFailed = false;
  private writing: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {}

  /** All that a restart would have to delete. */
  get unneeded(): number[] {
    return [...this.dead, ...this.garbage];
  }

  /** Numbers a new run and queues its blocks for `flush`. */
  save(run: Run): void {
    run.id = this.nextRun++;
    for (const [index, block] of run.blocks.entries()) {
      if (block) this.unwritten.push({ kind: 'put', key: blockKey(run.id, index), value: block.bytes });
    }
    this.unwritten.push({ kind: 'put', key: blockKey(run.id, DIRECTORY), value: run.directory() });
  }

  discard(run: Run): void {
    this.garbage.push(run.id);
    this.discardedEntries += run.entries;
  }

  /** If the store fails, what was not written stays queued. */
  flush(): Promise<void> {
    const written = this.writing.then(() => this.writeQueued());
    this.writing = written.catch(() => {
      this.hasFailed = true;
    });
    return written;
  }

  /** Has the store write while other work goes on. Each write starts when the last is seen to end, hence the pause. */
  async flushSoon(): Promise<void> {
    if (this.unwritten.length === 0) return;
    this.flush().catch(() => {});
    await setImmediate();
  }

  /** Throws while the store refuses runs, so that no more pile up in memory. */
  async assertWritable(): Promise<void> {
    if (this.hasFailed) await this.flush();
  }

  async read(keys: Buffer[]): Promise<Buffer[]> {
    const values = keys.length > 0 ? await this.store.get('runs', keys) : [];
    if (values.includes(null))
      throw new Error('The data folder is damaged: a block that the checkpoint names is missing.');
    return values as Buffer[];
  }

  /** Call once a checkpoint is durable. */
  markSaved(holds: Holds): void {
    for (const run of holds.freeable(this.garbage, this.garbageSince)) this.dead.add(run);
    this.garbage = this.garbage.filter((run) => !this.dead.has(run));
  }

  async deleteDead(): Promise<void> {
    const runs = [...this.dead];
    this.discardedEntries = 0;
    await this.store.discard('runs', rangesOf(runs));
    for (const run of runs) this.dead.delete(run);
  }

  private async writeQueued(): Promise<void> {
    while (this.unwritten.length > 0) {
      let count = 0;
      for (let bytes = 0; count < this.unwritten.length && bytes < BYTES_PER_WRITE; count++) {
        bytes += this.unwritten[count].value.length;
      }
      await this.store.write('runs', this.unwritten.slice(0, count));
      this.unwritten.splice(0, count);
    }
    this.hasFailed = false;
  }
}
