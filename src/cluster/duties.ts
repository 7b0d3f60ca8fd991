/** What comes with owning shards: their threads, a share of the input for each and, with the first, the lead. */
import { isDeepStrictEqual } from 'node:util';
import { builtInTable, LOCATIONS } from '../collisions/schema.js';
import type { Counts } from '../engine/status.js';
import type { KafkaConfig } from '../kafka/config.js';
import type { Sink } from '../kafka/ingest.js';
import type { Membership } from '../kafka/membership.js';
import { MessageDecoder } from '../kafka/message-decoder.js';
import { type Fence, Outlet } from '../kafka/outlet.js';
import type { Settings } from '../kafka/setup.js';
import { Source } from '../kafka/source.js';
import { type Attempt, type Job, Task } from '../kafka/task.js';
import { topFeed } from '../kafka/top-feed.js';
import { Transactions } from '../kafka/transactions.js';
import type { Service } from '../service/api.js';
import type { Backlog } from './backlog.js';
import { type LeaderOptions, leaderJob } from './leader.js';
import { type Holding, LEADING_SHARD } from './placement.js';
import type { Post } from './post.js';
import type { ShardHost } from './shard-host.js';

export interface DutiesOptions extends Settings, Omit<LeaderOptions, 'takeOver'> {
  config: KafkaConfig;
  service: Service;
  post: Post;
  backlog: Backlog;
  host: ShardHost;
  membership: Membership<Holding[]>;
}

export class Duties {
  tasks: Task<Job>[] = [];
  private shards: number[] | null = null;
  private stopper = new AbortController();
  private isClosed = false;
  private turn = Promise.resolve();

  constructor(private readonly options: DutiesOptions) {}

  /** Resolves once these shards, and no others, are this instance's work. */
  assume(shards: number[]): Promise<void> {
    return this.inTurn(async () => {
      if (this.isClosed || isDeepStrictEqual(shards, this.shards)) return;
      await this.stop();
      const jobs = [
        ...shards.map((shard) => this.source(shard)),
        ...(shards.includes(LEADING_SHARD) ? this.lead() : []),
      ];
      for (const shard of this.shards ?? []) if (!shards.includes(shard)) this.sayBehind(shard, false);
      this.shards = shards;
      this.tasks = jobs.map((job) => new Task(job, this.options.config, this.options.log));
      await this.options.host.start(shards);
    });
  }

  /** Keeps the shards' folders, for the next start. */
  close(): Promise<void> {
    this.isClosed = true;
    return this.inTurn(() => this.stop());
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.turn.then(work);
    this.turn = done.catch(() => {});
    return done;
  }

  private async stop(): Promise<void> {
    const stopped = this.tasks.map((task) => task.stop());
    this.stopper.abort();
    this.options.post.notify();
    [this.tasks, this.stopper] = [[], new AbortController()];
    await Promise.all([...stopped, this.options.host.stop()]);
  }

  /** It needs no fence: of two that read one partition, the leader takes the write that follows the stored offsets. */
  private source(shard: number): Source {
    const { post, catalog, shape, format, reading, config } = this.options;
    const { signal } = this.stopper;
    const sink: Sink = {
      write: (batches, options = {}) => post.send({ kind: 'write', batches, options }, signal) as Promise<Counts>,
      notes: (prefix) => post.send({ kind: 'notes', prefix }, signal) as Promise<Record<string, string>>,
      setBehind: async (_, isBehind) => this.sayBehind(shard, isBehind),
    };
    const newDecoder = (): MessageDecoder =>
      new MessageDecoder(builtInTable(catalog, LOCATIONS), format, reading, config);
    const source = new Source(sink, {
      ...this.options,
      table: LOCATIONS,
      share: { index: shard, of: shape.shards },
      newDecoder,
    });
    void source.ingest.setBehind(true);
    return source;
  }

  private sayBehind(shard: number, isBehind: boolean): void {
    void this.options.backlog.set(`kafka-${shard}`, isBehind);
  }

  private lead(): Job[] {
    const { service, topTopic, topFormat, log } = this.options;
    const fence: Fence = async (attempt, topic) => {
      const transactions = await this.takeOver(attempt, 'top');
      return (messages) => transactions.commit([[topic, messages]]);
    };
    return [
      leaderJob({ ...this.options, takeOver: (attempt) => this.takeOver(attempt, 'leader') }),
      new Outlet(topFeed(service, topTopic, topFormat), fence, log),
    ];
  }

  /**
   * If the group still names this instance after it has opened the id, any successor opens it later, and so shuts this
   * one out. Asking before as well keeps a leader that was frozen from disturbing its successor.
   */
  private async takeOver(attempt: Attempt, role: string): Promise<Transactions> {
    const { membership, replica, prefix } = this.options;
    await membership.confirm(attempt.client, LEADING_SHARD);
    const transactions = await Transactions.open(attempt.client, `${prefix}.cluster.${role}`);
    await membership.confirm(attempt.client, LEADING_SHARD);
    await replica.sync(attempt);
    return transactions;
  }
}
