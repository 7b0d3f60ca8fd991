import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../rows/refusal.js';
import { Database, isLockError } from './database.js';
import { claimFolder, DATABASE, nullIfMissing } from './folder.js';
import { Reopener } from './reopener.js';
import type { KeyRange, Space, Store, StoreWrite } from './store.js';

/** A range is read in pages, so that a slow reader neither pins deleted files nor holds up a reopening. */
const ENTRIES_A_PAGE = 64;

/** `Store` on RocksDB. After a failed write or sync, the next one opens the database again. */
export class RocksStore implements Store {
  /** Each of these waits for the one before it. */
  private writes: Promise<unknown> = Promise.resolve();
  private syncs: Promise<unknown> = Promise.resolve();
  private purges: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly folder: string,
    private readonly reopener: Reopener,
  ) {}

  static async open(data: string, { mustExist = false } = {}): Promise<RocksStore> {
    await claimFolder(data, mustExist);
    const folder = join(data, DATABASE);
    const database = await Database.open(folder).catch((error: Error) => {
      if (isLockError(error)) {
        throw new Refusal('conflict', `${data} is in use by another cotrail: stop it, or reach it through --url`);
      }
      throw new Refusal('unavailable', `${data} cannot be opened: ${error.message}`);
    });
    await database.trimInfoLogs();
    return new RocksStore(folder, new Reopener(folder, database));
  }

  write(space: Space, writes: StoreWrite[]): Promise<void> {
    return this.afterWrites(async (database) => {
      if (writes.length > 0) await database.write(space, writes);
      const put = writes.findLast((write) => write.kind === 'put');
      if (put) this.reopener.lastPut = { space, key: put.key };
      if (database.needsFlush) this.flushBehind();
    });
  }

  sync(): Promise<void> {
    const synced = this.syncs.then(() => this.afterWrites((database) => database)).then((database) => database.sync());
    this.syncs = synced.catch(() => {});
    return synced;
  }

  async get(space: Space, keys: Buffer[]): Promise<(Buffer | null)[]> {
    return keys.length === 0 ? [] : this.read((database) => database.get(space, keys));
  }

  async *range(space: Space, from: Buffer, until: Buffer): AsyncIterable<{ key: Buffer; value: Buffer }> {
    for (let start = from; ;) {
      const page = await this.read((database) => database.page(space, start, until, ENTRIES_A_PAGE));
      yield* page;
      if (page.length < ENTRIES_A_PAGE) return;
      start = Buffer.concat([page[page.length - 1].key, Buffer.of(0)]);
    }
  }

  purge(space: Space): Promise<void> {
    return this.afterPurges((database) => database.purge(space));
  }

  discard(space: Space, ranges: KeyRange[]): Promise<void> {
    return this.afterPurges(async (database) => {
      await database.flush();
      for (const stripe of await database.stripesOf(space, ranges)) {
        await this.afterWrites(() => database.deleteApart(space, stripe));
        await database.compactStripe(space, stripe);
      }
    });
  }

  async diskBytes(): Promise<number> {
    const names = await readdir(this.folder);
    const files = await Promise.all(names.map((name) => stat(join(this.folder, name)).catch(nullIfMissing)));
    return files.reduce((bytes, file) => bytes + (file ? Math.min(file.size, file.blocks * 512) : 0), 0);
  }

  async close(): Promise<void> {
    // A write may start a flush, so those go first.
    await this.writes;
    await Promise.all([this.syncs, this.purges]);
    await this.reopener.database.close();
  }

  private afterWrites<T>(use: (database: Database) => T | Promise<T>): Promise<T> {
    const used = this.writes.then(() => this.reopener.writable()).then(use);
    this.writes = used.catch(() => {});
    return used;
  }

  /** If it fails, so do the writes after it. */
  private flushBehind(): void {
    this.afterPurges(async (database) => {
      if (database.needsFlush) await database.flush();
    }).catch(() => {});
  }

  private afterPurges(use: (database: Database) => Promise<void>): Promise<void> {
    const used = this.purges.then(() => this.afterWrites((database) => database)).then(use);
    this.purges = used.catch(() => {});
    return used;
  }

  private read<T>(use: (database: Database) => Promise<T>): Promise<T> {
    return this.reopener.read(use).catch((error: Error) => {
      throw new Refusal('unavailable', `The data folder cannot be read: ${error.message}`);
    });
  }
}
