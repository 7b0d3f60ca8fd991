import { EARLIEST, KafkaClient, LATEST } from '../kafka/client.js';
import type { Topic } from '../kafka/exchanges.js';
import type { MessageCursor } from '../kafka/message-cursor.js';
import type { Attempt } from '../kafka/task.js';
import { TopicReader } from '../kafka/topic-reader.js';

/** The first offset that a partition holds, and the one after its last committed message. */
export interface Extent {
  start: number;
  end: number;
}

export async function extentOf({ client }: Attempt, topic: Topic): Promise<Extent> {
  const [start, end] = await Promise.all([EARLIEST, LATEST].map((time) => client.offsets(topic, time)));
  return { start: start[topic.partitions[0]], end: end[topic.partitions[0]] };
}

/** Follows a topic that is narrowed to one partition, until it is closed or the attempt is stopped. */
export class Tail {
  /** Its own, since a client's long polls of one broker wait for each other. */
  private readonly client: KafkaClient;
  private readonly reader: TopicReader;
  private readonly partition: number;

  constructor(
    private readonly attempt: Attempt,
    topic: Topic,
    { start, end }: Extent,
  ) {
    [this.partition] = topic.partitions;
    const only = (offset: number): number[] => topic.leaders.map((_, other) => (other === this.partition ? offset : 0));
    this.client = new KafkaClient(attempt.client.config);
    this.reader = new TopicReader(this.client, topic, { from: only(start), ends: only(end) });
    attempt.stopping.addEventListener('abort', this.close);
    if (attempt.stopping.aborted) this.close();
  }

  /** The offset after what has been taken. */
  get offset(): number {
    return this.reader.positions[this.partition];
  }

  get end(): number {
    return this.reader.ends[this.partition];
  }

  get isClosed(): boolean {
    return this.reader.closed;
  }

  /** The messages that have been fetched. Each is good until the next. */
  *take(): Iterable<MessageCursor> {
    for (let message = this.reader.next(); message; message = this.reader.next()) yield message;
  }

  /** Resolves once there may be messages, and within a second anyway. Throws once reading has ended. */
  async wait(): Promise<void> {
    if (!this.reader.hasMessages) await this.reader.wait();
    this.attempt.stopping.throwIfAborted();
  }

  /** Has `wait` throw, for work that goes on beside the reading. */
  fail(error: unknown): void {
    this.reader.fail(error);
  }

  readonly close = (): void => {
    this.attempt.stopping.removeEventListener('abort', this.close);
    this.reader.close();
    this.client.close();
  };
}
