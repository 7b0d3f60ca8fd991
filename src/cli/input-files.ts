/** What `replay` and `top` share in reading files. */
import { createReadStream, createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { BatchBuilder } from '../formats/batch-builder.js';
import { FileSet, type FileStep } from '../formats/files/file-set.js';
import type { InputFile } from '../formats/files/source.js';
import { readingOf } from '../formats/reading.js';
import { Refusal } from '../rows/refusal.js';
import type { TableSchema } from '../rows/types.js';
import type { BadRows } from './bad-rows.js';
import { asWrongCall, type FileFlags, timeFlag } from './file-flags.js';
import { withProgress } from './progress.js';

export async function openFiles(table: TableSchema, names: string[], flags: FileFlags, bad: BadRows): Promise<FileSet> {
  const reading = readingOf(table, flags);
  asWrongCall(() => new BatchBuilder(table, reading));
  const until = timeFlag('--until', flags.until, reading);
  const files: InputFile[] = [];
  for (const name of names) files.push(await inputFile(name));
  return new FileSet(table, files, { reading, query: flags.query, until, onBadRow: (row) => bad.addRow(row) });
}

/** The first pass. Input of which nothing can be used is a failure, not an empty answer. */
export async function* survey(label: string, files: FileSet, bad: BadRows): AsyncGenerator<FileStep> {
  yield* withProgress(label, files.survey());
  if (files.goodRows > 0) return;
  if (bad.count > 0)
    throw new Refusal('invalid', 'no row could be read. The causes are above. Fields with other names need --columns.');
  console.error('The input holds no rows.');
}

async function inputFile(name: string): Promise<InputFile> {
  const status = name === '-' ? null : await stat(name);
  if (status?.isFile()) return { name, path: name, size: status.size };
  if (status?.isDirectory())
    throw new Refusal('invalid', `${name} is a folder. Name its files, as in ${join(name, '*.csv')}`);
  // Input is read twice, so a pipe is first copied to a private file.
  const folder = mkdtempSync(join(tmpdir(), 'cotrail-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  for (const signal of ['SIGINT', 'SIGTERM'] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  const path = join(folder, 'input');
  await pipeline(status ? createReadStream(name) : process.stdin, createWriteStream(path));
  return { name: status ? name : 'standard input', path, size: (await stat(path)).size };
}
