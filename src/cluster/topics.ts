/** The topics through which a cluster's instances work together. docs/cluster.md follows a write through them. */
import type { Log } from '../kafka/api.js';
import { type KafkaClient, narrowed } from '../kafka/client.js';
import type { Topic } from '../kafka/exchanges.js';
import type { WantedTopic } from '../kafka/setup.js';
import type { ClusterShape } from './messages.js';

/** Under the 100 MiB that a broker takes in one request. */
export const MAX_MESSAGE_BYTES = 96 * 2 ** 20;

const MINUTE_MS = 60_000;
/** Kafka frees space a segment at a time. */
const COMMON = { 'max.message.bytes': MAX_MESSAGE_BYTES, 'segment.bytes': 128 * 2 ** 20, 'segment.ms': 10 * MINUTE_MS };
/** Its reader says what may go, since the window moves with the records' time and not the broker's. */
const KEPT = { 'cleanup.policy': 'delete', 'retention.ms': -1, 'retention.bytes': -1 };
const PASSING = { ...COMMON, 'cleanup.policy': 'delete', 'retention.ms': 10 * MINUTE_MS };
const COMPACTED = {
  ...COMMON,
  'cleanup.policy': 'compact',
  'min.compaction.lag.ms': MINUTE_MS,
  'max.compaction.lag.ms': 60 * MINUTE_MS,
  'delete.retention.ms': 60 * MINUTE_MS,
};

const SETTINGS = {
  inbox: { ...COMMON, ...KEPT },
  shards: { ...COMMON, ...KEPT },
  reports: PASSING,
  answers: PASSING,
  ledger: COMPACTED,
  lists: COMPACTED,
};

export type Role = keyof typeof SETTINGS;
export const ROLES = Object.keys(SETTINGS) as Role[];

export interface Layout {
  prefix: string;
  shape: ClusterShape;
}

export const wantedTopic = ({ prefix, shape }: Layout, role: Role): Required<WantedTopic> => ({
  name: `${prefix}.cluster.${role}`,
  settings: Object.fromEntries(Object.entries(SETTINGS[role]).map(([name, value]) => [name, String(value)])),
  partitions: role === 'shards' ? shape.shards : 1,
});

/** The topic, to be read at one partition. Only `shards` uses more than the first. */
export async function openTopic(client: KafkaClient, layout: Layout, role: Role, partition = 0): Promise<Topic> {
  const { name, settings, partitions } = wantedTopic(layout, role);
  const topic = await client.ensureTopic(name, settings, partitions);
  if (topic.leaders.length < partitions) throw new Error(`topic ${name} needs ${partitions} partitions`);
  return narrowed(topic, (other) => other === partition);
}

/** Someone else may have made the topics, with the brokers' own retention. A broker that will not tell is believed. */
export async function checkRetention(client: KafkaClient, layout: Layout): Promise<void> {
  const check = async (role: Role, setting: string): Promise<void> => {
    const { name, settings } = wantedTopic(layout, role);
    const value = await client.topicSetting(name, setting).catch(() => settings[setting]);
    if (value !== settings[setting])
      throw new Error(`topic ${name} would lose data: set ${setting}=${settings[setting]}`);
  };
  await Promise.all([
    ...(['inbox', 'shards'] as const).flatMap((role) => Object.keys(KEPT).map((setting) => check(role, setting))),
    ...(['ledger', 'lists'] as const).map((role) => check(role, 'cleanup.policy')),
  ]);
}

/** Drops what an opened topic has before `offset`. A failure costs only space, which the next call frees. */
export function trim(client: KafkaClient, topic: Topic, offset: number, log: Log): Promise<void> {
  return client.trim(topic, topic.partitions[0], offset).catch(({ message }: Error) => {
    log.warn({ topic: topic.name, problem: message }, 'old messages could not be removed');
  });
}
