import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { syncFolder } from '../../store/folder.js';
import { WrongCall } from '../exit.js';
import { addExamples, addUrlFlag } from '../flags.js';

export function register(program: Command): void {
  const command = program
    .command('backup')
    .description('save a consistent copy of a running server, offsets included')
    .argument('<file>', 'the file to write');
  addUrlFlag(command).action(backup);
  addExamples(command, 'cotrail backup --url http://127.0.0.1:8080 monday.backup');
}

/** The file gets its name only once it is whole and on disk, so a failure leaves an older backup as it was. */
async function backup(file: string, { url }: { url: string }): Promise<void> {
  const existing = await stat(file).catch(() => null);
  if (existing && !existing.isFile()) throw new WrongCall(`${file} is not a plain file. Name a file to write.`);
  const { Client } = await import('../client.js');
  const response = await new Client(url).open('GET', '/v1/backup');
  const partial = `${file}.${process.pid}.partial`;
  const output = createWriteStream(partial, { flags: 'wx', mode: 0o600, flush: true });
  try {
    await pipeline(response, output);
    await rename(partial, file);
    await syncFolder(dirname(file));
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
  console.error(`Wrote ${file} (${output.bytesWritten.toLocaleString('en')} bytes).`);
}
