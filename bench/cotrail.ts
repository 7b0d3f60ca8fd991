/** cotrail on a new data folder, with every write synced and every list kept current. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Cotrail, open } from '../dist/index.js';
import { batchMaker } from '../dist/workload/batches.js';
import { SLICES_A_DAY } from '../dist/workload/profiles.js';
import { objectName, slices } from '../dist/workload/workload.js';
import { type Scenario, watchedObjects } from './scenario.js';

const BATCH_ROWS = 65_536;
const WRITES_IN_FLIGHT = 4;

export interface Day {
  records: number;
  seconds: number;
  diskBytes: number;
  residentBytes: number;
}

export async function withCotrail<Result>(
  memoryBytes: number | undefined,
  use: (cotrail: Cotrail) => Promise<Result>,
): Promise<Result> {
  const data = await mkdtemp(join(tmpdir(), 'cotrail-bench-'));
  try {
    const cotrail = await open(data, { memoryBytes });
    return await use(cotrail).finally(() => cotrail.close());
  } finally {
    await rm(data, { recursive: true });
  }
}

/** Registers the watches, then feeds the records in order of arrival. The time includes making them. */
export async function* feed(cotrail: Cotrail, scenario: Scenario): AsyncIterable<Day> {
  await cotrail.send(
    'watches',
    watchedObjects(scenario).map((object) => ({ no: objectName(object) })),
  );
  const toBatch = batchMaker(scenario.objects);
  const writes: Promise<unknown>[] = [];
  let [slice, records, start] = [0, 0, performance.now()];
  const endDay = async (): Promise<Day> => {
    await Promise.all(writes.splice(0));
    const seconds = (performance.now() - start) / 1000;
    const day = {
      records,
      seconds,
      diskBytes: (await cotrail.status()).diskBytes,
      residentBytes: process.memoryUsage.rss(),
    };
    [records, start] = [0, performance.now()];
    return day;
  };
  for (const triples of slices(scenario)) {
    for (let at = 0; at < triples.length; at += BATCH_ROWS * 3) {
      const batch = toBatch(triples.subarray(at, at + BATCH_ROWS * 3));
      records += batch.count;
      if (writes.length === WRITES_IN_FLIGHT) await writes.shift();
      writes.push(cotrail.write([batch]));
    }
    if (++slice % SLICES_A_DAY === 0) yield await endDay();
  }
  if (records > 0) yield await endDay();
}
