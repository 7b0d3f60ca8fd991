/** cotrail inside this process, on a new data folder, with every write synced and every list kept current. */
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Cotrail, open, type TopRow } from '../dist/index.js';
import { batchMaker } from '../dist/workload/batches.js';
import { DEFAULT_START_MS, sliceCount } from '../dist/workload/workload.js';
import { arrivals, rateOf, type Scenario, type Timing, watchedNames, whole } from './scenario.js';

const BATCH_ROWS = 65_536;
const WRITES_IN_FLIGHT = 4;
const MONTH_MS = 30 * 86_400_000;
const STRETCH = { slices: 24, seconds: 10 };

/** A part of the feed, all of it durable. */
export interface Stretch extends Timing {
  /** The slices that have begun since the feed's start. */
  slices: number;
  /** The workload has more records. */
  isCutShort: boolean;
}

export async function withFolder<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), 'cotrail-bench-'));
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  process.once('exit', remove);
  return use(folder).finally(() => {
    process.off('exit', remove);
    remove();
  });
}

export const withCotrail = <Result>(
  memoryBytes: number | undefined,
  use: (cotrail: Cotrail) => Promise<Result>,
): Promise<Result> =>
  withFolder(async (data) => {
    const cotrail = await open(data, { memoryBytes });
    return use(cotrail).finally(() => cotrail.close());
  });

export const watchAll = (cotrail: Cotrail, scenario: Scenario): Promise<unknown> =>
  cotrail.send(
    'watches',
    watchedNames(scenario).map((no) => ({ no })),
  );

export const listsOf = (cotrail: Cotrail, scenario: Scenario): TopRow[][] =>
  watchedNames(scenario).map((no) => cotrail.top(no)?.top ?? assert.fail('a watch has no list'));

/** Registers the watches, then feeds the records in order of arrival. The time includes making them. */
export async function* feed(cotrail: Cotrail, scenario: Scenario): AsyncIterable<Stretch> {
  await watchAll(cotrail, scenario);
  const toBatch = batchMaker(scenario.objects);
  const writes: Promise<unknown>[] = [];
  let [slices, records, start, isCutShort] = [0, 0, performance.now(), true];
  const elapsed = (): number => (performance.now() - start) / 1000;
  async function* endStretch(): AsyncIterable<Stretch> {
    await Promise.all(writes.splice(0));
    if (records > 0) yield { records, slices, seconds: elapsed(), isCutShort };
    [records, start] = [0, performance.now()];
  }
  for (const triples of arrivals(scenario)) {
    slices++;
    for (let at = 0; at < triples.length; at += BATCH_ROWS * 3) {
      const batch = toBatch(triples.subarray(at, at + BATCH_ROWS * 3));
      records += batch.count;
      if (writes.length === WRITES_IN_FLIGHT) await writes.shift();
      writes.push(cotrail.write([batch]));
      isCutShort = slices < sliceCount(scenario.days) || at + BATCH_ROWS * 3 < triples.length;
      if (elapsed() > STRETCH.seconds) yield* endStretch();
    }
    if (slices % STRETCH.slices === 0) yield* endStretch();
  }
  yield* endStretch();
}

/** Feeds until the records or the seconds run out, and tells `onStretch` the totals so far, off the clock. */
export async function feedFor(
  cotrail: Cotrail,
  scenario: Scenario,
  budget = Number.POSITIVE_INFINITY,
  onStretch?: (total: Stretch) => Promise<void>,
): Promise<Stretch> {
  let total: Stretch = { records: 0, seconds: 0, slices: 0, isCutShort: true };
  let printed = total;
  for await (const stretch of feed(cotrail, scenario)) {
    total = { ...stretch, records: total.records + stretch.records, seconds: total.seconds + stretch.seconds };
    await onStretch?.(total);
    const since = { records: total.records - printed.records, seconds: total.seconds - printed.seconds };
    if (since.seconds > STRETCH.seconds) {
      const megabytes = [(await cotrail.status()).diskBytes, process.memoryUsage.rss()].map((n) => whole(n / 1e6));
      console.log(
        `  ${whole(total.seconds)} s, slice ${total.slices}, ${whole(total.records)} records: ${whole(rateOf(since))}/s now, ` +
          `${whole(rateOf(total))}/s in all, disk ${megabytes[0]} MB, resident ${megabytes[1]} MB`,
      );
      printed = total;
    }
    if (total.seconds > budget) break;
  }
  return total;
}

/** Has the engine's code compiled, as each peer's is: it feeds records from a month before, and expires them all. */
export async function warmUp(cotrail: Cotrail, scenario: Scenario, records: number): Promise<void> {
  await feedFor(cotrail, { ...scenario, prefix: Math.ceil(records), startMs: DEFAULT_START_MS - MONTH_MS });
  await cotrail.moveClock('locations', DEFAULT_START_MS);
}
