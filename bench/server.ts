/** The built command line, in processes of its own. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client } from '../dist/cli/client.js';
import type { TopDocument, TopRow } from '../dist/index.js';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

// No variable may send a command to the user's own server or broker.
for (const name of Object.keys(process.env)) if (name.startsWith('COTRAIL_')) delete process.env[name];

/** Its standard output. Any exit code but 0 is a failure. */
export const cli = async (...args: string[]): Promise<string> =>
  (await promisify(execFile)(process.execPath, [MAIN, ...args])).stdout;

/** Runs a Node program that logs where it is listening, and kills it afterwards. */
export async function withListener<Result>(
  args: string[],
  use: (client: Client, url: string) => Promise<Result>,
): Promise<Result> {
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'inherit', 'pipe'] });
  const kill = (): boolean => child.kill('SIGKILL');
  process.once('exit', kill);
  const closed = once(child, 'close');
  try {
    const url = await new Promise<string>((resolve, reject) => {
      createInterface(child.stderr).on('line', (line) => {
        const [, address] = /listening on (http:[^"]+)/.exec(line) ?? [];
        if (address) resolve(address);
        else if (!/"level":(30|"info")/.test(line)) console.error(line);
      });
      closed.then(() => reject(new Error('a server did not start')), reject);
    });
    return await use(new Client(url), url);
  } finally {
    kill();
    process.off('exit', kill);
    await closed;
  }
}

export const serve = (data: string, ...flags: string[]): string[] => [
  MAIN,
  'serve',
  '--data',
  data,
  '--port',
  '0',
  ...flags,
];

export async function listsFrom(client: Client, watched: string[]): Promise<TopRow[][]> {
  const lists: TopRow[][] = [];
  for (const no of watched) lists.push((await client.call<TopDocument>('GET', `/v1/watches/${no}/top`)).top);
  return lists;
}
