import { readdir, rm, stat, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import RocksDB from 'rocksdb-native';
import { Refusal } from '../rows/refusal.js';
import { claimFolder, DATABASE, nullIfMissing } from './folder.js';
import type { Space, Store, StoreWrite } from './store.js';
import { WalSync } from './wal-sync.js';

const MEMTABLE_BYTES = 32 * 2 ** 20;

/** `Store` on RocksDB, with a column family for each space. */
export class RocksStore implements Store {
  private readonly families: Record<Space, RocksDB>;
  private readonly wal: WalSync;
  /** The binding runs calls on a thread pool, in any order, so each of these waits for the one before it. */
  private writes: Promise<unknown> = Promise.resolve();
  private syncs: Promise<unknown> = Promise.resolve();
  private purges: Promise<unknown> = Promise.resolve();
  private syncFailed = false;

  private constructor(
    private readonly folder: string,
    db: RocksDB,
  ) {
    this.families = { state: db, log: db.columnFamily('log') };
    this.wal = new WalSync(folder, async () => (await db.currentWalFile()).number);
  }

  static async open(data: string, { mustExist = false } = {}): Promise<RocksStore> {
    await claimFolder(data, mustExist);
    const folder = join(data, DATABASE);
    const db = new RocksDB(folder, {
      columnFamilies: ['log'],
      writeBufferSize: MEMTABLE_BYTES,
      // The engine caches what it reads, asks only for keys that exist, and its values fill a block each.
      blockCache: false,
      tableCacheIndexAndFilterBlocks: false,
      filterPolicy: null,
      tableBlockSize: 4096,
      maxBackgroundJobs: 2,
      maxOpenFiles: 512,
      // The default would stop at a damaged record and silently drop the acknowledged writes after it.
      walRecoveryMode: RocksDB.constants.walRecoveryMode.TOLERATE_CORRUPTED_TAIL_RECORDS,
    });
    await db.ready().catch((error: Error) => {
      if (/\block\b/i.test(error.message)) {
        throw new Refusal('conflict', `${data} is in use by another cotrail: stop it, or reach it through --url`);
      }
      throw new Refusal('unavailable', `${data} cannot be opened: ${error.message}`);
    });
    const store = new RocksStore(folder, db);
    await store.trimInfoLogs();
    return store;
  }

  write(space: Space, writes: StoreWrite[]): Promise<void> {
    const written = this.writes.then(() => this.apply(space, writes));
    this.writes = written.catch(() => {});
    return written;
  }

  sync(): Promise<void> {
    const synced = Promise.all([this.writes, this.syncs]).then(async () => {
      // The kernel may drop the pages of a failed sync and report the next as a success, so write them anew.
      if (this.syncFailed) await this.flush();
      this.syncFailed = true;
      await this.wal.sync();
      this.syncFailed = false;
    });
    this.syncs = synced.catch(() => {});
    return synced;
  }

  async get(space: Space, keys: Buffer[]): Promise<(Buffer | null)[]> {
    if (keys.length === 0) return [];
    const batch = this.families[space].read({ capacity: keys.length, autoDestroy: true });
    const values = Promise.all(keys.map((key) => batch.get(key)));
    batch.tryFlush();
    return values.catch(refuseUnreadable);
  }

  async *range(space: Space, from: Buffer, until: Buffer): AsyncIterable<{ key: Buffer; value: Buffer }> {
    try {
      yield* this.families[space].iterator({ gte: from, lt: until });
    } catch (error) {
      refuseUnreadable(error as Error);
    }
  }

  /** The compaction rewrites only the files that newer writes and deletes overlap. */
  purge(space: Space): Promise<void> {
    const purged = Promise.all([this.writes, this.purges]).then(async () => {
      await this.flush();
      await this.families[space].compact();
      await this.trimInfoLogs();
    });
    this.purges = purged.catch(() => {});
    return purged;
  }

  async diskBytes(): Promise<number> {
    const names = await readdir(this.folder);
    const files = await Promise.all(names.map((name) => stat(join(this.folder, name)).catch(nullIfMissing)));
    return files.reduce((bytes, file) => bytes + (file ? Math.min(file.size, file.blocks * 512) : 0), 0);
  }

  async close(): Promise<void> {
    await this.writes;
    await Promise.all([this.syncs, this.purges]);
    await this.wal.close();
    await this.families.state.close();
  }

  private async apply(space: Space, writes: StoreWrite[]): Promise<void> {
    if (writes.length === 0) return;
    const batch = this.families[space].write({ capacity: writes.length, autoDestroy: true });
    for (const write of writes) {
      if (write.kind === 'put') batch.tryPut(write.key, write.value);
      else batch.tryDeleteRange(write.from, write.until);
    }
    await batch.flush().catch((error: Error) => Promise.reject(error.cause ?? error));
  }

  /** The families share write-ahead files, and one goes only when both have been flushed. */
  private async flush(): Promise<void> {
    await this.families.log.flush();
    await this.families.state.flush();
  }

  /** The binding has no option to bound RocksDB's account of its own doings. */
  private async trimInfoLogs(): Promise<void> {
    for (const name of await readdir(this.folder)) {
      if (name === 'LOG') await truncate(join(this.folder, name));
      else if (name.startsWith('LOG.old')) await rm(join(this.folder, name));
    }
  }
}

function refuseUnreadable(error: Error): never {
  throw new Refusal('unavailable', `The data folder cannot be read: ${error.message}`);
}
