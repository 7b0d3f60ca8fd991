/** Prometheus metrics. Labels name tables, topics, shards and route patterns: never an object, a place or a token. */
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Status, TableStatus } from './status.js';

type Sample = [labels: Record<string, string>, value: number | null];
type Reading = [name: string, help: string, samples: (status: Status) => Sample[]];

const whole =
  (read: (status: Status) => number) =>
  (status: Status): Sample[] => [[{}, read(status)]];
const byTable =
  (field: keyof Omit<TableStatus, 'name' | 'clock' | 'window'>) =>
  (status: Status): Sample[] =>
    status.tables.map((table) => [{ table: table.name }, table[field]]);
const bySource =
  (field: 'lag' | 'deadLetters' | 'lostOffsets') =>
  (status: Status): Sample[] =>
    (status.kafka?.sources ?? []).map((source) => [{ table: source.table, topic: source.topic }, source[field]]);
const byOutlet =
  (field: 'owed' | 'published') =>
  (status: Status): Sample[] =>
    (status.kafka?.outlets ?? []).map((outlet) => [{ topic: outlet.topic }, outlet[field]]);
const ownShardsLag = ({ kafka }: Status): Sample[] =>
  (kafka?.cluster?.shards ?? [])
    .filter(({ owner }) => owner === kafka?.cluster?.instance)
    .map(({ shard, lag }) => [{ shard: String(shard) }, lag]);

/** Read off the status at each scrape. A name that ends in `_total` is a counter. */
const READINGS: Reading[] = [
  ['rows', 'Rows stored.', byTable('rows')],
  ['rows_accepted_total', 'Rows applied.', byTable('accepted')],
  ['rows_expired_total', 'Rows that arrived older than the window.', byTable('expired')],
  ['rows_waiting_total', 'Rows that arrived far ahead of the clock, and were made to wait.', byTable('waiting')],
  ['clock_age_seconds', "How far a table's clock is behind wall time.", byTable('clockAgeSeconds')],
  ['watches', 'Objects watched.', whole((status) => status.watches)],
  ['subscribers', 'Open event streams.', whole((status) => status.subscribers)],
  ['commits_total', 'Commits.', whole((status) => status.commits)],
  ['commit_seconds_total', 'Time spent in commits.', whole((status) => status.commitSeconds)],
  ['cache_bytes', 'State held in memory.', whole((status) => status.cacheBytes)],
  ['disk_bytes', 'Size of the data folder.', whole((status) => status.diskBytes)],
  ['writes_refused', '1 while a failed or full disk stops writes.', whole((status) => Number(status.failure !== null))],
  [
    'kafka_ready',
    '1 while Kafka is consumed and published to.',
    ({ kafka }) => (kafka ? [[{}, Number(kafka.ready)]] : []),
  ],
  ['kafka_lag', 'Messages not applied yet.', bySource('lag')],
  ['kafka_dead_letters_total', 'Messages that could not be read.', bySource('deadLetters')],
  ['kafka_lost_offsets_total', 'Offsets that retention removed before they were read.', bySource('lostOffsets')],
  ['kafka_owed', 'Keys whose newest value is not published yet.', byOutlet('owed')],
  ['kafka_published_total', 'Messages published.', byOutlet('published')],
  ['shard_lag', "Offsets of a shard's log that this instance, its owner, has not applied yet.", ownShardsLag],
];

export class Metrics {
  private readonly registry = new Registry();
  private readonly badRows = this.counter('rows_bad_total', 'Bad rows sent through REST.', ['table']);
  private readonly problems = this.counter('http_problems_total', 'Requests refused or failed.', ['route', 'status']);
  private readonly cutOff = this.counter('subscribers_cut_off_total', 'Event streams closed for falling behind.');
  private readonly lostAudit = this.counter('audit_lost_total', 'Reads whose audit entry could not be stored.');
  private readonly writeSeconds = new Histogram({
    name: 'cotrail_write_seconds',
    help: 'Time from decoded rows to their acknowledgement.',
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
    registers: [this.registry],
  });
  private readonly readings = READINGS.map(([name, help, samples]) => {
    const options = {
      name: `cotrail_${name}`,
      help,
      labelNames: ['table', 'topic', 'shard'],
      registers: [this.registry],
    };
    return { metric: name.endsWith('_total') ? new Counter(options) : new Gauge(options), samples };
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
  }

  readonly countBadRows = (table: string, count: number): void => this.badRows.inc({ table }, count);
  readonly countProblem = (route: string, status: number): void => this.problems.inc({ route, status });
  readonly countCutOff = (): void => this.cutOff.inc();
  readonly countLostAuditEntry = (): void => this.lostAudit.inc();

  timeWrite<T>(write: Promise<T>): Promise<T> {
    return write.finally(this.writeSeconds.startTimer());
  }

  render(status: Status): Promise<string> {
    for (const { metric, samples } of this.readings) {
      metric.reset();
      for (const [labels, value] of samples(status)) if (value !== null) metric.inc(labels, value);
    }
    return this.registry.metrics();
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `cotrail_${name}`, help, labelNames, registers: [this.registry] });
  }
}
