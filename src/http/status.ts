/** The answer of /v1/status. The metrics and the console are read off it. */
import type { KafkaStatus } from '../kafka/api.js';

export interface TableStatus {
  name: string;
  rows: number;
  accepted: number;
  expired: number;
  waiting: number;
  clock: string | null;
  /** How far the clock is behind wall time. */
  clockAgeSeconds: number | null;
  window: { from: string; until: string } | null;
}

export interface Status {
  /** The log position of the last commit. */
  position: number;
  uptimeSeconds: number;
  watches: number;
  subscribers: number;
  /** Kafka messages that are not applied yet. */
  lag: number;
  tables: TableStatus[];
  commits: number;
  commitSeconds: number;
  cacheBytes: number;
  diskBytes: number;
  texts: number;
  /** Why writes are refused, while they are. */
  failure: string | null;
  kafka: KafkaStatus | null;
}
