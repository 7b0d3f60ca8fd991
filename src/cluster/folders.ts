/** An instance's data folder holds a data folder for each of its shards. */
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../rows/refusal.js';
import { contentsOf, makePrivate, STAMP } from '../store/folder.js';
import { RocksStore } from '../store/rocks-store.js';
import type { Holding } from './placement.js';

const SHARD_FOLDER = /^shard-(\d+)$/;
const LOCK = 'lock';

export const shardFolder = (data: string, shard: number): string => join(data, `shard-${shard}`);

/** An empty store, to be held for its lock: two instances in one folder would remove each other's shards. */
export async function lockFolder(data: string): Promise<RocksStore> {
  if ((await contentsOf(data)).some((name) => name !== LOCK && !SHARD_FOLDER.test(name))) {
    throw new Refusal(
      'conflict',
      `${data} is not empty and is not a cluster instance's folder: choose a new or empty one`,
    );
  }
  await makePrivate(data);
  return RocksStore.open(join(data, LOCK));
}

/** A shard's folder gets no new entry after its first two, so its own time is that of its making. */
export async function holdingsIn(data: string): Promise<Holding[]> {
  const holdings: Holding[] = [];
  for (const name of await contentsOf(data)) {
    const shard = SHARD_FOLDER.exec(name)?.[1];
    if (shard) holdings.push([Number(shard), (await stat(join(data, name))).mtimeMs]);
  }
  return holdings;
}

/** The stamp goes first, so that what a crash leaves of the folder cannot be opened. */
export async function discard(folder: string): Promise<void> {
  await rm(join(folder, STAMP), { force: true });
  await rm(folder, { recursive: true, force: true });
}
