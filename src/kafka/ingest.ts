/**
 * Writes a topic's messages to a table exactly once. Each write carries the offsets that its rows lead up to,
 * and holds only if the write before it did: else a refused write would be skipped by the one behind it.
 */
import { LOCATIONS } from '../collisions/schema.js';
import type { Batch } from '../rows/batch.js';
import { lacksMemory, Refusal } from '../rows/refusal.js';
import type { Service } from '../service/api.js';
import type { Log } from './api.js';
import { DeadLetters } from './dead-letters.js';
import type { Gathered, MessageDecoder, Verdict } from './message-decoder.js';
import { NO_PROGRESS, type Progress, progressNote } from './progress.js';
import type { Attempt } from './task.js';
import type { TopicReader } from './topic-reader.js';

export type Sink = Pick<Service, 'write' | 'notes' | 'setBehind'>;

export interface IngestOptions {
  table: string;
  topic: string;
  /** Where several read the topic: this one takes the partitions that leave `index` when divided by `of`. */
  share?: { index: number; of: number };
  deadLetterTopic: string;
  log: Log;
}

const WRITES_IN_FLIGHT = 3;

export class Ingest {
  durable = NO_PROGRESS;
  private readonly key: string;
  /** The note as the writes under way will leave it. */
  private note: string | null = null;
  private isBehind = false;
  /** When the engine refuses rows, writes shrink until the message at fault stands alone, and gets its verdict. */
  private maxMessages = Number.POSITIVE_INFINITY;
  private verdict: Verdict | undefined;

  constructor(
    private readonly service: Sink,
    private readonly options: IngestOptions,
  ) {
    this.key = progressNote(options.table) + (options.share ? `/${options.share.index}` : '');
  }

  async load(): Promise<void> {
    this.note = (await this.service.notes(this.key))[this.key] ?? null;
    this.durable = this.note === null ? NO_PROGRESS : JSON.parse(this.note);
  }

  /** True once the table has been dropped, even if one just like it has taken its place. */
  async isForgotten(): Promise<boolean> {
    return this.options.table !== LOCATIONS && !(this.key in (await this.service.notes(this.key)));
  }

  async store(progress: Progress, batches: Batch[] = []): Promise<void> {
    const [key, before, after] = [this.key, this.note, JSON.stringify(progress)];
    if (after === before) return;
    this.note = after;
    await this.service.write(batches, { notes: { [key]: after }, expectedNotes: { [key]: before } });
    this.durable = progress;
  }

  /** Only the records' own backlog makes the lists provisional. */
  async setBehind(isBehind: boolean): Promise<void> {
    if (isBehind !== this.isBehind && this.options.table === LOCATIONS) await this.service.setBehind('kafka', isBehind);
    this.isBehind = isBehind;
  }

  /** Runs until the reader is closed or fails, and leaves no write under way. */
  async consume({ client, healthy }: Attempt, reader: TopicReader, decoder: MessageDecoder): Promise<void> {
    const { topic, deadLetterTopic, log } = this.options;
    const letters = new DeadLetters(client, deadLetterTopic, topic);
    const writes: Promise<void>[] = [];
    let progress = this.durable;
    try {
      for (;;) {
        const gathered = await decoder.gather(reader, letters, this.maxMessages, this.verdict);
        if (reader.closed) break;
        const { positions, caughtUp } = reader;
        const deadLetters = await letters.flush();
        if (deadLetters > 0) log.warn({ topic, deadLetters, deadLetterTopic }, 'unreadable messages were set aside');
        if (!caughtUp) await this.setBehind(true);
        progress = { ...progress, offsets: positions, deadLetters: progress.deadLetters + deadLetters };
        writes.push(this.write(progress, gathered, reader, healthy));
        if (writes.length >= WRITES_IN_FLIGHT) await writes.shift();
        if (caughtUp && this.isBehind) {
          await Promise.all(writes);
          if (!reader.closed) await this.setBehind(false);
        }
        if (!reader.caughtUp) continue;
        // An idle topic's next answer is a long poll away.
        if (reader.hasFetched && gathered.messages === 0 && !reader.closed) healthy();
        await reader.wait();
        if (reader.caughtUp) healthy();
      }
    } finally {
      await Promise.all(writes);
    }
    await reader.wait();
  }

  /** Never rejects: a failure goes to the reader, which ends the loop. */
  private async write(progress: Progress, gathered: Gathered, reader: TopicReader, healthy: () => void): Promise<void> {
    const { batch, messages, last } = gathered;
    try {
      await this.store(progress, batch.count > 0 ? [batch] : []);
      if (messages === 0) return;
      this.maxMessages *= 2;
      if (this.verdict && progress.offsets[this.verdict.partition] > this.verdict.offset) this.verdict = undefined;
      if (!reader.closed) healthy();
    } catch (error) {
      const isRefused = error instanceof Refusal && (error.kind === 'invalid' || error.kind === 'too-large');
      // Fewer messages may fit. One that does not is not a bad message, so it waits for more memory.
      const mayFitInParts = error instanceof Refusal && lacksMemory(error) && messages > 1;
      if (!(isRefused || mayFitInParts) || messages === 0 || reader.closed) return reader.fail(error);
      if (messages === 1) this.verdict = { ...last, reason: error.message };
      else this.maxMessages = Math.ceil(messages / 4);
      reader.close();
    }
  }
}
