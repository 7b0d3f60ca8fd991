/** The names that a server uses on Kafka, and the topics that it makes at its start. */
import { LOCATIONS } from '../collisions/schema.js';
import { Refusal } from '../rows/refusal.js';
import type { BridgeOptions } from './api.js';
import { KafkaClient } from './client.js';
import { choice, type KafkaConfig } from './config.js';
import { DEAD_LETTER_SETTINGS } from './dead-letters.js';
import { isOutage, type KafkaError } from './kafkajs.js';
import { OUTLET_SETTINGS } from './outlet.js';

export type Settings = ReturnType<typeof withDefaults>;

export interface WantedTopic {
  name: string;
  settings?: Record<string, string>;
  partitions?: number;
}

export function withDefaults(options: BridgeOptions) {
  const prefix = options.prefix ?? 'cotrail';
  const topics = {
    topic: options.topic ?? LOCATIONS,
    topTopic: options.topTopic ?? `${prefix}.top`,
    deadLetterTopic: options.deadLetterTopic ?? `${prefix}.dead-letters`,
  };
  if (new Set(Object.values(topics)).size < 3) {
    throw new Refusal('invalid', '--topic, --top-topic and --dead-letter-topic must differ');
  }
  return {
    ...options,
    ...topics,
    prefix,
    format: options.format ?? 'json',
    topFormat: choice('--top-format', options.topFormat ?? 'json', ['json', 'avro']),
    group: options.group ?? prefix,
  };
}

/** Makes the three topics of `settings`, and `more`. An outage is left to the tasks, which each make their own. */
export async function createTopics(config: KafkaConfig, settings: Settings, more: WantedTopic[]): Promise<void> {
  const wanted: WantedTopic[] = [
    { name: settings.topic },
    { name: settings.deadLetterTopic, settings: DEAD_LETTER_SETTINGS },
    { name: settings.topTopic, settings: OUTLET_SETTINGS },
    ...more,
  ];
  const client = new KafkaClient(config);
  const failures: string[] = [];
  try {
    await client.anyLink();
    for (const { name, settings, partitions } of wanted) {
      await client.ensureTopic(name, settings, partitions).catch((error: KafkaError) => {
        if (!isOutage(error)) failures.push(`${name} (${error.message})`);
      });
    }
  } catch (error) {
    if (!isOutage(error)) throw new Refusal('invalid', `cannot connect to Kafka: ${(error as Error).message}`);
  } finally {
    client.close();
  }
  if (failures.length > 0) throw new Refusal('invalid', `cannot find or create these topics: ${failures.join(', ')}`);
}
