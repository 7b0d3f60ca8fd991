/**
 * Runs a job again and again until it is stopped. Every attempt has a new client and starts from what is durable,
 * so an outage, a change of leader and a restart of the process all take the same path.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../rows/refusal.js';
import type { Log } from './api.js';
import { KafkaClient } from './client.js';
import type { KafkaConfig } from './config.js';

export interface Attempt {
  client: KafkaClient;
  /** Asks the job to finish what it has begun, and return. */
  stopping: AbortSignal;
  /** The job calls this whenever it has done its work, or found none. */
  healthy(): void;
}

export interface Job {
  readonly name: string;
  /** If it returns unasked, it is run again at once. */
  run(attempt: Attempt): Promise<void>;
}

/** A task's problem until it has first been healthy or has failed. */
export const STARTING = 'starting';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 5000;
/** Finding that a view is still too large means reading it. */
const TOO_LARGE_PAUSE_MS = 60_000;
const STOP_TIMEOUT_MS = 3000;

export class Task<J extends Job> {
  /** Null while the job is healthy. */
  problem: string | null = STARTING;
  /** The problem lies in the job's own definition or in the size of its view, and not with the broker. */
  isFutile = false;
  private readonly stopper = new AbortController();
  private readonly finished: Promise<void>;
  private client: KafkaClient | undefined;
  private pauseMs = FIRST_PAUSE_MS;

  constructor(
    readonly job: J,
    private readonly config: KafkaConfig,
    private readonly log: Log,
  ) {
    this.finished = this.repeat();
  }

  async stop(): Promise<void> {
    this.stopper.abort();
    const timer = setTimeout(() => this.client?.close(), STOP_TIMEOUT_MS);
    await this.finished;
    clearTimeout(timer);
  }

  private async repeat(): Promise<void> {
    const stopping = this.stopper.signal;
    while (!stopping.aborted) {
      const client = new KafkaClient(this.config);
      this.client = client;
      try {
        await this.job.run({ client, stopping, healthy: () => this.recover() }).finally(() => client.close());
      } catch (error) {
        const kind = error instanceof Refusal ? error.kind : null;
        this.isFutile = kind === 'invalid' || kind === 'too-large';
        if (kind === 'too-large') this.pauseMs = TOO_LARGE_PAUSE_MS;
        if (!stopping.aborted) await this.pause((error as Error).message);
      }
    }
  }

  private recover(): void {
    if (this.problem !== null) this.log.info({}, `${this.job.name}: running`);
    this.problem = null;
    this.pauseMs = FIRST_PAUSE_MS;
  }

  private async pause(problem: string): Promise<void> {
    if (problem !== this.problem) this.log.warn({ problem }, `${this.job.name}: paused, and will try again`);
    this.problem = problem;
    await sleep(this.pauseMs, undefined, { signal: this.stopper.signal }).catch(() => {});
    this.pauseMs = Math.min(this.pauseMs * 2, LONGEST_PAUSE_MS);
  }
}
