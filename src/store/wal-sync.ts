/**
 * rocksdb-native cannot ask for a synced write. RocksDB has handed a write to the kernel by the time it
 * returns, though, so syncing its write-ahead files from outside has the same effect.
 */
import { type FileHandle, open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { nullIfMissing, syncFolder } from './folder.js';

export class WalSync {
  /** The file that was current at the last sync. Earlier ones are durable, and so is its directory entry. */
  private held: { number: number; file: FileHandle | null } = { number: 0, file: null };

  constructor(
    private readonly folder: string,
    private readonly currentNumber: () => Promise<number>,
  ) {}

  /** Makes the writes that have resolved durable. Calls must not overlap. */
  async sync(): Promise<void> {
    const [current] = await Promise.all([this.currentNumber(), this.held.file?.datasync()]);
    if (current !== this.held.number) await this.followRollover(current);
  }

  async close(): Promise<void> {
    await this.held.file?.close();
  }

  /** The held file is synced again, because writes may have reached it after its sync began. */
  private async followRollover(current: number): Promise<void> {
    for (const name of await readdir(this.folder)) {
      const number = Number(/^(\d+)\.log$/.exec(name)?.[1]);
      if (!(number >= this.held.number && number <= current)) continue;
      const file = await this.openWal(number);
      await file?.datasync().finally(() => file.close());
    }
    await syncFolder(this.folder);
    const previous = this.held.file;
    this.held = { number: current, file: await this.openWal(current) };
    await previous?.close();
  }

  /** RocksDB deletes a file only once synced tables hold all of it, so one that is gone needs nothing. */
  private openWal(number: number): Promise<FileHandle | null> {
    return open(join(this.folder, `${String(number).padStart(6, '0')}.log`), 'r').catch(nullIfMissing);
  }
}
