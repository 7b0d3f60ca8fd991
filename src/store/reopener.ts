/** Opens a broken database again, under an engine that goes on from what it has in memory. */
import { open, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Database, isLockError } from './database.js';
import type { Space } from './store.js';

const PROBE = 'probe';

export class Reopener {
  /** Writes are lost only from the end, so if this key keeps its value, so do all. */
  lastPut: { space: Space; key: Buffer } | null = null;
  /** Set while the database is closed. It never rejects. */
  private reopening: Promise<unknown> | null = null;
  /** What the folder must still be like, noted before its lock is given up. */
  private expected: { lastValue: Buffer | null; manifest: string } | null = null;
  /** Set once the folder may differ from what the engine believes. */
  private forfeit: Error | null = null;

  constructor(
    private readonly folder: string,
    public database: Database,
  ) {}

  async read<T>(use: (database: Database) => Promise<T>): Promise<T> {
    while (this.reopening) await this.reopening;
    return use(this.database);
  }

  /** Resolves to a database that takes writes. Calls must not overlap. */
  async writable(): Promise<Database> {
    if (this.forfeit) throw this.forfeit;
    if (!this.database.isBroken) return this.database;
    // While the disk fails, the broken one serves reads, and keeps the lock.
    await this.probe();
    this.expected ??= { lastValue: await this.lastValue(), manifest: await this.manifest() };
    const reopened = this.reopen(this.expected);
    this.reopening = reopened.catch(() => {});
    await reopened.finally(() => {
      this.reopening = null;
    });
    this.expected = null;
    await this.database.trimInfoLogs();
    return this.database;
  }

  private async reopen(expected: NonNullable<Reopener['expected']>): Promise<void> {
    if ((await this.manifest()) !== expected.manifest) throw this.giveUp('another process has opened it');
    // It reports the error that broke it, and closes all the same.
    await this.database.close().catch(() => {});
    try {
      this.database = await Database.open(this.folder);
    } catch (error) {
      if (isLockError(error as Error)) throw this.giveUp('another process has opened it');
      expected.manifest = await this.manifest();
      this.database = await Database.open(this.folder, { readOnly: true });
      throw error;
    }
    const [found, wanted] = [await this.lastValue().catch(() => null), expected.lastValue];
    if (wanted && !found?.equals(wanted))
      throw this.giveUp('the disk has dropped writes that were not yet acknowledged');
  }

  private giveUp(cause: string): Error {
    this.forfeit = new Error(`${cause}. Restart cotrail.`);
    return this.forfeit;
  }

  private async lastValue(): Promise<Buffer | null> {
    return this.lastPut && (await this.database.get(this.lastPut.space, [this.lastPut.key]))[0];
  }

  /** Each opening for writing begins a new manifest. */
  private manifest(): Promise<string> {
    return readFile(join(this.folder, 'CURRENT'), 'utf8');
  }

  private async probe(): Promise<void> {
    const path = join(this.folder, PROBE);
    const file = await open(path, 'w');
    try {
      await file.writeFile(PROBE);
      await file.sync();
    } finally {
      await file.close();
      await rm(path);
    }
  }
}
