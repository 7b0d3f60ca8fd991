/** A topic's history, for `replay`. It joins no group and writes nothing to Kafka. */
import { LOCATIONS } from '../collisions/schema.js';
import type { Batch } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import type { TableSchema } from '../rows/types.js';
import type { TopicOptions } from './api.js';
import { asRefusal, EARLIEST, KafkaClient, LATEST } from './client.js';
import { loadConfig } from './config.js';
import { type BadMessages, MessageDecoder } from './message-decoder.js';
import { TopicReader } from './topic-reader.js';

export interface HistoryOptions extends TopicOptions {
  /** Epoch milliseconds, by the messages' own timestamps. */
  since?: number;
  /** A bad message is skipped whole. */
  onBad(where: string, reason: string): void;
}

export interface HistoryStep {
  batch: Batch;
  /** In offsets. */
  done: number;
  total: number;
}

/** Ends where the topic ended when it began. */
export async function* readHistory(table: TableSchema, options: HistoryOptions): AsyncGenerator<HistoryStep> {
  const config = loadConfig(options);
  const name = options.topic ?? table.options.topic ?? LOCATIONS;
  const decoder = new MessageDecoder(table, options.format ?? table.options.format ?? 'json', options.reading, config);
  const bad: BadMessages = {
    add: ({ partition, offset }, reason) => options.onBad(`partition ${partition}, offset ${offset}`, reason),
  };
  const client = new KafkaClient(config);
  let reader: TopicReader | undefined;
  try {
    const topic = await client.topic(name);
    if (!topic) throw new Refusal('not-found', `there is no topic ${name}`);
    const ends = await client.offsets(topic, LATEST);
    const starts = await client.offsets(topic, options.since ?? EARLIEST);
    const from = starts.map((start, partition) => (start < 0 ? ends[partition] : start));
    const covered = (offsets: number[]): number =>
      offsets.reduce(
        (sum, offset, partition) => sum + Math.max(0, Math.min(offset, ends[partition]) - from[partition]),
        0,
      );
    reader = new TopicReader(client, topic, { from, ends, finite: true, eventTime: () => decoder.eventTime });
    while (!reader.caughtUp) {
      const { batch } = await decoder.gather(reader, bad);
      if (reader.closed) await reader.wait();
      yield { batch, done: covered(reader.positions), total: covered(ends) };
    }
  } catch (error) {
    throw asRefusal(error, name);
  } finally {
    reader?.close();
    client.close();
  }
}
