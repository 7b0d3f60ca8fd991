import { EARLIEST, type KafkaClient, LATEST } from './client.js';
import type { Topic } from './exchanges.js';
import { TopicReader } from './topic-reader.js';

export const ORIGIN_HEADER = 'cotrail-origin';
export const VERSION_HEADER = 'cotrail-version';

export interface Published {
  partition: number;
  /** Its bytes as Latin-1: a copy, so that no fetch is kept alive. */
  value: string;
  version: number;
}

/** The last message of each key that `origin` has on the topic, but for those that were tombstoned. */
export async function readBack(client: KafkaClient, topic: Topic, origin: string): Promise<Map<string, Published>> {
  const [from, ends] = [await client.offsets(topic, EARLIEST), await client.offsets(topic, LATEST)];
  const reader = new TopicReader(client, topic, { from, ends, finite: true });
  const found = new Map<string, Published>();
  try {
    while (!reader.caughtUp) {
      const message = reader.next();
      if (!message) {
        if (!reader.caughtUp) await reader.wait();
        continue;
      }
      const [key, value, headers] = [String(message.key()), message.value(), new Map(message.headers())];
      if (!value || String(headers.get(ORIGIN_HEADER)) !== origin) found.delete(key);
      else {
        const version = Number(String(headers.get(VERSION_HEADER) ?? 0));
        found.set(key, { partition: message.partition, value: value.toString('latin1'), version });
      }
    }
  } finally {
    reader.close();
  }
  return found;
}
