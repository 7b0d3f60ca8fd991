/** What the rest of the product knows of Kafka. Only types are here, so importing it loads no client. */
import type { ReadingOptions } from '../formats/reading.js';

/** The flags that every Kafka command takes. */
export interface ConnectionOptions {
  /** `host:port`, separated by commas. */
  brokers: string;
  /** The path of a JSON file with TLS, SASL and the registry's login. */
  kafkaConfig?: string;
  schemaRegistry?: string;
}

export interface TopicOptions extends ConnectionOptions {
  /** `locations` unless given. */
  topic?: string;
  /** `json` unless given; also `csv`, `avro` or `debezium`. */
  format?: string;
  reading?: ReadingOptions;
}

export interface BridgeOptions extends TopicOptions {
  /** `cotrail` unless given. */
  prefix?: string;
  topTopic?: string;
  /** `json` unless given; also `avro`. */
  topFormat?: string;
  deadLetterTopic?: string;
  group?: string;
  log: Log;
}

/** A pino logger fits. */
export type Log = Record<'info' | 'warn' | 'error', (fields: object, message: string) => void>;

export interface SourceStatus {
  table: string;
  topic: string;
  /** Offsets that the broker holds beyond those stored here. */
  lag: number;
  /** Offsets that retention removed before they were read. This count and the next two survive restarts. */
  lostOffsets: number;
  /** How often the topic was found made anew or cut back, with a loss of unknown size. */
  resets: number;
  deadLetters: number;
  partitions: { partition: number; offset: number; end: number }[];
}

export interface OutletStatus {
  topic: string;
  /** Keys whose newest value is not on the topic yet. */
  owed: number;
  /** Messages since the start. */
  published: number;
}

export interface ShardStatus {
  shard: number;
  /** The instance that the consumer group gave it to. */
  owner: string;
  /** Offsets of the shard's log that are not applied yet. This and the rest are null until the owner has told. */
  lag: number | null;
  /** With its copies of the watched objects' records. */
  rows: number | null;
  diskBytes: number | null;
  problem: string | null;
}

export interface ClusterStatus {
  /** The one that answers. */
  instance: string;
  instances: string[];
  leader: string | null;
  shards: ShardStatus[];
}

export interface KafkaStatus {
  ready: boolean;
  /** Why it is not ready, and which tables and views cannot be connected as they are defined. */
  problems: string[];
  sources: SourceStatus[];
  outlets: OutletStatus[];
  cluster?: ClusterStatus;
}

export interface Bridge {
  /** Never waits for the broker. */
  status(): KafkaStatus;
  /** Finishes the writes under way and publishes what it can. Call it before closing the service. */
  close(): Promise<void>;
}
