/** Takes deleted bytes off the disk: soon after an erasure, and otherwise every hour, for expiry and deletes. */
import type { Change, EngineApi } from '../engine/api.js';
import { note } from './note-ring.js';

/** Erasures tend to come in runs, and one purge serves a run. */
const AFTER_ERASURE_MS = 2000;
const PURGE_EVERY_MS = 60 * 60_000;

/** As notes, these outlive a crash. */
const ERASED_AT = 'purge/erased-at';
const PURGED_AT = 'purge/done-at';

export class Purger {
  private running: Promise<void> | null = null;
  private erasures = 0;

  constructor(
    private readonly engine: EngineApi,
    private readonly now: () => number,
  ) {}

  /** What an erasure commits, to have itself purged. */
  owe(): Change {
    this.erasures++;
    return note(ERASED_AT, this.engine.notes.get(ERASED_AT) ?? String(this.now()));
  }

  async purgeIfDue(): Promise<void> {
    const { notes } = this.engine;
    const since = (key: string): number => Math.abs(this.now() - Number(notes.get(key)));
    if (this.running) return;
    if (since(ERASED_AT) >= AFTER_ERASURE_MS || since(PURGED_AT) >= PURGE_EVERY_MS) await this.purge();
    else if (!notes.has(PURGED_AT)) await this.engine.write([note(PURGED_AT, String(this.now()))]);
  }

  async close(): Promise<void> {
    await this.running?.catch(() => {});
    if (this.engine.notes.has(ERASED_AT)) await this.purge();
  }

  private purge(): Promise<void> {
    const run = async (): Promise<void> => {
      const [began, covered] = await this.engine.read(async () => [this.now(), this.erasures]);
      await this.engine.checkpoint({ purge: true });
      await this.engine.transact(async () => [
        note(PURGED_AT, String(began)),
        ...(this.erasures === covered ? [note(ERASED_AT, null)] : []),
      ]);
    };
    this.running = run().finally(() => {
      this.running = null;
    });
    return this.running;
  }
}
