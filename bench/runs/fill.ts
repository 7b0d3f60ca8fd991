/** Feeds one workload, asks about some objects, kills the process, and starts a server on what it left. */
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Validation } from '../../dist/index.js';
import { withFolder } from '../cotrail.js';
import { withDuckDbTop } from '../peers/duckdb-top.js';
import {
  assertSameLists,
  quantile,
  rateOf,
  type Scenario,
  type Timing,
  timed,
  watchedNames,
  watchedObjects,
  whole,
} from '../scenario.js';
import { listsFrom, serve, withListener } from '../server.js';
import type { Answer, Fed, Job } from './feeder.js';

const ASKED_OBJECTS = 5;

export interface Fill extends Timing {
  slices: number;
  isCutShort: boolean;
  /** At the end. */
  rows: number;
  diskBytes: number;
  /** The peak. */
  residentBytes: number;
  /** Over the samples since expiry began: the worst, and how far the largest size is above the smallest. */
  withExpiry?: { bytesPerRecord: number; spread: number };
  restartSeconds: number;
  /** Medians. */
  registerSeconds: number;
  scanSeconds?: number;
  duckDbSeconds?: number;
}

/** `scan` times the batch scan and has `validate` check every list. `duckdb` times DuckDB and compares its lists. */
export type Check = 'scan' | 'duckdb';

async function feedAndKill(job: Job): Promise<Fed> {
  const feeder = fork(new URL('feeder.ts', import.meta.url), [JSON.stringify(job)]);
  const exited = once(feeder, 'exit');
  const [fed] = await Promise.race([once(feeder, 'message'), exited.then(() => assert.fail('the feeder died'))]);
  feeder.kill('SIGKILL');
  await exited;
  return fed;
}

function restart(data: string, scenario: Scenario, fed: Fed, validates: boolean): Promise<number> {
  const [start, watched] = [performance.now(), watchedNames(scenario)];
  const flags = scenario.memoryGb ? ['--memory', `${scenario.memoryGb}GB`] : [];
  return withListener(serve(data, ...flags), async (client) => {
    await listsFrom(client, watched.slice(0, 1));
    const seconds = (performance.now() - start) / 1000;
    assertSameLists(await listsFrom(client, watched), fed.lists, `serving ${seconds.toFixed(1)} s after kill -9`);
    if (validates) {
      const check = await timed(() => client.call<Validation>('POST', '/v1/validate', { json: { watches: watched } }));
      assert.deepEqual(check.result, { ok: true, checked: watched.length, differences: [] });
      console.log(`  validate agrees, in ${check.seconds.toFixed(1)} s`);
    }
    return seconds;
  });
}

const lists = (answers: Answer[]): Answer['list'][] => answers.map(({ list }) => list);

function median(what: string, answers: Answer[]): number {
  const seconds = quantile(
    answers.map((answer) => answer.seconds),
    0.5,
  );
  console.log(`  ${what}: ${(seconds * 1000).toFixed(1)} ms, the median of ${answers.length}`);
  return seconds;
}

/** The first watch's list has been kept current all along, so it is compared too. It also warms DuckDB up. */
const againstDuckDb = (scenario: Scenario, objects: number[], fed: Fed): Promise<number> =>
  withDuckDbTop({ ...scenario, prefix: fed.total.records }, fed.total.slices, async (top) => {
    const first = await top(watchedObjects(scenario)[0]);
    const answers: Answer[] = [];
    for (const object of objects)
      answers.push(await timed(() => top(object)).then(({ seconds, result }) => ({ seconds, list: result })));
    assertSameLists([fed.lists[0], ...lists(fed.watches)], [first, ...lists(answers)], 'DuckDB');
    return median('DuckDB', answers);
  });

function diskFigures(samples: Fed['withExpiry']): Fill['withExpiry'] {
  if (samples.length < 2) return undefined;
  const sizes = samples.map(({ diskBytes }) => diskBytes);
  return {
    bytesPerRecord: Math.max(...samples.map(({ diskBytes, rows }) => diskBytes / rows)),
    spread: Math.max(...sizes) / Math.min(...sizes) - 1,
  };
}

export async function fill(scenario: Scenario, budget: number, checks: Check[]): Promise<Fill> {
  const watched = watchedObjects(scenario);
  const objects = Array.from(
    { length: ASKED_OBJECTS },
    (_, at) => watched[Math.floor((at * watched.length) / ASKED_OBJECTS)] + 1,
  );
  const scans = checks.includes('scan');
  const scanned = scans ? objects.slice(0, 3) : [];
  // The job travels as JSON, which has no Infinity.
  const seconds = Math.min(budget, Number.MAX_VALUE);
  const { fed, restartSeconds } = await withFolder(async (data) => {
    const fed = await feedAndKill({ data, scenario, budget: seconds, registered: objects, scanned });
    const { total } = fed;
    console.log(`  ${whole(total.records)} records, ${whole(rateOf(total))}/s${total.isCutShort ? ', cut short' : ''}`);
    return { fed, restartSeconds: await restart(data, scenario, fed, scans) };
  });
  if (scans) assertSameLists(lists(fed.watches.slice(0, scanned.length)), lists(fed.scans), 'the batch scan');
  return {
    ...fed.total,
    ...fed.atEnd,
    withExpiry: diskFigures(fed.withExpiry),
    restartSeconds,
    registerSeconds: median('registering a watch', fed.watches),
    scanSeconds: scans ? median('the batch scan', fed.scans) : undefined,
    duckDbSeconds: checks.includes('duckdb') ? await againstDuckDb(scenario, objects, fed) : undefined,
  };
}
