/** An instance's shards: a thread for each. */
import { Worker } from 'node:worker_threads';
import type { ConnectionOptions, Log } from '../kafka/api.js';
import { Refusal } from '../rows/refusal.js';
import { callsTo, type Remote } from '../runtime/threads.js';
import type { RocksStore } from '../store/rocks-store.js';
import { discard, holdingsIn, lockFolder, shardFolder } from './folders.js';
import type { ShardProgress } from './messages.js';
import type { ShardEvent, ShardThread } from './shard-worker.js';
import type { Layout } from './topics.js';

export interface HostOptions extends Layout, ConnectionOptions {
  data: string;
  memoryBytes: number;
  log: Log;
}

/** By way of the package's root, so that it is found from the sources too. */
const WORKER = new URL('../../dist/cluster/shard-worker.js', import.meta.url);

export class ShardHost {
  /** As of the last `poll`. */
  progress: ShardProgress[] = [];
  private readonly fault = Promise.withResolvers<Refusal>();
  /** Resolves only if a shard stops on a fault. */
  readonly failed = this.fault.promise;
  private threads: { worker: Worker; call: Remote<ShardThread> }[] = [];

  private constructor(
    private readonly options: HostOptions,
    private readonly lock: RocksStore,
  ) {}

  static async open(options: HostOptions): Promise<ShardHost> {
    return new ShardHost(options, await lockFolder(options.data));
  }

  /** Starts `shards`, with even shares of the memory. The others' folders go, since no erasure would reach them. */
  async start(shards: number[]): Promise<void> {
    const { data, memoryBytes } = this.options;
    for (const [shard] of await holdingsIn(data)) {
      if (!shards.includes(shard)) await discard(shardFolder(data, shard));
    }
    await Promise.all(shards.map((shard) => this.startThread(shard, memoryBytes / shards.length)));
  }

  async poll(): Promise<void> {
    const { threads } = this;
    const answers = await Promise.allSettled(threads.map(({ call }) => call('progress', [])));
    if (threads === this.threads)
      this.progress = answers.flatMap((answer) => ('value' in answer ? [answer.value] : []));
  }

  async stop(): Promise<void> {
    const { threads } = this;
    [this.threads, this.progress] = [[], []];
    await Promise.allSettled(threads.map(({ worker, call }) => call('stop', []).finally(() => worker.terminate())));
  }

  close(): Promise<void> {
    return this.lock.close();
  }

  private startThread(shard: number, memoryBytes: number): Promise<void> {
    const { data, prefix, shape, brokers, kafkaConfig, log } = this.options;
    const onFault = this.fault.resolve;
    const worker = new Worker(WORKER, { execArgv: [] });
    const call = callsTo<ShardThread, ShardEvent>(
      worker,
      (event) =>
        event.kind === 'log'
          ? log[event.level](event.fields, event.message)
          : onFault(new Refusal('unavailable', event.message)),
      (cause) => this.threads.some((thread) => thread.worker === worker) && onFault(cause),
    );
    this.threads.push({ worker, call });
    return call('start', [
      { prefix, shape, shard, folder: shardFolder(data, shard), memoryBytes },
      { brokers, kafkaConfig },
    ]);
  }
}
