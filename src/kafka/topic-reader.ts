/**
 * Reads the committed messages of every partition of a topic, fetching ahead within a bound.
 *
 * In a backlog it merges the partitions by time. Read as they come, a thin partition would run days ahead of a
 * dense one and take the clock along, and all the dense one's rows would arrive late.
 */
import { type Codec, type Decompress, decompressor } from '../formats/codecs.js';
import { type KafkaClient, partitionsByLeader } from './client.js';
import type { Address } from './config.js';
import { fetch, type Topic } from './exchanges.js';
import { MessageCursor } from './message-cursor.js';
import { committedBatches, type RecordBatch } from './record-batch.js';
import { Wakeup } from './wakeup.js';

export interface ReadOptions {
  from: number[];
  /** The end of each partition as last seen. */
  ends: number[];
  /** Stops at `ends`, and does not follow. */
  finite?: boolean;
  /** The time in the message last returned. Without it, or where it gives none, the batch's own time serves. */
  eventTime?: () => number | undefined;
}

/** One partition. */
class Lane {
  readonly cursor: MessageCursor;
  /** Newest first, so that the next is popped. */
  queue: RecordBatch[] = [];
  queuedBytes = 0;
  fetchOffset: number;
  batchTime = 0;
  time = Number.NEGATIVE_INFINITY;
  private lastSample = Number.NEGATIVE_INFINITY;

  constructor(
    readonly partition: number,
    /** The offset after the message last returned. */
    public taken: number,
    public end: number,
  ) {
    this.cursor = new MessageCursor(partition);
    this.fetchOffset = taken;
  }

  get hasMessages(): boolean {
    return this.cursor.hasNext || this.queue.length > 0;
  }

  /** Markers and aborted records take up offsets too. */
  get position(): number {
    return this.hasMessages ? this.taken : this.fetchOffset;
  }

  /** The lesser of two samples, so that one wrong time does not send a partition to the back for good. */
  sampleTime(time: number): void {
    this.time = Math.min(time, this.lastSample);
    this.lastSample = time;
  }
}

/** A fetch asks for this much over all partitions, and twice as much is held at most. */
const FETCH_BYTES = 8 * 2 ** 20;
const MIN_PARTITION_BYTES = 128 * 1024;
const LONG_POLL_MS = 500;
/** How many messages a partition gives before the one furthest behind is chosen again. */
const TURN_MESSAGES = 256;

export class TopicReader {
  closed = false;
  /** Whether any fetch has been answered. */
  hasFetched = false;
  private readonly lanes: Lane[];
  private readonly partitionBytes: number;
  private readonly decompressors: Partial<Record<Codec, Decompress>> = {};
  private readonly arrived = new Wakeup();
  private readonly drained = new Wakeup();
  private turn: Lane | undefined;
  private turnLeft = 0;
  private failure: unknown;

  constructor(
    private readonly client: KafkaClient,
    private readonly topic: Topic,
    private readonly options: ReadOptions,
  ) {
    this.lanes = options.from.map((offset, partition) => new Lane(partition, offset, options.ends[partition]));
    this.partitionBytes = Math.max(MIN_PARTITION_BYTES, Math.floor(FETCH_BYTES / this.lanes.length));
    for (const { leader, partitions } of partitionsByLeader(topic)) {
      const lanes = partitions.map((partition) => this.lanes[partition]);
      this.keepFetching(leader, lanes).catch((error) => this.fail(error));
    }
  }

  /** Where to resume, for each partition. */
  get positions(): number[] {
    return this.lanes.map((lane) => lane.position);
  }

  get ends(): number[] {
    return this.lanes.map((lane) => lane.end);
  }

  get hasMessages(): boolean {
    return !this.closed && this.lanes.some((lane) => lane.hasMessages);
  }

  get caughtUp(): boolean {
    return this.lanes.every((lane) => lane.position >= lane.end);
  }

  /** The next message, good until the next call; null if one has to be waited for, or reading has ended. */
  next(): MessageCursor | null {
    while (!this.closed) {
      if (this.turnLeft === 0 || !this.turn?.cursor.hasNext) this.changeTurn();
      const lane = this.turn;
      if (!lane) return null;
      const { cursor } = lane;
      cursor.next();
      // A fetch starts with the whole batch that holds its offset.
      if (cursor.offset < lane.taken) continue;
      this.turnLeft--;
      lane.taken = cursor.offset + 1;
      return cursor;
    }
    return null;
  }

  /** Resolves after the next fetch, or on `close`. Rejects if reading has failed. */
  async wait(): Promise<void> {
    if (!this.closed) await this.arrived.wait(this.topic.partitions.length > 0 ? undefined : LONG_POLL_MS);
    if (this.failure) throw this.failure;
  }

  fail(error: unknown): void {
    if (!this.closed) this.failure = error;
    this.close();
  }

  close(): void {
    this.closed = true;
    this.arrived.wake();
    this.drained.wake();
  }

  private changeTurn(): void {
    this.turn?.sampleTime(this.options.eventTime?.() ?? this.turn.batchTime);
    this.turn = undefined;
    let oldest: Lane | undefined;
    for (const lane of this.lanes) {
      if (lane.position < lane.end && (!oldest || lane.time < oldest.time)) oldest = lane;
    }
    if (!oldest?.hasMessages) return;
    const batch = oldest.cursor.hasNext ? undefined : oldest.queue.pop();
    if (batch) {
      oldest.cursor.open(batch, batch.codec ? this.decompressors[batch.codec] : undefined);
      oldest.queuedBytes -= batch.bytes.length;
      oldest.batchTime = batch.newestTime;
      if (oldest.queuedBytes < this.partitionBytes) this.drained.wake();
    }
    this.turn = oldest;
    this.turnLeft = TURN_MESSAGES;
  }

  private async keepFetching(leader: Address, lanes: Lane[]): Promise<void> {
    const { finite } = this.options;
    const hasRoom = (lane: Lane): boolean => lane.queuedBytes < this.partitionBytes;
    const isBehind = (lane: Lane): boolean => lane.fetchOffset < lane.end;
    for (let round = 0; !this.closed; round++) {
      // A long poll for idle partitions would hold up a busy one that has room again a moment later.
      const mayPoll = !finite && lanes.every(hasRoom);
      if (!mayPoll && !lanes.some((lane) => hasRoom(lane) && isBehind(lane))) await this.drained.wait(LONG_POLL_MS);
      const wanted = lanes.filter((lane) => hasRoom(lane) && (!finite || isBehind(lane)));
      if (wanted.length === 0 || this.closed) continue;
      // Each takes a turn at the head of the request, where a batch of any size is returned.
      wanted.push(...wanted.splice(0, round % wanted.length));
      const waitMs = mayPoll && round > 0 ? LONG_POLL_MS : 0;
      const request = { topic: this.topic.name, partitions: wanted, partitionBytes: this.partitionBytes, waitMs };
      const { partitions } = await (await this.client.link(leader)).send(fetch(request));
      for (const fetched of partitions) {
        const lane = this.lanes[fetched.partition];
        const { batches, next } = committedBatches(fetched, lane.fetchOffset);
        for (const { codec } of batches) {
          if (codec) this.decompressors[codec] ??= await decompressor(codec);
        }
        lane.queuedBytes = batches.reduce((bytes, batch) => bytes + batch.bytes.length, lane.queuedBytes);
        lane.queue = batches.reverse().concat(lane.queue);
        lane.fetchOffset = next;
        // The broker notes the end before it reads, so a fetch can bring more.
        if (!finite) lane.end = Math.max(fetched.end, next);
      }
      this.hasFetched = true;
      this.arrived.wake();
    }
  }
}
