/**
 * npm run bench:kafka -- [json] [avro] [--objects 2000] [--days 3] [--watches 100] [--partitions 4] [--runs 3]
 *
 * Fills a topic with `city`, one record to a message, and reads it in turns with a bare kafkajs loop that only
 * decodes, and with cotrail. It uses KAFKA_BROKERS, or else starts a broker. It fails if a published list is wrong.
 */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import avsc from 'avsc';
import kafkajs from 'kafkajs';
import { locationsTable } from '../dist/cli/locations-table.js';
import { avroSchema } from '../dist/kafka/avro-schemas.js';
import { startBridge } from '../dist/kafka/bridge.js';
import { KafkaClient } from '../dist/kafka/client.js';
import { loadConfig } from '../dist/kafka/config.js';
import { produceBatches } from '../dist/kafka/feed.js';
import { readBack } from '../dist/kafka/read-back.js';
import type { Service } from '../dist/service/api.js';
import { openService } from '../dist/service/open.js';
import { workloadBatches } from '../dist/workload/batches.js';
import { objectName } from '../dist/workload/workload.js';
import { LocalBroker } from '../test/broker/local-broker.js';
import { describe, type Scenario, watchedObjects, whole } from './scenario.js';

const flag = (fallback: string) => ({ type: 'string', default: fallback }) as const;
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { objects: flag('2000'), days: flag('3'), watches: flag('100'), partitions: flag('4'), runs: flag('3') },
});
const [objects, days, watches] = [flags.objects, flags.days, flags.watches].map(Number);
const scenario: Scenario = { profile: 'city', objects, days, watches, seed: 1 };
const watched = watchedObjects(scenario).map(objectName);

const local = process.env.KAFKA_BROKERS ? undefined : await LocalBroker.create();
const brokers = local?.address ?? (process.env.KAFKA_BROKERS as string);
const kafka = new kafkajs.Kafka({ brokers: brokers.split(','), logLevel: kafkajs.logLevel.NOTHING });
const admin = kafka.admin();
const topics: string[] = [];

async function withService<Result>(use: (service: Service) => Promise<Result>): Promise<Result> {
  const data = await mkdtemp(join(tmpdir(), 'cotrail-bench-'));
  const service = await openService({ data });
  try {
    return await use(service);
  } finally {
    await service.close();
    await rm(data, { recursive: true });
  }
}

/** From joining the group to the last message decoded. */
async function bareSeconds(topic: string, format: string, messages: number): Promise<number> {
  const type = avsc.Type.forSchema(avroSchema('location') as avsc.Schema);
  const decode =
    format === 'avro' ? (bytes: Buffer) => type.fromBuffer(bytes) : (bytes: Buffer) => JSON.parse(bytes.toString());
  const consumer = kafka.consumer({ groupId: randomUUID(), maxWaitTimeInMs: 100 });
  let [start, decoded] = [0, 0];
  consumer.on(consumer.events.GROUP_JOIN, () => {
    start ||= performance.now();
  });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  const end = await new Promise<number>((resolve, reject) => {
    const eachBatch: kafkajs.EachBatchHandler = async ({ batch }) => {
      for (const { value } of batch.messages) if (decode(value as Buffer).no) decoded++;
      if (decoded === messages) resolve(performance.now());
    };
    consumer.run({ eachBatch }).catch(reject);
  });
  await consumer.disconnect();
  return (end - start) / 1000;
}

/** From connecting until every record is durable and the final lists are on the topic. */
async function cotrailSeconds(service: Service, topic: string, format: string): Promise<number> {
  for (const no of watched) await service.watch(no);
  const prefix = `bench-${randomUUID()}`;
  topics.push(`${prefix}.top`, `${prefix}.dead-letters`);
  const client = new KafkaClient(loadConfig({ brokers }));
  const topTopic = await client.ensureTopic(`${prefix}.top`, { 'cleanup.policy': 'compact' });
  await client.ensureTopic(`${prefix}.dead-letters`);

  const start = performance.now();
  const log = { info: () => {}, warn: console.error, error: console.error };
  const bridge = await startBridge(service, { brokers, topic, format, prefix, log });
  const isDone = (): boolean => {
    const { ready, sources, outlets } = bridge.status();
    return ready && sources[0].lag === 0 && outlets[0].owed === 0 && !service.top(watched[0])?.catchingUp;
  };
  while (!isDone()) await sleep(5);
  const seconds = (performance.now() - start) / 1000;

  assert.equal(bridge.status().sources[0].deadLetters, 0);
  await bridge.close();
  const published = await readBack(client, topTopic, 'top');
  client.close();
  for (const no of watched) assert.deepEqual(JSON.parse(published.get(no)?.value ?? '{}').top, service.top(no)?.top);
  assert.deepEqual((await service.validate()).differences, []);
  return seconds;
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

console.log(`${cpus()[0].model}, ${availableParallelism()} cores, Node ${process.version}`);
console.log(`${describe(scenario)}, ${flags.partitions} partitions; the median of ${flags.runs} runs`);
await admin.connect();
try {
  const table = await locationsTable();
  for (const format of positionals.length > 0 ? positionals : ['json', 'avro']) {
    const topic = `bench-${randomUUID()}`;
    topics.push(topic);
    await admin.createTopics({ topics: [{ topic, numPartitions: Number(flags.partitions) }], waitForLeaders: false });
    await sleep(1000);
    const messages = await produceBatches(table, workloadBatches(scenario), { brokers, topic, format });
    const rates = { bare: [] as number[], cotrail: [] as number[] };
    for (let run = 0; run < Number(flags.runs); run++) {
      rates.bare.push(messages / (await bareSeconds(topic, format, messages)));
      rates.cotrail.push(messages / (await withService((service) => cotrailSeconds(service, topic, format))));
    }
    const [bare, cotrail] = [median(rates.bare), median(rates.cotrail)];
    console.log(`${format}, ${whole(messages)} messages`);
    console.log(`  kafkajs, decoding only        ${whole(bare)} messages/s`);
    console.log(
      `  cotrail, durable, publishing  ${whole(cotrail)} messages/s, ${(cotrail / bare).toFixed(2)} times as fast`,
    );
  }
} finally {
  await admin.deleteTopics({ topics });
  await admin.disconnect();
  local?.destroy();
}
