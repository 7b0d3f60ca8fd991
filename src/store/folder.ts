/** The data folder: an empty file whose name states the format, beside RocksDB's own folder. */
import { chmod, mkdir, open, readdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { Refusal } from '../rows/refusal.js';

export const FORMAT = 1;
export const STAMP = `cotrail-format-${FORMAT}`;
export const DATABASE = 'rocksdb';

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/** Null for the error of a file that is not there. */
export function nullIfMissing(error: NodeJS.ErrnoException): null {
  if (error.code === 'ENOENT') return null;
  throw error;
}

/** What a folder holds. The root of a mounted volume counts as empty, and so does a folder that is not there. */
export async function contentsOf(data: string): Promise<string[]> {
  const names = await readdir(data).catch(nullIfMissing).catch(refuseFolder(data));
  return (names ?? []).filter((name) => name !== 'lost+found');
}

/** Makes sure that `data` is a private folder of this format, making it if it is empty and `mustExist` is false. */
export async function claimFolder(data: string, mustExist: boolean): Promise<void> {
  const names = await contentsOf(data);
  const format = names.map((name) => /^cotrail-format-(\d+)$/.exec(name)?.[1]).find(Boolean);
  if (format && Number(format) !== FORMAT) {
    throw new Refusal('conflict', `${data} has format ${format}, and this cotrail reads format ${FORMAT}: upgrade it`);
  }
  if (!format && mustExist) throw new Refusal('not-found', `${data} is not a cotrail data folder`);
  if (!format && names.length > 0) {
    throw new Refusal('conflict', `${data} is not empty and is not a cotrail data folder: choose a new or empty one`);
  }
  await makePrivate(data);
  if (format) return;
  await writeFile(join(data, STAMP), '');
  await mkdir(join(data, DATABASE), { recursive: true });
  await Promise.all([syncFolder(data), syncFolder(dirname(resolve(data)))]);
}

export async function makePrivate(data: string): Promise<void> {
  await mkdir(data, { recursive: true })
    .then(() => chmod(data, 0o700))
    .catch(refuseFolder(data));
}

const refuseFolder = (data: string) => (error: Error) => {
  throw new Refusal('invalid', `${data} cannot be the data folder: ${error.message}`);
};
