/** The flags of the commands that read files. */
import type { Command } from 'commander';
import { Refusal } from '../rows/refusal.js';
import { parseTime, type TimeOptions } from '../rows/time.js';
import { WrongCall } from './exit.js';
import { addReadingFlags, type ReadingFlags } from './flags.js';

export interface FileFlags extends ReadingFlags {
  query?: string;
  until?: string;
  badRows?: string;
}

export const addFileFlags = (command: Command): Command =>
  addReadingFlags(command)
    .option('--query <sql>', 'read each file through a DuckDB query, such as "SELECT imsi AS no, … FROM file"')
    .option('--bad-rows <file>', 'a new file in which to save bad rows (default: in a temporary folder)');

export function asWrongCall<T>(check: () => T, prefix = ''): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof Refusal ? new WrongCall(prefix + error.message) : error;
  }
}

/** A time on the command line is read as those in the files are. */
export const timeFlag = (flag: string, text: string | undefined, options: TimeOptions): number | undefined =>
  text === undefined ? undefined : asWrongCall(() => parseTime(text, options), `${flag}: `);
