/** A local Apache Kafka, and cotrail's bridge to it. */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cotrail } from '../dist/index.js';
import type { BridgeOptions } from '../dist/kafka/api.js';
import { startBridge } from '../dist/kafka/bridge.js';
import { EARLIEST, KafkaClient, LATEST } from '../dist/kafka/client.js';
import { loadConfig } from '../dist/kafka/config.js';
import type { MessageCursor } from '../dist/kafka/message-cursor.js';
import { TopicReader } from '../dist/kafka/topic-reader.js';
import { LocalBroker } from '../test/broker/local-broker.js';

export interface Broker {
  brokers: string;
  client: KafkaClient;
}

/** New topics have `partitions` partitions. */
export async function withBroker<Result>(
  partitions: number,
  use: (broker: Broker) => Promise<Result>,
): Promise<Result> {
  const local = await LocalBroker.create({ settings: { 'num.partitions': partitions } });
  const client = new KafkaClient(loadConfig({ brokers: local.address }));
  return use({ brokers: local.address, client }).finally(() => {
    client.close();
    local.destroy();
  });
}

/** Reads a topic from its start, for as long as `isDone` says no, or else to its present end. */
export async function consume(
  { client }: Broker,
  name: string,
  onMessage: (message: MessageCursor) => void,
  isDone?: () => boolean,
): Promise<void> {
  const topic = await client.ensureTopic(name);
  const [from, ends] = [await client.offsets(topic, EARLIEST), await client.offsets(topic, LATEST)];
  // A long poll would hold up all else on a shared connection.
  const own = new KafkaClient(client.config);
  const reader = new TopicReader(own, topic, { from, ends, finite: !isDone });
  for (;;) {
    for (let message = reader.next(); message; message = reader.next()) onMessage(message);
    if (isDone ? isDone() : reader.caughtUp) break;
    await reader.wait();
  }
  reader.close();
  own.close();
}

/** The last value of each key. */
export async function latestOf(broker: Broker, name: string): Promise<Map<string, Buffer>> {
  const latest = new Map<string, Buffer>();
  await consume(broker, name, (message) => {
    const [key, value] = [String(message.key()), message.value()];
    if (value) latest.set(key, value);
    else latest.delete(key);
  });
  return latest;
}

/** From connecting until every record of the topic is durable, and all that follows from them is published. */
export async function bridgeToEnd(
  cotrail: Cotrail,
  { brokers, client }: Broker,
  options: Omit<BridgeOptions, 'brokers' | 'log'>,
): Promise<{ seconds: number; topTopic: string }> {
  const prefix = randomUUID();
  const topTopic = (await client.ensureTopic(`${prefix}.top`, { 'cleanup.policy': 'compact' })).name;
  await client.ensureTopic(`${prefix}.dead-letters`);
  const [{ no }] = cotrail.watches();
  const start = performance.now();
  const log = { info: () => {}, warn: console.error, error: console.error };
  const bridge = await startBridge(cotrail, { ...options, brokers, prefix, log });
  const isDone = (): boolean => {
    const { ready, sources, outlets } = bridge.status();
    return ready && sources[0].lag === 0 && outlets.every(({ owed }) => owed === 0) && !cotrail.top(no)?.catchingUp;
  };
  while (!isDone()) await sleep(5);
  const seconds = (performance.now() - start) / 1000;
  const [{ deadLetters }] = bridge.status().sources;
  await bridge.close();
  assert.equal(deadLetters, 0);
  return { seconds, topTopic };
}
