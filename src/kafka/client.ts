/** A client that does not retry. After a failure its owner closes it, and starts again from what is durable. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../rows/refusal.js';
import { TOPIC_NAME } from '../rows/topic-name.js';
import type { Address, KafkaConfig } from './config.js';
import { type Metadata, metadata, type Topic, UNKNOWN_TOPIC } from './exchanges.js';
import { errorOfCode, isOutage, type KafkaError, Link } from './kafkajs.js';

/** Times that `offsets` takes besides epoch milliseconds. */
export const EARLIEST = -2;
export const LATEST = -1;

const NOT_CONTROLLER = 41;
const TOPIC_RESOURCE = 2;
const CREATE_TIMEOUT_MS = 15_000;

const addressText = ({ host, port }: Address): string => `${host}:${port}`;

/** The partitions that each broker leads. */
export function partitionsByLeader(topic: Topic): { leader: Address; partitions: number[] }[] {
  const groups = new Map<string, { leader: Address; partitions: number[] }>();
  for (const partition of topic.partitions) {
    const leader = topic.leaders[partition];
    const group = groups.get(addressText(leader)) ?? { leader, partitions: [] };
    groups.set(addressText(leader), group);
    group.partitions.push(partition);
  }
  return [...groups.values()];
}

export const narrowed = (topic: Topic, isRead: (partition: number) => boolean): Topic => ({
  ...topic,
  partitions: topic.partitions.filter(isRead),
});

export class KafkaClient {
  private readonly links = new Map<string, Link>();
  private seed: Address | undefined;
  private closed = false;

  constructor(readonly config: KafkaConfig) {}

  async link(address: Address): Promise<Link> {
    if (this.closed) throw new Error('the Kafka client is closed');
    let link = this.links.get(addressText(address));
    if (!link?.usable) {
      link = new Link(address, this.config);
      this.links.set(addressText(address), link);
    }
    await link.connected;
    return link;
  }

  /** Null if there is no such topic. */
  async topic(name: string): Promise<Topic | null> {
    return (await this.metadata(name)).topic;
  }

  /** Creates the topic if it is missing, with the brokers' own number of replicas and, unless given, of partitions. */
  async ensureTopic(name: string, settings: Record<string, string> = {}, numPartitions = -1): Promise<Topic> {
    const { topic, controller } = await this.metadata(name);
    if (topic) return topic;
    if (!controller) throw errorOfCode(NOT_CONTROLLER);
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }));
    const { requests } = await this.link(controller);
    await requests
      .createTopics({ topics: [{ topic: name, numPartitions, configEntries }], timeout: CREATE_TIMEOUT_MS })
      .catch((error) => {
        const cause: KafkaError = error.errors?.[0] ?? error;
        if (cause.type !== 'TOPIC_ALREADY_EXISTS') throw cause;
      });
    // Brokers hear of a new topic a moment after the controller has made it.
    return whenReady(async () => {
      const created = await this.topic(name);
      if (!created) throw errorOfCode(UNKNOWN_TOPIC);
      await this.offsets(created, LATEST);
      return created;
    });
  }

  /** For each partition, the first offset at or after `time`, or -1 if there is none. One that is not read gets 0. */
  async offsets(topic: Topic, time: number, isolation: 'committed' | 'all' = 'committed'): Promise<number[]> {
    const offsets = topic.leaders.map(() => 0);
    const ask = async (leader: Address, partitions: number[]): Promise<void> => {
      const { responses } = await (await this.link(leader)).requests.listOffsets({
        isolationLevel: isolation === 'committed' ? 1 : 0,
        topics: [{ topic: topic.name, partitions: partitions.map((partition) => ({ partition, timestamp: time })) }],
      });
      for (const { partition, offset } of responses[0].partitions) offsets[partition] = Number(offset);
    };
    await Promise.all(partitionsByLeader(topic).map(({ leader, partitions }) => ask(leader, partitions)));
    return offsets;
  }

  /** Commits without being a member, as any consumer does that chooses its own partitions. */
  async commitOffsets(groupId: string, topic: Topic, offsets: number[]): Promise<void> {
    const partitions = topic.partitions.map((partition) => ({ partition, offset: offsets[partition] }));
    const { requests } = await this.link(await this.coordinator('group', groupId));
    await requests.offsetCommit({
      groupId,
      groupGenerationId: -1,
      memberId: '',
      topics: [{ topic: topic.name, partitions }],
    });
  }

  async coordinator(kind: 'group' | 'transaction', groupId: string): Promise<Address> {
    const request = { groupId, coordinatorType: kind === 'group' ? 0 : 1 };
    return (await (await this.anyLink()).requests.findGroupCoordinator(request)).coordinator;
  }

  /** Removes the messages before `offset`. */
  async trim({ name, leaders }: Topic, partition: number, offset: number): Promise<void> {
    const { requests } = await this.link(leaders[partition]);
    await requests.deleteRecords({ topics: [{ topic: name, partitions: [{ partition, offset }] }] });
  }

  async topicSetting(topic: string, setting: string): Promise<string> {
    const resources = [{ type: TOPIC_RESOURCE, name: topic, configNames: [setting] }];
    const described = await (await this.anyLink()).requests.describeConfigs({ resources });
    return described.resources[0].configEntries[0].configValue;
  }

  /** A broker that is asked for the first time has to get a block of ids. */
  async newProducerId(): Promise<string> {
    const request = { transactionalId: null, transactionTimeout: 0 };
    return (await whenReady(async () => (await this.anyLink()).requests.initProducerId(request))).producerId;
  }

  close(): void {
    this.closed = true;
    for (const link of this.links.values()) link.close();
  }

  private async metadata(name: string): Promise<Metadata> {
    if (!TOPIC_NAME.pattern.test(name)) throw new Refusal('invalid', TOPIC_NAME.rule);
    const answer = await (await this.anyLink()).send(metadata(name));
    this.config.lastSeen = answer.brokers;
    return answer;
  }

  async anyLink(): Promise<Link> {
    let failure: unknown;
    for (const seed of this.seed ? [this.seed] : [...this.config.seeds, ...this.config.lastSeen]) {
      try {
        const link = await this.link(seed);
        this.seed = seed;
        return link;
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }
}

/** For what a healthy broker refuses only for a moment. */
export async function whenReady<Result>(ask: () => Promise<Result>): Promise<Result> {
  const deadline = Date.now() + CREATE_TIMEOUT_MS;
  for (let pauseMs = 2; ; pauseMs = Math.min(2 * pauseMs, 50)) {
    try {
      return await ask();
    } catch (error) {
      if (!isOutage(error) || Date.now() > deadline) throw error;
      await sleep(pauseMs);
    }
  }
}

/** For a command that runs once: a failure of Kafka's, as its user should read it. */
export function asRefusal(error: unknown, topic: string): unknown {
  const { name, message } = error as Error;
  if (!name.startsWith('KafkaJS')) return error;
  return new Refusal(isOutage(error) ? 'unavailable' : 'invalid', `Kafka, topic ${topic}: ${message}`);
}
