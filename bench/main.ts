/** `npm run bench -- --help` says what this does. It fails if any two answers differ, and only reports on speed. */
import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { Argument, InvalidArgumentError, program } from 'commander';
import { writeReport } from './report/write.js';
import { mergeResults, readResults } from './results.js';
import { PARTS, type RunName, runsFor } from './runs.js';
import { describe, sum, whole } from './scenario.js';

const defaults = runsFor({ isQuick: false });
const ALL = Object.keys(defaults) as RunName[];
const parts: Record<string, RunName[]> = {
  ...PARTS,
  ...Object.fromEntries(ALL.map((name) => [name, [name]])),
  report: [],
};
const minutesOf = (names: RunName[]): string => `${Math.ceil(sum(names.map((name) => defaults[name].minutes)))} min`;
const partLine = ([part, names]: [string, RunName[]]): string =>
  `  ${part.padEnd(16)}${minutesOf(names).padStart(6)}  ${names[0] === part ? describe(defaults[names[0]].scenario) : names.join(', ')}`;

function positive(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Write a number above 0.');
}

program
  .name('npm run bench --')
  .description('Measures, merges the figures into bench/results.jsonl, and rewrites the tables of docs/performance.md.')
  .addArgument(new Argument('[parts...]', `all of them by default, in up to ${minutesOf(ALL)}`))
  .option(
    '--budget <seconds>',
    'for ingest in city, uniform, deep, wide and watches; Infinity never cuts it short',
    positive,
  )
  .option('--peer-budget <seconds>', "for each peer's ingest (default: 40, and DuckDB finishes)", positive)
  .option('--window-days <days>', 'the window that is filled before latency is measured (default: 2)', positive)
  .option('--quick', 'tiny sizes, to check the benchmark itself; the results go to .cache/bench')
  .addHelpText('after', `\nParts, and the longest that they take:\n${Object.entries(parts).map(partLine).join('\n')}`)
  .parse();
const flags = program.opts<{ budget?: number; peerBudget?: number; windowDays?: number; quick?: true }>();
for (const part of program.args)
  if (!Object.hasOwn(parts, part)) program.error(`There is no part ${part}. See --help.`);
const wanted = ALL.filter(
  (name) => program.args.length === 0 || program.args.some((part) => parts[part].includes(name)),
);

const root = new URL(flags.quick ? '../.cache/bench/' : '../', import.meta.url);
for (const folder of ['bench', 'docs']) mkdirSync(new URL(folder, root), { recursive: true });
const resultsFile = new URL('bench/results.jsonl', root);

async function measure(name: RunName): Promise<void> {
  const run = runsFor({ ...flags, isQuick: flags.quick ?? false })[name];
  const workload = describe(run.scenario);
  const machine = `${availableParallelism()} cores of ${cpus()[0].model}, ${whole(totalmem() / 2 ** 30)} GB, Node ${process.versions.node}`;
  console.log(`${name}: ${workload}`);
  mergeResults(resultsFile, { [name]: { workload, machine, figures: await run.measure() } });
  console.log(`  done in ${whole(process.uptime())} s`);
}

/** Each run has a process of its own, so that none inherits another's heap, and a failure loses only that run. */
function measureApart(name: RunName): boolean {
  const others = process.argv.slice(2).filter((argument) => !program.args.includes(argument));
  return (
    spawnSync(process.execPath, [...process.execArgv, process.argv[1], name, ...others], { stdio: 'inherit' })
      .status === 0
  );
}

let failed: RunName[] = [];
if (wanted.length === 1) {
  // Servers and the broker are stopped on 'exit', which a signal would skip.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  await measure(wanted[0]);
} else failed = wanted.filter((name) => !measureApart(name));
const table = writeReport(readResults(resultsFile), new URL('docs/', root));
if (wanted.length !== 1) console.log(`\n${table}`);
if (failed.length > 0) program.error(`Failed, so any figures shown for them are older: ${failed.join(', ')}`);
