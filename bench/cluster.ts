/**
 * npm run bench:cluster -- [--objects 4000] [--days 3] [--watches 100]
 *
 * Gives one feed to a server alone, and to clusters of 1, 2 and 4 instances with 4 shards, and prints each instance's
 * CPU time and disk. It fails unless all publish the same lists. docs/cluster.md has the method.
 */
import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual, parseArgs } from 'node:util';
import type { Client } from '../dist/cli/client.js';
import { locationsTable } from '../dist/cli/locations-table.js';
import type { Status } from '../dist/http/status.js';
import type { TopDocument, TopRow } from '../dist/index.js';
import { LATEST } from '../dist/kafka/client.js';
import { fetch, produce } from '../dist/kafka/exchanges.js';
import { produceBatches } from '../dist/kafka/feed.js';
import { At, committedBatches } from '../dist/kafka/record-batch.js';
import { workloadBatches } from '../dist/workload/batches.js';
import { type Broker, latestOf, withBroker } from './broker.js';
import { assertSameLists, describe, type Scenario, sum, watchedNames, whole } from './scenario.js';
import { serve, withListener } from './server.js';

const SHARDS = 4;
const FEED = 'feed';
const POLL_MS = 500;
/** Longer than a purge takes to begin, and the status to tell of it. */
const SETTLE_MS = 4000;

interface Run {
  seconds: number;
  cpuSeconds: number[];
  diskBytes: number[];
  lists: TopRow[][];
}

const flag = (fallback: string) => ({ type: 'string', default: fallback }) as const;
const { values: flags } = parseArgs({ options: { objects: flag('4000'), days: flag('3'), watches: flag('100') } });
const [objects, days, watches] = [flags.objects, flags.days, flags.watches].map(Number);
const scenario: Scenario = { profile: 'city', objects, days, watches, seed: 1 };
const watched = watchedNames(scenario);

const statusOf = (client: Client): Promise<Status> => client.call('GET', '/v1/status');

async function until(isDone: () => Promise<boolean>): Promise<void> {
  while (!(await isDone())) await sleep(POLL_MS);
}

/** Of all the process's threads. */
async function cpuSecondsOf(client: Client): Promise<number> {
  let page = '';
  for await (const piece of await client.open('GET', '/metrics')) page += piece;
  return Number(/^process_cpu_seconds_total (.+)$/m.exec(page)?.[1]);
}

/** An erasure sets off a checkpoint and a compaction. Without them, the size depends on when the last ones were. */
async function settledDiskBytes(clients: Client[]): Promise<number[]> {
  await clients[0].open('DELETE', '/v1/objects/nobody').then((response) => response.resume());
  for (let before: number[] = []; ;) {
    await sleep(SETTLE_MS);
    const now = (await Promise.all(clients.map(statusOf))).map(({ diskBytes }) => diskBytes);
    if (isDeepStrictEqual(now, before)) return now;
    before = now;
  }
}

/** As stored batches, so that it takes seconds and each run meets the same backlog. */
async function copyFeed({ client }: Broker, name: string): Promise<void> {
  const topic = await client.ensureTopic(FEED);
  const copy = async (end: number, partition: number): Promise<void> => {
    const link = await client.link(topic.leaders[partition]);
    for (let fetchOffset = 0; fetchOffset < end;) {
      const request = { topic: FEED, partitions: [{ partition, fetchOffset }], partitionBytes: 2 ** 22, waitMs: 0 };
      const { batches, next } = committedBatches((await link.send(fetch(request))).partitions[0], fetchOffset);
      for (const { bytes } of batches) await link.send(produce(name, partition, bytes.fill(0, 0, At.length)));
      fetchOffset = next;
    }
  };
  await Promise.all((await client.offsets(topic, LATEST)).map(copy));
}

async function withServers(count: number, flags: string[], use: (clients: Client[]) => Promise<Run>): Promise<Run> {
  if (count === 0) return use([]);
  const data = await mkdtemp(join(tmpdir(), 'cotrail-bench-'));
  return withListener(serve(data, ...flags), (client) =>
    withServers(count - 1, flags, (others) => use([client, ...others])),
  ).finally(() => rm(data, { recursive: true }));
}

/** `instances` is null for a server alone. They have 2 GB between them, so a shard's cache is always the same. */
function measure(broker: Broker, instances: number | null, messages: number): Promise<Run> {
  const prefix = `run-${instances}`;
  const topic = `${prefix}.locations`;
  const flags = ['--brokers', broker.brokers, '--prefix', prefix, '--topic', topic];
  if (instances) flags.push('--cluster', '--shards', `${SHARDS}`, '--memory', `${2048 / instances}MB`);
  return withServers(instances ?? 1, flags, async (clients) => {
    const [first] = clients;
    await until(async () => {
      const { ready, cluster } = (await statusOf(first)).kafka ?? {};
      const isWhole = cluster?.instances.length === instances && cluster?.shards.every(({ lag }) => lag === 0);
      return !!ready && (!instances || !!isWhole);
    });
    await first.call('POST', '/v1/tables/watches/rows', { json: watched.map((no) => ({ no })) });
    const [start, before] = [performance.now(), await Promise.all(clients.map(cpuSecondsOf))];
    await copyFeed(broker, topic);
    await until(async () => {
      const [{ accepted, expired, waiting }] = (await statusOf(first)).tables;
      if (accepted + expired + waiting < messages) return false;
      return !(await first.call<TopDocument>('GET', `/v1/watches/${watched[0]}/top`)).catchingUp;
    });
    const [seconds, after] = [(performance.now() - start) / 1000, await Promise.all(clients.map(cpuSecondsOf))];
    const diskBytes = await settledDiskBytes(clients);
    const published = await latestOf(broker, `${prefix}.top`);
    return {
      seconds,
      cpuSeconds: after.map((cpu, at) => cpu - before[at]),
      diskBytes,
      lists: watched.map((no) => JSON.parse(String(published.get(no))).top),
    };
  });
}

function rowOf(name: string, run: Run, one: Run): string {
  const share = (own: number[], whole: number[]): string => `${Math.round((100 * Math.max(...own)) / sum(whole))}%`;
  const cells = [
    name,
    run.cpuSeconds.map((seconds) => seconds.toFixed(1)).join(', '),
    share(run.cpuSeconds, one.cpuSeconds),
    run.diskBytes.map((bytes) => whole(bytes / 2 ** 20)).join(', '),
    share(run.diskBytes, one.diskBytes),
    run.seconds.toFixed(1),
  ];
  return `| ${cells.join(' | ')} |`;
}

await withBroker(SHARDS, async (broker) => {
  const feed = { brokers: broker.brokers, topic: FEED };
  const messages = await produceBatches(await locationsTable(), workloadBatches(scenario), feed);
  console.log(`${cpus()[0].model}, ${availableParallelism()} cores, Node ${process.version}`);
  console.log(`${describe(scenario)}: ${whole(messages)} JSON messages`);
  const alone = await measure(broker, null, messages);
  const clusters: Run[] = [];
  for (const instances of [1, 2, 4]) {
    const run = await measure(broker, instances, messages);
    assertSameLists(run.lists, alone.lists, `a cluster of ${instances} and a server alone`);
    clusters.push(run);
  }
  console.log('\n| Instances | CPU of each, s | Largest share | Disk of each, MB | Largest share | Wall time, s |');
  console.log('| --- | --- | --- | --- | --- | --- |');
  for (const run of clusters) console.log(rowOf(`${run.cpuSeconds.length}`, run, clusters[0]));
  console.log(rowOf('A server without `--cluster`', alone, clusters[0]));
});
