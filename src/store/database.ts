import { readdir, rm, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import RocksDB from 'rocksdb-native';
import { deletion, type KeyRange, SPACES, type Space, type StoreWrite } from './store.js';

const MEMTABLE_BYTES = 32 * 2 ** 20;
const MAX_WAL_BYTES = 48 * 2 ** 20;
/** A compaction keeps its old files until all the new ones are whole, so a small one needs little spare disk. */
const STRIPE_BYTES = 48 * 2 ** 20;

/** One opening of RocksDB, with a column family for each space. Its calls run on a thread pool, in any order. */
export class Database {
  private readonly families: Record<Space, RocksDB>;
  private unflushedBytes = 0;

  private constructor(
    private readonly folder: string,
    db: RocksDB,
    /** Set once it takes no more writes. Only opening it again mends that. */
    public isBroken: boolean,
  ) {
    this.families = { state: db, log: db.columnFamily('log'), runs: db.columnFamily('runs') };
  }

  /** Unless `readOnly`, it takes the folder's lock, and moves what the write-ahead files hold into synced tables. */
  static async open(folder: string, { readOnly = false } = {}): Promise<Database> {
    const db = new RocksDB(folder, {
      readOnly,
      columnFamilies: ['log', 'runs'],
      writeBufferSize: MEMTABLE_BYTES,
      // The engine caches what it reads, asks only for keys that exist, and its values fill a block each.
      blockCache: false,
      tableCacheIndexAndFilterBlocks: false,
      filterPolicy: null,
      tableBlockSize: 4096,
      maxBackgroundJobs: 2,
      // A reader holds no lock, so it opens every file at once, before anyone can delete it.
      maxOpenFiles: readOnly ? -1 : 512,
      // The default would stop at a damaged record and silently drop the acknowledged writes after it.
      walRecoveryMode: RocksDB.constants.walRecoveryMode.TOLERATE_CORRUPTED_TAIL_RECORDS,
    });
    await db.ready();
    return new Database(folder, db, readOnly);
  }

  async write(space: Space, writes: StoreWrite[]): Promise<void> {
    const batch = this.families[space].write({ capacity: writes.length, autoDestroy: true });
    for (const write of writes) {
      if (write.kind === 'put') batch.tryPut(write.key, write.value);
      else batch.tryDeleteRange(write.from, write.until);
      if (write.kind === 'put') this.unflushedBytes += write.value.length;
    }
    await batch.flush().catch((error: Error) => {
      const cause = (error.cause ?? error) as NodeJS.ErrnoException;
      // RocksDB resumes by itself after a full disk, and after nothing else.
      this.isBroken ||= cause.code !== 'ENOSPC';
      throw cause;
    });
  }

  async sync(): Promise<void> {
    await this.families.state.flushWAL().catch((error) => {
      // The kernel may drop the pages of a failed sync and report the next as a success, so they must be written anew.
      this.isBroken = true;
      throw error;
    });
  }

  get(space: Space, keys: Buffer[]): Promise<(Buffer | null)[]> {
    const batch = this.families[space].read({ capacity: keys.length, autoDestroy: true });
    const values = Promise.all(keys.map((key) => batch.get(key)));
    batch.tryFlush();
    return values;
  }

  async page(space: Space, from: Buffer, until: Buffer, limit: number): Promise<{ key: Buffer; value: Buffer }[]> {
    const entries = [];
    for await (const entry of this.families[space].iterator({ gte: from, lt: until, limit })) entries.push(entry);
    return entries;
  }

  /** The compaction rewrites only the files that newer writes and deletes overlap. */
  async purge(space: Space): Promise<void> {
    await this.flush();
    await this.families[space].compact();
    await this.trimInfoLogs();
  }

  /** A family that is seldom written would otherwise keep the write-ahead files until they reach 768 MB. */
  get needsFlush(): boolean {
    return this.unflushedBytes > MAX_WAL_BYTES;
  }

  /** The families share write-ahead files, and one goes only when all have been flushed. */
  async flush(): Promise<void> {
    this.unflushedBytes = 0;
    for (const space of SPACES) await this.families[space].flush();
  }

  /** Gathers ranges, which are in order, that have little stored between them. */
  async stripesOf(space: Space, ranges: KeyRange[]): Promise<KeyRange[][]> {
    const stripes: KeyRange[][] = [];
    for (const range of ranges) {
      const last = stripes.at(-1);
      if (last && (await this.families[space].approximateSize(last[0].from, range.until)) <= STRIPE_BYTES)
        last.push(range);
      else stripes.push([range]);
    }
    return stripes;
  }

  /**
   * Puts the deletes in a file of their own. Beside newer keys, they would have every file between rewritten.
   * No other write may come meanwhile.
   */
  async deleteApart(space: Space, stripe: KeyRange[]): Promise<void> {
    await this.families[space].flush();
    await this.write(space, stripe.map(deletion));
    await this.families[space].flush();
  }

  async compactStripe(space: Space, stripe: KeyRange[]): Promise<void> {
    await this.families[space].compactRange(stripe[0].from, stripe[stripe.length - 1].until);
    await this.trimInfoLogs();
  }

  /** The binding has no option to bound RocksDB's account of its own doings. */
  async trimInfoLogs(): Promise<void> {
    for (const name of await readdir(this.folder)) {
      if (name === 'LOG') await truncate(join(this.folder, name));
      else if (name.startsWith('LOG.old')) await rm(join(this.folder, name));
    }
  }

  /** Waits for the calls that are running. */
  async close(): Promise<void> {
    await this.families.state.close();
  }
}

export const isLockError = ({ message }: Error): boolean => /\block\b/i.test(message);
