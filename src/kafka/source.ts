/** Feeds one table from one topic, and tells the operator and the consumer group how far it has come. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { SourceStatus } from './api.js';
import { type KafkaClient, LATEST, narrowed } from './client.js';
import type { Topic } from './exchanges.js';
import { Ingest, type IngestOptions, type Sink } from './ingest.js';
import { isOutage } from './kafkajs.js';
import type { MessageDecoder } from './message-decoder.js';
import { resume } from './progress.js';
import type { Attempt, Job } from './task.js';
import { TopicReader } from './topic-reader.js';

export interface SourceOptions extends IngestOptions {
  group: string;
  newDecoder: () => MessageDecoder;
}

const TICK_MS = 2000;

export class Source implements Job {
  readonly name: string;
  readonly ingest: Ingest;
  private ends: number[] = [];
  private reader: TopicReader | undefined;
  private groupProblem: string | null = null;

  constructor(
    service: Sink,
    readonly options: SourceOptions,
  ) {
    this.name = `table ${options.table} from topic ${options.topic}`;
    this.ingest = new Ingest(service, options);
  }

  status(): SourceStatus {
    const { offsets, lostOffsets, resets, deadLetters } = this.ingest.durable;
    const fetchedEnds = this.reader?.ends ?? [];
    const partitions = offsets
      .map((offset, partition) => ({
        partition,
        offset,
        end: Math.max(offset, this.ends[partition] ?? 0, fetchedEnds[partition] ?? 0),
      }))
      .filter(({ partition }) => this.isOwn(partition));
    const lag = partitions.reduce((sum, { offset, end }) => sum + end - offset, 0);
    return { table: this.options.table, topic: this.options.topic, lag, lostOffsets, resets, deadLetters, partitions };
  }

  async run(attempt: Attempt): Promise<void> {
    const { client, stopping } = attempt;
    const decoder = this.options.newDecoder();
    await this.ingest.load();
    const topic = narrowed(await client.ensureTopic(this.options.topic), (partition) => this.isOwn(partition));
    const progress = await resume(this.ingest.durable, topic, client, this.options.log);
    if (stopping.aborted) return;
    await this.ingest.store(progress);
    this.ends = await client.offsets(topic, LATEST);
    if (stopping.aborted) return;

    const from = this.ingest.durable.offsets;
    const reader = new TopicReader(client, topic, { from, ends: this.ends, eventTime: () => decoder.eventTime });
    this.reader = reader;
    const close = (): void => reader.close();
    stopping.addEventListener('abort', close);
    this.keepInTouch(client, topic, reader).catch((error) => reader.fail(error));
    try {
      await this.ingest.consume(attempt, reader, decoder);
      await this.commitToGroup(client, topic);
    } finally {
      stopping.removeEventListener('abort', close);
      close();
    }
  }

  private isOwn(partition: number): boolean {
    const { share } = this.options;
    return !share || partition % share.of === share.index;
  }

  /** Goes on while the engine is slow and nothing is fetched, so that the lag stays true. */
  private async keepInTouch(client: KafkaClient, topic: Topic, reader: TopicReader): Promise<void> {
    for (;;) {
      await sleep(TICK_MS, undefined, { ref: false });
      if (reader.closed) return;
      const now = await client.topic(topic.name);
      const hasChanged = now?.id !== topic.id || now.leaders.length !== topic.leaders.length;
      if (hasChanged || (await this.ingest.isForgotten())) return reader.close();
      this.ends = await client.offsets(topic, LATEST);
      await this.commitToGroup(client, topic);
    }
  }

  /** Only lag tools read these offsets, so a failure stops nothing. */
  private async commitToGroup(client: KafkaClient, topic: Topic): Promise<void> {
    const { group, log } = this.options;
    try {
      await client.commitOffsets(group, topic, this.ingest.durable.offsets);
      this.groupProblem = null;
    } catch (error) {
      const problem = (error as Error).message;
      if (isOutage(error) || problem === this.groupProblem) return;
      this.groupProblem = problem;
      log.warn({ group, problem }, 'offsets cannot be committed to the consumer group, so lag tools will not see them');
    }
  }
}
