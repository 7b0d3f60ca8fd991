/** An instance's shards: a folder and a thread for each. */
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { ConnectionOptions, Log } from '../kafka/api.js';
import { Refusal } from '../rows/refusal.js';
import { callsTo, type Remote } from '../service/threads.js';
import { contentsOf, makePrivate } from '../store/folder.js';
import { RocksStore } from '../store/rocks-store.js';
import type { ShardProgress } from './messages.js';
import type { Holding } from './placement.js';
import type { ShardEvent, ShardThread } from './shard-worker.js';
import type { Layout } from './topics.js';

export interface HostOptions extends Layout, ConnectionOptions {
  data: string;
  memoryBytes: number;
  log: Log;
}

/** By way of the package's root, so that it is found from the sources too. */
const WORKER = new URL('../../dist/cluster/shard-worker.js', import.meta.url);
const SHARD_FOLDER = /^shard-(\d+)$/;
/** An empty store, held open for RocksDB's lock: two instances in one folder would remove each other's shards. */
const LOCK = 'lock';

export class ShardHost {
  /** As of the last `poll`. */
  progress: ShardProgress[] = [];
  private onFault = (_: Refusal): void => {};
  /** Resolves only if a shard stops on a fault. */
  readonly failed = new Promise<Refusal>((resolve) => {
    this.onFault = resolve;
  });
  private threads: { worker: Worker; call: Remote<ShardThread> }[] = [];

  private constructor(
    private readonly options: HostOptions,
    private readonly lock: RocksStore,
  ) {}

  static async open(options: HostOptions): Promise<ShardHost> {
    const { data } = options;
    if ((await contentsOf(data)).some((name) => name !== LOCK && !SHARD_FOLDER.test(name))) {
      throw new Refusal(
        'conflict',
        `${data} is not empty and is not a cluster instance's folder: choose a new or empty one`,
      );
    }
    await makePrivate(data);
    return new ShardHost(options, await RocksStore.open(join(data, LOCK)));
  }

  /** A shard's folder gets no new entry after its first two, so its own time is that of its making. */
  async holdings(): Promise<Holding[]> {
    const holdings: Holding[] = [];
    for (const name of await contentsOf(this.options.data)) {
      const shard = SHARD_FOLDER.exec(name)?.[1];
      if (shard) holdings.push([Number(shard), (await stat(join(this.options.data, name))).mtimeMs]);
    }
    return holdings;
  }

  /** Starts `shards`, each with an even share of the memory. The others' folders go, since no erasure would reach them. */
  async start(shards: number[]): Promise<void> {
    for (const [shard] of await this.holdings()) {
      if (!shards.includes(shard)) await rm(this.folderOf(shard), { recursive: true });
    }
    await Promise.all(shards.map((shard) => this.startThread(shard, this.options.memoryBytes / shards.length)));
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
    const { prefix, shape, brokers, kafkaConfig, log } = this.options;
    const { onFault } = this;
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
      { prefix, shape, shard, folder: this.folderOf(shard), memoryBytes },
      { brokers, kafkaConfig },
    ]);
  }

  private folderOf(shard: number): string {
    return join(this.options.data, `shard-${shard}`);
  }
}
