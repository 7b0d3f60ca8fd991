/**
 * A request that timed out, or whose process died, may still reach the broker, behind a newer version of its key.
 * So a feed keeps one producer id for good and takes a higher epoch for each attempt, as Java's idempotent producer
 * does after an error (KIP-360). Once a partition has seen the new epoch, it refuses the old ones.
 */
import type { Service } from '../service/api.js';
import type { ProducerIdentity } from './batch-encoder.js';
import type { KafkaClient } from './client.js';
import type { Topic } from './exchanges.js';
import type { KafkaError } from './kafkajs.js';
import type { Fence } from './outlet.js';
import { Producer } from './producer.js';

const LAST_EPOCH = 2 ** 15 - 2;

const noteOf = (origin: string): string => `kafka/producer/${origin}`;

export const epochFence =
  (service: Service, origin: string): Fence =>
  async ({ client }, topic) => {
    let producer: Producer | undefined;
    return async (messages) => {
      producer ??= await fencedProducer(service, client, topic, origin);
      await producer.send(messages).catch(async (error: KafkaError) => {
        // The topic knows a later epoch than the data folder does, as after a restore.
        if (error.type === 'INVALID_PRODUCER_EPOCH') await service.write([], { notes: { [noteOf(origin)]: null } });
        throw error;
      });
    };
  };

export async function fencedProducer(
  service: Service,
  client: KafkaClient,
  topic: Topic,
  origin: string,
): Promise<Producer> {
  const key = noteOf(origin);
  const last: (ProducerIdentity & { topicId: string }) | null = JSON.parse((await service.notes(key))[key] ?? 'null');
  const identity =
    last?.topicId === topic.id && last.epoch < LAST_EPOCH
      ? { id: last.id, epoch: last.epoch + 1 }
      : { id: await client.newProducerId(), epoch: 0 };
  await service.write([], { notes: { [key]: JSON.stringify({ ...identity, topicId: topic.id }) } });
  return new Producer(client, topic, identity);
}
