/** Writes to several topics at once, or not at all. Whoever opens an id shuts out those who held it before. */
import type { ProducerIdentity } from './batch-encoder.js';
import { type KafkaClient, whenReady } from './client.js';
import type { Address } from './config.js';
import type { Topic } from './exchanges.js';
import { type PlacedMessage, Producer } from './producer.js';

const TIMEOUT_MS = 60_000;

/** It is spent once a commit has failed. */
export class Transactions {
  private readonly producers = new Map<Topic, Producer>();

  private constructor(
    private readonly client: KafkaClient,
    private readonly coordinator: Address,
    private readonly identity: ProducerIdentity,
  ) {}

  /** When this resolves, all that earlier holders committed can be read. */
  static open(client: KafkaClient, transactionalId: string): Promise<Transactions> {
    return whenReady(async () => {
      const coordinator = await client.coordinator('transaction', transactionalId);
      const { requests } = await client.link(coordinator);
      const given = await requests.initProducerId({ transactionalId, transactionTimeout: TIMEOUT_MS });
      return new Transactions(client, coordinator, {
        id: given.producerId,
        epoch: given.producerEpoch,
        transactionalId,
      });
    });
  }

  /** Calls must not overlap. */
  async commit(writes: [Topic, PlacedMessage[]][]): Promise<void> {
    const { client, identity } = this;
    const due = writes.filter(([, messages]) => messages.length > 0);
    if (due.length === 0) return;
    const own = { transactionalId: identity.transactionalId, producerId: identity.id, producerEpoch: identity.epoch };
    const topics = due.map(([{ name }, messages]) => ({
      topic: name,
      partitions: [...new Set(messages.map(({ partition }) => partition))],
    }));
    const { requests } = await client.link(this.coordinator);
    // The coordinator refuses while it is still marking the last transaction in its partitions.
    await whenReady(() => requests.addPartitionsToTxn({ ...own, topics }));
    await Promise.all(due.map(([topic, messages]) => this.producerOf(topic).send(messages)));
    await requests.endTxn({ ...own, transactionResult: true });
  }

  private producerOf(topic: Topic): Producer {
    const producer = this.producers.get(topic) ?? new Producer(this.client, topic, this.identity);
    this.producers.set(topic, producer);
    return producer;
  }
}
