/** A shard's thread. It talks to the other shards and to the leader through Kafka alone. */
import { type MessagePort, parentPort } from 'node:worker_threads';
import type { ConnectionOptions, Log } from '../kafka/api.js';
import { loadConfig } from '../kafka/config.js';
import { Task } from '../kafka/task.js';
import { answerCalls } from '../runtime/threads.js';
import type { ShardProgress } from './messages.js';
import { ShardJob, type ShardOptions } from './shard-job.js';

export type ShardEvent =
  { kind: 'log'; level: keyof Log; fields: object; message: string } | { kind: 'fault'; message: string };

const TICK_MS = 1000;

let task: Task<ShardJob>;
let number: number;
let ticks: NodeJS.Timeout;

const logAt = (level: keyof Log) => (fields: object, message: string) => emit({ kind: 'log', level, fields, message });

const methods = {
  start(options: ShardOptions, connection: ConnectionOptions): void {
    const log: Log = { info: logAt('info'), warn: logAt('warn'), error: logAt('error') };
    const job = new ShardJob(options, log, ({ message }) => emit({ kind: 'fault', message }));
    [task, number] = [new Task(job, loadConfig(connection), log), options.shard];
    // What fails here is tried again at the next tick, and the engine's status says why.
    ticks = setInterval(() => job.shard?.purger.purgeIfDue().catch(() => {}), TICK_MS);
  },
  async progress(): Promise<ShardProgress> {
    const { job, problem } = task;
    return { shard: number, lag: job.lag, problem, engine: (await job.shard?.engine.status()) ?? null };
  },
  async stop(): Promise<void> {
    clearInterval(ticks);
    await task.stop();
    await task.job.close();
  },
};

export type ShardThread = typeof methods;

const emit: (event: ShardEvent) => void = answerCalls(parentPort as MessagePort, (method, parameters) =>
  Reflect.apply(methods[method as keyof ShardThread], methods, parameters),
);
