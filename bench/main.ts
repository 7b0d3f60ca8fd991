/**
 * npm run bench -- [window] [register] [db-ivm] [--objects 8000] [--days 9] [--watches 1000] [--profile city]
 *                  [--peer-objects 2000] [--peer-days 9] [--peer-watches 100] [--memory-mb 2048] [--seed 1]
 *
 * With no part named, all three run. It fails if any two answers differ, and only reports on speed.
 */
import assert from 'node:assert/strict';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import type { Cotrail, TopRow } from '../dist/index.js';
import { objectName } from '../dist/workload/workload.js';
import { type Day, feed, withCotrail } from './cotrail.js';
import { describe, type Scenario, timed, watchedObjects, whole } from './scenario.js';

const REGISTRATIONS = 9;
const WINDOW_DAYS = 7;

const flag = (fallback?: string) => ({ type: 'string', default: fallback }) as const;
const { values: flags, positionals: parts } = parseArgs({
  allowPositionals: true,
  options: {
    profile: flag('city'),
    objects: flag('8000'),
    days: flag('9'),
    watches: flag('1000'),
    'peer-objects': flag('2000'),
    'peer-days': flag(),
    'peer-watches': flag('100'),
    'memory-mb': flag(),
    seed: flag('1'),
  },
});
const wanted = (part: string): boolean => parts.length === 0 || parts.includes(part);
const memoryBytes = flags['memory-mb'] ? Number(flags['memory-mb']) * 2 ** 20 : undefined;
const scenarioOf = (objects?: string, days?: string, watches?: string): Scenario => ({
  profile: flags.profile as Scenario['profile'],
  objects: Number(objects),
  days: Number(days),
  watches: Number(watches),
  seed: Number(flags.seed),
});

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
const median = (numbers: number[]): number => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const rateOf = (days: Day[]): number => sum(days.map((day) => day.records)) / sum(days.map((day) => day.seconds));
const printRow = (...cells: string[]): void => console.log(cells.map((cell) => cell.padStart(13)).join(''));

function assertSameLists(own: (TopRow[] | undefined)[], peer: TopRow[][]): string {
  assert.deepEqual(own, peer);
  const rows = sum(peer.map((list) => list.length));
  assert(rows > 0, 'every list is empty, so the comparison proves nothing');
  return `the ${peer.length} lists agree, with ${whole(rows)} rows`;
}

async function fillWindow(cotrail: Cotrail, scenario: Scenario): Promise<void> {
  console.log(`\nIngest: ${describe(scenario)}`);
  printRow('day', 'records', 'records/s', 'disk MB', 'resident MB');
  const days: Day[] = [];
  for await (const day of feed(cotrail, scenario)) {
    const figures = [days.push(day), day.records, rateOf([day]), day.diskBytes / 1e6, day.residentBytes / 1e6];
    printRow(...figures.map(whole));
  }
  console.log(`${whole(rateOf(days))} records/s in all`);
  const full = days.slice(WINDOW_DAYS - 1);
  const range = (of: (day: Day) => number): string =>
    `${whole(Math.min(...full.map(of)) / 1e6)} to ${whole(Math.max(...full.map(of)) / 1e6)} MB`;
  if (full.length > 1) {
    console.log(
      `With the window full: disk ${range((day) => day.diskBytes)}, memory ${range((day) => day.residentBytes)}`,
    );
  }
  const { result, seconds } = await timed(() => cotrail.validate());
  assert.deepEqual(result, { ok: true, checked: scenario.watches, differences: [] });
  console.log(`validate agrees on ${whole(result.checked)} watches, in ${seconds.toFixed(1)} s`);
}

async function againstDuckDb(cotrail: Cotrail, scenario: Scenario): Promise<void> {
  const watched = new Set(watchedObjects(scenario));
  const others = Array.from({ length: scenario.objects }, (_, object) => object).filter(
    (object) => !watched.has(object),
  );
  const objects = Array.from(
    { length: REGISTRATIONS },
    (_, at) => others[Math.floor((at * others.length) / REGISTRATIONS)],
  );
  const inTurn = async (top: (object: number) => Promise<TopRow[]>): Promise<{ ms: number; lists: TopRow[][] }> => {
    const runs: { result: TopRow[]; seconds: number }[] = [];
    for (const object of objects) runs.push(await timed(() => top(object)));
    return { ms: median(runs.map((run) => run.seconds)) * 1000, lists: runs.map((run) => run.result) };
  };
  const watch = await inTurn(async (object) => (await cotrail.watch(objectName(object))).document.top);
  const scan = await inTurn(async (object) => (await cotrail.scan(objectName(object))).document.top);
  const duckDb = await (await import('./peers/duckdb.js')).loadDuckDb(scenario);
  const peer = await inTurn(duckDb.top).finally(duckDb.close);
  assertSameLists(scan.lists, peer.lists);
  console.log(`\nOne object's top 20, the median of ${REGISTRATIONS}: ${assertSameLists(watch.lists, peer.lists)}`);
  console.log(`DuckDB                 ${peer.ms.toFixed(1)} ms`);
  console.log(`registering a watch    ${watch.ms.toFixed(1)} ms, ${(peer.ms / watch.ms).toFixed(1)} times as fast`);
  console.log(`cotrail's batch scan   ${scan.ms.toFixed(1)} ms, ${(peer.ms / scan.ms).toFixed(1)} times as fast`);
}

async function againstDbIvm(scenario: Scenario): Promise<void> {
  console.log(`\nAgainst @tanstack/db-ivm: ${describe(scenario)}`);
  const own = await withCotrail(memoryBytes, async (cotrail) => {
    const days: Day[] = [];
    for await (const day of feed(cotrail, scenario)) days.push(day);
    return {
      rate: rateOf(days),
      lists: watchedObjects(scenario).map((object) => cotrail.top(objectName(object))?.top),
    };
  });
  console.log(`cotrail, durably     ${whole(own.rate)} records/s`);
  const peer = (await import('./peers/db-ivm.js')).runDbIvm(scenario);
  const rate = peer.records / peer.seconds;
  console.log(`db-ivm, in memory    ${whole(rate)} records/s`);
  console.log(`cotrail is ${(own.rate / rate).toFixed(1)} times as fast; ${assertSameLists(own.lists, peer.lists)}`);
}

console.log(`Node ${process.version} on ${availableParallelism()} cores of ${cpus()[0].model} (${process.arch})`);
if (wanted('window') || wanted('register')) {
  const scenario = scenarioOf(flags.objects, flags.days, flags.watches);
  await withCotrail(memoryBytes, async (cotrail) => {
    await fillWindow(cotrail, scenario);
    if (wanted('register')) await againstDuckDb(cotrail, scenario);
  });
}
if (wanted('db-ivm'))
  await againstDbIvm(scenarioOf(flags['peer-objects'], flags['peer-days'] ?? flags.days, flags['peer-watches']));
