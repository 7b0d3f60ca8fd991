/** Keeps a shard up with its log. It resumes from its folder if the log reaches back that far, or else starts anew. */
import type { Log } from '../kafka/api.js';
import type { Topic } from '../kafka/exchanges.js';
import { Producer } from '../kafka/producer.js';
import type { Attempt, Job } from '../kafka/task.js';
import type { Refusal } from '../rows/refusal.js';
import { RocksStore } from '../store/rocks-store.js';
import { discard } from './folders.js';
import { type Barrier, type LogEntry, pack, type Report, resultOf, unpack } from './messages.js';
import { answerOnShard } from './questions.js';
import { Shard } from './shard.js';
import { type Extent, extentOf, Tail } from './tail.js';
import { type Layout, openTopic, trim } from './topics.js';

export interface ShardOptions extends Layout {
  shard: number;
  folder: string;
  memoryBytes: number;
}

const ROWS_A_COMMIT = 131_072;
const LISTS_A_REPORT = 1000;

export class ShardJob implements Job {
  readonly name: string;
  shard: Shard | undefined;
  private tail: Tail | undefined;

  constructor(
    private readonly options: ShardOptions,
    private readonly log: Log,
    private readonly onFault: (fault: Refusal) => void,
  ) {
    this.name = `shard ${options.shard}`;
  }

  get lag(): number {
    return Math.max(0, (this.tail?.end ?? 0) - (this.shard?.bookmark.offset ?? 0));
  }

  async run(attempt: Attempt): Promise<void> {
    const { client } = attempt;
    const { options } = this;
    const topic = await openTopic(client, options, 'shards', options.shard);
    const extent = await extentOf(attempt, topic);
    const shard = await this.shardFor(topic, extent);
    const producer = new Producer(client, await openTopic(client, options, 'reports'));
    const report = (reports: Report[]): Promise<void> => producer.send(reports.map((one) => pack(one)));
    const answers = await openTopic(client, options, 'answers');
    const tail = new Tail(attempt, topic, { start: shard.bookmark.offset, end: extent.end });
    this.tail = tail;
    // Part of the past may be gone from the log, so nothing is reported until the full barrier that this asks for.
    let isLive = false;
    try {
      await report([{ kind: 'started' }]);
      for (attempt.healthy(); ; await tail.wait()) {
        for (const message of tail.take()) {
          const { offset } = message;
          const entry = unpack<LogEntry>(message.value());
          isLive ||= entry.kind === 'barrier' && entry.isFull && offset >= extent.end;
          if (entry.kind === 'records') {
            shard.addRecords(offset, entry.clock, entry.batches);
            if (shard.heldRows >= ROWS_A_COMMIT) await shard.flush(offset + 1);
          } else if (entry.kind === 'remove') {
            await shard.flush(offset);
            await shard.remove(entry.objects, entry.isErasure);
          } else if (isLive && entry.kind === 'barrier') {
            await report(await this.pass(shard, entry, offset));
            const expired = shard.takeExpired();
            if (expired !== null) await trim(client, topic, expired, this.log);
          } else if (isLive && entry.kind === 'trails') {
            const { position, objects } = entry;
            for (const no of objects) await report([{ kind: 'trail', position, no, batches: await shard.trailOf(no) }]);
          } else if (isLive && entry.kind === 'question') {
            // The engine reads at this point of the log, and the rest of the work goes on beside ingest.
            this.answer(shard, entry, new Producer(client, answers)).catch((error) => tail.fail(error));
          }
        }
        await shard.flush(tail.offset);
      }
    } finally {
      tail.close();
    }
  }

  async close(): Promise<void> {
    const { shard } = this;
    this.shard = undefined;
    await shard?.close();
  }

  private async answer({ engine }: Shard, entry: LogEntry & { kind: 'question' }, answers: Producer): Promise<void> {
    const { shard, shape } = this.options;
    const result = await resultOf(() => answerOnShard(engine, entry.question, shard, shape.shards));
    await answers.send([pack({ kind: 'part', id: entry.id, shard, ...result }, 0, entry.member)]);
  }

  private async pass(shard: Shard, barrier: Barrier, offset: number): Promise<Report[]> {
    shard.moveClock(offset, barrier.clock);
    shard.changeWatches(barrier);
    await shard.flush(offset + 1);
    const lists = shard.takeLists();
    const count = Math.max(1, Math.ceil(lists.length / LISTS_A_REPORT));
    return Array.from({ length: count }, (_, at) => ({
      kind: 'lists',
      position: barrier.position,
      shard: this.options.shard,
      lists: lists.slice(at * LISTS_A_REPORT, (at + 1) * LISTS_A_REPORT),
      isLast: at === count - 1,
    }));
  }

  private async shardFor(topic: Topic, { start, end }: Extent): Promise<Shard> {
    const { folder, memoryBytes, shape } = this.options;
    const open = async (): Promise<Shard> =>
      Shard.open({ store: await RocksStore.open(folder), memoryBytes, onFault: this.onFault }, shape);
    this.shard ??= await open().catch(async ({ message }: Error) => {
      this.log.warn({ problem: message }, `${this.name}: its folder cannot be opened, and is made anew`);
      await discard(folder);
      return open();
    });
    const stored = this.shard.rewind();
    if (stored?.topicId === topic.id && stored.offset >= start && stored.offset <= end) {
      this.log.info({ lag: end - stored.offset }, `${this.name}: resuming from its folder`);
      return this.shard;
    }
    if (stored) {
      await this.close();
      await discard(folder);
    }
    this.shard ??= await open();
    this.shard.bookmark = { topicId: topic.id, offset: start, newest: null };
    this.log.info({ lag: end - start }, `${this.name}: building from its log`);
    return this.shard;
  }
}
