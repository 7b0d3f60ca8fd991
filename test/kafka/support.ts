import { execFile, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import kafkajs, { type Admin, type Message, type Producer } from 'kafkajs';
import { onTestFinished, type TestContext, vi } from 'vitest';
import { EARLIEST, KafkaClient, LATEST } from '../../src/kafka/client.js';
import { loadConfig } from '../../src/kafka/config.js';
import { TopicReader } from '../../src/kafka/topic-reader.js';
import { canRunKafka, installKafka, TOOLS } from '../broker/install.js';
import { LocalBroker } from '../broker/local-broker.js';

/** In CI, whatever would be skipped fails. */
export function needs(context: TestContext, isThere: boolean, what: string) {
  if (!isThere && process.env.CI) throw new Error(`this test needs ${what}`);
  context.skip(!isThere, `needs ${what}`);
}

export const hasKcat = !spawnSync('kcat', ['-V']).error;
export const hasJava = canRunKafka();

export const unique = (name: string) => `${name}-${randomUUID().slice(0, 8)}`;
export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 30_000, interval: 25 });

/** Runs a program to its end, with `input` on its standard input. */
export async function run(program: string, args: string[], input: string | Buffer = '') {
  const running = promisify(execFile)(program, args, { maxBuffer: 2 ** 28 });
  running.child.stdin?.end(input);
  return (await running).stdout;
}

export function javaTool(name: string, args: string[], input?: string) {
  installKafka();
  return run(join(TOOLS, name), args, input);
}

export interface Read {
  partition: number;
  offset: number;
  key: string | null;
  value: Buffer | null;
  headers: Record<string, string>;
}

/** The other parties on a cluster. They use kafkajs's public client, which shares no record code with the product. */
export class Cluster {
  brokers = '';
  kafka!: kafkajs.Kafka;
  admin!: Admin;
  producer!: Producer;
  local?: LocalBroker;

  /** With no address, that of KAFKA_BROKERS, or else of a broker of its own. */
  async open(brokers = process.env.KAFKA_BROKERS) {
    if (!brokers) this.local = await LocalBroker.create();
    this.brokers = brokers || (this.local as LocalBroker).address;
    const retry = { retries: 15, initialRetryTime: 50, maxRetryTime: 1000 };
    this.kafka = new kafkajs.Kafka({ brokers: this.brokers.split(','), logLevel: 0, connectionTimeout: 10_000, retry });
    this.admin = this.kafka.admin();
    this.producer = this.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    await Promise.all([this.admin.connect(), this.producer.connect()]);
    return this;
  }

  async close() {
    await Promise.all([this.admin?.disconnect(), this.producer?.disconnect()]);
    this.local?.destroy();
  }

  /** The product's client, closed when the test ends. */
  client() {
    const client = new KafkaClient(loadConfig({ brokers: this.brokers }));
    onTestFinished(() => client.close());
    return client;
  }

  async topic(numPartitions = 1, settings: Record<string, string> = {}, topic = unique('topic')) {
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }));
    await this.admin.createTopics({ topics: [{ topic, numPartitions, configEntries }], waitForLeaders: false });
    await this.served(topic, numPartitions);
    return topic;
  }

  async served(name: string, partitions: number) {
    const client = this.client();
    await eventually(async () => {
      const topic = await client.topic(name);
      if (topic?.leaders.length !== partitions) throw new Error(`${name} is not served yet`);
      await client.offsets(topic, LATEST);
    });
  }

  /** Objects go as JSON. */
  async send(topic: string, values: (string | Buffer | object)[], more: Partial<Message> = {}) {
    const toValue = (value: unknown) =>
      typeof value === 'string' || value instanceof Buffer ? value : JSON.stringify(value);
    const messages = values.map((value) => ({ ...more, value: toValue(value) }));
    // kafkajs sends a call's messages as one batch, and takes quadratic time over it.
    const step = Math.min(2000, Math.ceil(500_000 / messages[0].value.length));
    for (let from = 0; from < messages.length; from += step) {
      await this.producer.send({ topic, messages: messages.slice(from, from + step) });
    }
  }

  async visit(name: string, use: (message: Read) => void, from?: number[]) {
    const client = new KafkaClient(loadConfig({ brokers: this.brokers }));
    try {
      const topic = await client.topic(name);
      if (!topic) throw new Error(`there is no topic ${name}`);
      const [starts, ends] = [await client.offsets(topic, EARLIEST), await client.offsets(topic, LATEST)];
      const reader = new TopicReader(client, topic, { from: from ?? starts, ends, finite: true });
      while (!reader.caughtUp) {
        const message = reader.next();
        if (message) {
          const { partition, offset } = message;
          const headers = Object.fromEntries(message.headers().map(([name, value]) => [name, String(value)]));
          use({ partition, offset, key: message.key()?.toString() ?? null, value: message.value(), headers });
        } else if (!reader.caughtUp) await reader.wait();
      }
      reader.close();
    } finally {
      client.close();
    }
  }

  async read(topic: string, from?: number[]) {
    const messages: Read[] = [];
    await this.visit(topic, (message) => messages.push(message), from);
    return messages;
  }

  async values(topic: string, from?: number[]) {
    return (await this.read(topic, from)).map(({ value }) => String(value));
  }

  /** What compaction would leave of a topic of JSON. */
  async compacted(topic: string) {
    const state: Record<string, Record<string, unknown>> = {};
    await this.visit(topic, ({ key, value }) => {
      if (value) state[String(key)] = JSON.parse(String(value));
      else delete state[String(key)];
    });
    return state;
  }

  async newProducer(transactionalId?: string) {
    const producer = this.kafka.producer({
      transactionalId,
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    });
    await producer.connect();
    onTestFinished(() => producer.disconnect());
    return producer;
  }
}
