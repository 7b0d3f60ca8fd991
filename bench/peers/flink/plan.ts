/**
 * The same counts in Flink SQL, with the advantages that db-ivm has: integers for ids, the complement rewrite, and
 * "both seen" and the top 20 worked out once, off the clock.
 */
import type { TopRow } from '../../../dist/index.js';
import { ciNumber, objectNumber, placeCount } from '../../../dist/workload/workload.js';
import { FIRST_SECOND, type Scenario, SLICE_SECONDS } from '../../scenario.js';
import { isWatchedSql, listsFromCounts, type PairCounts, type Peer, slicesUntil, WARM_UP_SHARE } from '../peer.js';
import { withFlink } from './cluster.js';

/** The view `counts` has a pair's collisions under twice its number, and its same ends under the next. */
function countsSql(scenario: Scenario, source: string): string[] {
  const places = placeCount(scenario.objects);
  const count = (view: string, kind: number, aggregate: string): string => `
    SELECT id, ${aggregate} AS n FROM (
      SELECT (CAST(a.obj AS BIGINT) * ${scenario.objects} + b.obj) * 2 + ${kind} AS id, a.slice
      FROM ${view} a JOIN ${view} b ON a.slice = b.slice AND a.place = b.place
      WHERE ${isWatchedSql(scenario, 'a.obj')}) GROUP BY id`;
  return [
    `CREATE TEMPORARY VIEW records AS
     SELECT obj, (ct - ${FIRST_SECOND}) / ${SLICE_SECONDS} AS slice, MOD(ct, ${SLICE_SECONDS}) AS sec, place, PROCTIME() AS arrived
     FROM ${source} WHERE start_clock(obj)`,
    `CREATE TEMPORARY VIEW visits AS SELECT obj, slice, place FROM (
       SELECT *, ROW_NUMBER() OVER (PARTITION BY obj, slice, place ORDER BY arrived) AS nth FROM records) WHERE nth = 1`,
    `CREATE TEMPORARY VIEW ends AS
     SELECT obj, slice, MOD(MAX(sec * ${places} + place), ${places}) AS place FROM records GROUP BY obj, slice`,
    `CREATE TEMPORARY VIEW counts AS ${count('visits', 0, 'count_slices(slice)')} UNION ALL ${count('ends', 1, 'COUNT(*)')}`,
  ];
}

export function flinkLists(scenario: Scenario, rows: Map<number, number>): TopRow[][] {
  const counts: PairCounts = { collisions: new Map(), sameEnds: new Map() };
  for (const [id, count] of rows) counts[id % 2 ? 'sameEnds' : 'collisions'].set(Math.floor(id / 2), count);
  return listsFromCounts(scenario, counts);
}

export const flinkIngest: Peer = (scenario, budget) => {
  const job = [...countsSql(scenario, 'piped'), 'SELECT * FROM counts'];
  return withFlink([job, job], async (flink) => {
    const write = (numbers: Uint32Array): Promise<unknown> =>
      new Promise((resolve) => flink.input.write(new Uint8Array(numbers.slice().buffer), resolve));
    const run = async (seconds: number) => {
      let [deadline, prefix] = [Number.POSITIVE_INFINITY, 0];
      const started = flink.started().then(() => {
        deadline = performance.now() + seconds * 1000;
      });
      for (const [triples, records] of slicesUntil(scenario, () => performance.now() > deadline)) {
        await Promise.all([write(triples), started]);
        prefix = records;
      }
      await write(Uint32Array.of(-1));
      return { prefix, ...(await flink.finished()) };
    };
    await run(budget * WARM_UP_SHARE);
    const { prefix, seconds, rows } = await run(budget);
    return { records: prefix, seconds, lists: flinkLists({ ...scenario, prefix }, rows) };
  });
};

/** Reads a topic of JSON records to its end, and publishes the counts as they change. */
export const kafkaJob = (scenario: Scenario, brokers: string, from: string, to: string): string[] => [
  `CREATE TEMPORARY TABLE messages (\`no\` STRING, ct INT, ci STRING) WITH (
     'connector' = 'kafka', 'topic' = '${from}', 'properties.bootstrap.servers' = '${brokers}', 'format' = 'json',
     'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset')`,
  `CREATE TEMPORARY TABLE published (id BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH (
     'connector' = 'upsert-kafka', 'topic' = '${to}', 'properties.bootstrap.servers' = '${brokers}',
     'key.format' = 'json', 'value.format' = 'json', 'value.fields-include' = 'EXCEPT_KEY',
     'properties.linger.ms' = '50', 'properties.batch.size' = '262144')`,
  ...countsSql(
    scenario,
    `(SELECT CAST(CAST(\`no\` AS BIGINT) - ${objectNumber(0)} AS INT) AS obj, ct, CAST(ci AS INT) - ${ciNumber(0)} AS place FROM messages)`,
  ),
  'INSERT INTO published SELECT * FROM counts',
];
