import type { Command } from 'commander';
import { Refusal } from '../../rows/refusal.js';
import type { TopDocument } from '../../service/api.js';
import { addExamples, addUrlFlag, wholeNumber } from '../flags.js';
import { formatTop, printable, printJson } from '../output.js';

interface WatchFlags {
  url: string;
  maxMismatches?: number;
  label?: string;
  follow?: boolean;
  json?: boolean;
}

export function register(program: Command): void {
  const command = program
    .command('watch')
    .description('register watches on a server and print their top 20')
    .argument('<object...>', 'the objects to watch');
  addUrlFlag(command)
    .option('--max-mismatches <n>', 'drop candidates with more mismatches (default: 20)', wholeNumber())
    .option('--label <text>', 'a note to keep with the watches')
    .option('--follow', 'keep printing each new list')
    .option('--json', 'print top documents, one to a line')
    .action(watch);
  addExamples(command, 'cotrail watch 100000000009', 'cotrail watch 100000000009 100000000042 --follow --json');
}

async function watch(objects: string[], { url, maxMismatches, label, follow, json }: WatchFlags): Promise<void> {
  const { Client, path } = await import('../client.js');
  const client = new Client(url);
  const print = json ? printJson : (document: TopDocument) => console.log(`${formatTop(document)}\n`);

  for (const no of objects) {
    const document = await client.call<TopDocument>('PUT', path`/v1/watches/${no}`, { json: { maxMismatches, label } });
    if (!follow) print(document);
  }
  if (follow) await Promise.all(objects.map(printChanges));

  async function printChanges(no: string): Promise<void> {
    for await (const { name, data } of client.events<TopDocument>(path`/v1/watches/${no}/events`)) {
      if (name === 'removed') return console.error(`${printable(no)} is no longer watched.`);
      print(data);
    }
    throw new Refusal('unavailable', 'the server ended the stream. Run this again once it is back.');
  }
}
