import murmurhash from 'murmurhash';
import { encodeBatch, type Message, messageBytes, type ProducerIdentity } from './batch-encoder.js';
import type { KafkaClient } from './client.js';
import { produce, type Topic } from './exchanges.js';
import type { KafkaError } from './kafkajs.js';

export interface PlacedMessage extends Message {
  partition: number;
}

/** Well under the 1 MiB that a topic takes by default. */
const BATCH_BYTES = 256 * 1024;
const SEQUENCE_WRAP = 2 ** 31;
const PARTITIONER_SEED = 0x9747b28c;

/** Where Java's producer would put the key. */
export const partitionOf = (key: Buffer, topic: Topic): number =>
  (murmurhash.v2(key, PARTITIONER_SEED) & 0x7fffffff) % topic.leaders.length;

/** Appends to one topic, in order within each partition. One with an identity is spent once a `send` has failed. */
export class Producer {
  private readonly sequences: number[];

  constructor(
    private readonly client: KafkaClient,
    readonly topic: Topic,
    private readonly identity: ProducerIdentity | null = null,
  ) {
    this.sequences = topic.leaders.map(() => 0);
  }

  /**
   * Resolves once every replica in sync has the messages. Calls must not overlap.
   * `shrink` gives what to send in place of a message that is too large for the topic.
   */
  async send<M extends PlacedMessage>(messages: M[], shrink?: (message: M) => Message): Promise<void> {
    const byPartition = this.topic.leaders.map((): M[] => []);
    for (const message of messages) byPartition[message.partition].push(message);
    const sendAll = async (own: M[], partition: number): Promise<void> => {
      for (const batch of inBatches(own)) await this.sendBatch(partition, batch, shrink);
    };
    await Promise.all(byPartition.map(sendAll));
  }

  private async sendBatch<M extends Message>(
    partition: number,
    messages: M[],
    shrink?: (message: M) => Message,
  ): Promise<void> {
    const batch = encodeBatch(messages, this.identity, this.sequences[partition]);
    const link = await this.client.link(this.topic.leaders[partition]);
    try {
      await link.send(produce(this.topic.name, partition, batch, this.identity?.transactionalId));
      this.sequences[partition] = (this.sequences[partition] + messages.length) % SEQUENCE_WRAP;
    } catch (error) {
      if ((error as KafkaError).type !== 'MESSAGE_TOO_LARGE') throw error;
      if (messages.length > 1) {
        await this.sendBatch(partition, messages.slice(0, messages.length >> 1), shrink);
        await this.sendBatch(partition, messages.slice(messages.length >> 1), shrink);
      } else if (shrink) await this.sendBatch(partition, messages.map(shrink));
      else throw error;
    }
  }
}

function* inBatches<M extends Message>(messages: M[]): Generator<M[]> {
  let [from, bytes] = [0, 0];
  for (const [index, message] of messages.entries()) {
    bytes += messageBytes(message);
    if (bytes < BATCH_BYTES && index < messages.length - 1) continue;
    yield messages.slice(from, index + 1);
    [from, bytes] = [index + 1, 0];
  }
}
