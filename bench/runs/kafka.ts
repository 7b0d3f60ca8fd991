/** One topic of single records, read in turn by cotrail, by Flink, and by a bare kafkajs loop that only decodes. */
import { randomUUID } from 'node:crypto';
import avsc from 'avsc';
import kafkajs from 'kafkajs';
import { locationsTable } from '../../dist/cli/locations-table.js';
import type { TopRow } from '../../dist/index.js';
import { avroSchema } from '../../dist/kafka/avro-schemas.js';
import { produceBatches } from '../../dist/kafka/feed.js';
import { workloadBatches } from '../../dist/workload/batches.js';
import { type Broker, bridgeToEnd, latestOf, withBroker } from '../broker.js';
import { warmUp, withCotrail } from '../cotrail.js';
import { withFlink } from '../peers/flink/cluster.js';
import { flinkLists, kafkaJob } from '../peers/flink/plan.js';
import { WARM_UP_SHARE } from '../peers/peer.js';
import { assertSameLists, type Scenario, watchedNames, whole } from '../scenario.js';

const PARTITIONS = 4;

/** Messages a second. */
export interface KafkaRates {
  messages: number;
  flink: number;
  json: { own: number; bare: number };
  avro: { own: number; bare: number };
}

interface Outcome {
  seconds: number;
  lists: TopRow[][];
}

/** From joining the group to the last message decoded. */
async function bareSeconds({ brokers }: Broker, format: string, messages: number): Promise<number> {
  const type = avsc.Type.forSchema(avroSchema('location') as avsc.Schema);
  const decode =
    format === 'avro' ? (bytes: Buffer) => type.fromBuffer(bytes) : (bytes: Buffer) => JSON.parse(bytes.toString());
  const kafka = new kafkajs.Kafka({ brokers: [brokers], logLevel: kafkajs.logLevel.NOTHING });
  const consumer = kafka.consumer({ groupId: randomUUID(), maxWaitTimeInMs: 100 });
  let [start, decoded] = [0, 0];
  consumer.on(consumer.events.GROUP_JOIN, () => {
    start ||= performance.now();
  });
  await consumer.connect();
  await consumer.subscribe({ topic: format, fromBeginning: true });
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

const onCotrail = (broker: Broker, scenario: Scenario, format: string, messages: number): Promise<Outcome> =>
  withCotrail(undefined, async (cotrail) => {
    await warmUp(cotrail, scenario, messages * WARM_UP_SHARE);
    const { seconds, topTopic } = await bridgeToEnd(cotrail, broker, { topic: format, format });
    const published = await latestOf(broker, topTopic);
    return { seconds, lists: watchedNames(scenario).map((no) => JSON.parse(String(published.get(no))).top) };
  });

async function onFlink(broker: Broker, scenario: Scenario): Promise<Outcome> {
  const topics = ['warm-up', 'json'];
  for (const topic of topics) await broker.client.ensureTopic(`${topic}.counts`);
  const jobs = topics.map((topic) => kafkaJob(scenario, broker.brokers, topic, `${topic}.counts`));
  const { seconds } = await withFlink(jobs, async (flink) => {
    await flink.started().then(flink.finished);
    return flink.started().then(flink.finished);
  });
  const published = [...(await latestOf(broker, 'json.counts'))];
  const counts = new Map(published.map(([key, value]) => [JSON.parse(key).id, JSON.parse(String(value)).n]));
  return { seconds, lists: flinkLists(scenario, counts) };
}

export const kafkaToKafka = (scenario: Scenario): Promise<KafkaRates> =>
  withBroker(PARTITIONS, async (broker) => {
    const table = await locationsTable();
    const fill = (topic: string, format: string, days = scenario.days): Promise<number> =>
      produceBatches(table, workloadBatches({ ...scenario, days }), { brokers: broker.brokers, topic, format });
    await fill('warm-up', 'json', scenario.days * WARM_UP_SHARE);
    await fill('avro', 'avro');
    const messages = await fill('json', 'json');
    const rate = (name: string, seconds: number): number => {
      console.log(`  ${name}: ${whole(messages)} messages, ${whole(messages / seconds)}/s`);
      return messages / seconds;
    };
    const flink = await onFlink(broker, scenario);
    const ratesOf = async (format: string): Promise<KafkaRates['json']> => {
      const own = await onCotrail(broker, scenario, format, messages);
      assertSameLists(own.lists, flink.lists, 'Flink');
      const bare = await bareSeconds(broker, format, messages);
      return { own: rate(`cotrail, ${format}`, own.seconds), bare: rate(`bare kafkajs, ${format}`, bare) };
    };
    return {
      messages,
      flink: rate('Flink, json', flink.seconds),
      json: await ratesOf('json'),
      avro: await ratesOf('avro'),
    };
  });
