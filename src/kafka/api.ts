/** What the rest of the product knows of Kafka. Only types are here, so importing it loads no client. */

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
  /** The reading flags under their names as table options: columns, time_format, time_zone, grid. */
  reading?: Record<string, string>;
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
  /** Offsets that retention removed before they were read. Like `deadLetters`, it counts across restarts. */
  lostOffsets: number;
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

export interface KafkaStatus {
  ready: boolean;
  /** Why it is not ready. */
  problems: string[];
  sources: SourceStatus[];
  outlets: OutletStatus[];
}

export interface Bridge {
  /** Never waits for the broker. */
  status(): KafkaStatus;
  /** Finishes the writes under way and publishes what it can. Call it before closing the service. */
  close(): Promise<void>;
}
