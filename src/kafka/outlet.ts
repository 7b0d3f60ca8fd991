/**
 * Keeps a compacted topic equal to a keyed state. Each attempt reads the topic back and publishes the difference,
 * then follows the changes. So nothing that is owed has to be stored, tombstones included, and an outage costs no memory.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Log, OutletStatus } from './api.js';
import type { KafkaClient } from './client.js';
import type { Topic } from './exchanges.js';
import type { Header } from './message-cursor.js';
import { type Entry, Owed } from './owed.js';
import { type PlacedMessage, partitionOf } from './producer.js';
import { ORIGIN_HEADER, type Published, readBack, VERSION_HEADER } from './read-back.js';
import type { Attempt, Job } from './task.js';
import { Wakeup } from './wakeup.js';

export interface Subscriber {
  /** The whole state. It is called once, and first. */
  snapshot(entries: Entry[]): void;
  change(entries: Entry[]): void;
  /** No more changes will come. */
  end(): void;
}

export interface Feed {
  /** Marks this feed's messages. Keys that others have put on the topic are never tombstoned. */
  origin: string;
  topic: string;
  /** Reports only what is durable. Resolves to the way to stop. */
  subscribe(subscriber: Subscriber, client: KafkaClient): Promise<() => void>;
}

export type Send = (messages: PlacedMessage[]) => Promise<void>;

/** Called before the topic is read back. No earlier attempt's message may land behind one that it sends. */
export type Fence = (attempt: Attempt, topic: Topic) => Promise<Send>;

/** Small segments keep the part that compaction has not reached short, and the lag puts a limit on an erased key's life. */
export const OUTLET_SETTINGS = {
  'cleanup.policy': 'compact',
  'segment.bytes': String(64 * 2 ** 20),
  'max.compaction.lag.ms': String(3_600_000),
};

/** How often to look whether the topic was deleted, and has to be filled again. */
const CHECK_MS = 5000;

const ENTRIES_A_TURN = 48;

/** This thread also answers reads, so it lets them in between. */
async function mapInTurns(entries: Entry[], toMessage: (entry: Entry) => PlacedMessage): Promise<PlacedMessage[]> {
  const messages: PlacedMessage[] = [];
  for (const entry of entries) if (messages.push(toMessage(entry)) % ENTRIES_A_TURN === 0) await nextTurn();
  return messages;
}

export class Outlet implements Job {
  readonly name: string;
  private owed = new Owed();
  private sending: Entry[] = [];
  private published = 0;
  /** Sent but not acknowledged: the topic may yet take these, after it has been read back. */
  private readonly doubtful = new Set<string>();

  constructor(
    private readonly feed: Feed,
    private readonly fence: Fence,
    private readonly log: Log,
  ) {
    this.name = `${feed.origin} to topic ${feed.topic}`;
  }

  status(): OutletStatus {
    return { topic: this.feed.topic, owed: this.owed.size + this.sending.length, published: this.published };
  }

  async run(attempt: Attempt): Promise<void> {
    const { client, stopping } = attempt;
    const topic = await client.ensureTopic(this.feed.topic, OUTLET_SETTINGS);
    await this.checkCompaction(client);
    const send = await this.fence(attempt, topic);
    const found = await readBack(client, topic, this.feed.origin);
    // A key stays in its partition when partitions are added, or readers would get its versions out of order.
    const strays = new Map<string, number>();
    for (const [key, { partition }] of found) {
      if (partition !== partitionOf(Buffer.from(key), topic)) strays.set(key, partition);
    }

    const owed = new Owed();
    this.owed = owed;
    const wakeup = new Wakeup();
    const wake = (): void => wakeup.wake();
    const change = (entries: Entry[]): void => {
      owed.add(entries);
      wake();
    };
    const snapshot = (entries: Entry[]): void => {
      owed.makeRoomFor(entries.length + found.size);
      change(this.difference(entries, found));
      found.clear();
    };
    const end = (): void => {
      owed.isVoid = true;
      wake();
    };
    const unsubscribe = await this.feed.subscribe({ snapshot, change, end }, client);
    stopping.addEventListener('abort', wake);
    try {
      await this.publish(attempt, topic, send, strays, wakeup);
    } finally {
      stopping.removeEventListener('abort', wake);
      unsubscribe();
      owed.take();
    }
  }

  private async publish(
    attempt: Attempt,
    topic: Topic,
    send: Send,
    strays: Map<string, number>,
    wakeup: Wakeup,
  ): Promise<void> {
    const { client, stopping, healthy } = attempt;
    const origin: Header = [ORIGIN_HEADER, Buffer.from(this.feed.origin)];
    const toMessage = ({ key: text, value, version }: Entry): PlacedMessage => {
      const key = Buffer.from(text);
      const headers: Header[] =
        version === undefined ? [origin] : [origin, [VERSION_HEADER, Buffer.from(`${version}`)]];
      return { partition: strays.get(text) ?? partitionOf(key, topic), key, value, headers };
    };
    let checkAt = Date.now() + CHECK_MS;
    while (!this.owed.isVoid) {
      const isLast = stopping.aborted;
      this.sending = this.owed.take();
      if (this.sending.length > 0) {
        try {
          await send(await mapInTurns(this.sending, toMessage));
        } catch (error) {
          for (const { key } of this.sending) this.doubtful.add(key);
          throw error;
        }
        this.published += this.sending.length;
        this.sending = [];
        this.doubtful.clear();
      }
      healthy();
      if (isLast) return;
      if (this.owed.size === 0 && !this.owed.isVoid && !stopping.aborted) await wakeup.wait(CHECK_MS);
      if (Date.now() < checkAt) continue;
      checkAt = Date.now() + CHECK_MS;
      if ((await client.topic(topic.name))?.id !== topic.id) return;
    }
  }

  /** What brings the topic from what was found there to `entries`. */
  private difference(entries: Entry[], found: Map<string, Published>): Entry[] {
    const gone = new Set([...found.keys(), ...this.doubtful]);
    const owed: Entry[] = [];
    let restarted = 0;
    for (const entry of entries) {
      const there = found.get(entry.key);
      gone.delete(entry.key);
      if (there && entry.version !== undefined && there.version > entry.version) {
        owed.push({ key: entry.key, value: null });
        restarted++;
      }
      if (!there || this.doubtful.has(entry.key) || there.value !== entry.value?.toString('latin1')) owed.push(entry);
    }
    if (restarted > 0) {
      const message =
        'the topic is ahead of this data folder, as after a restore: each key starts anew behind a tombstone';
      this.log.warn({ topic: this.feed.topic, keys: restarted }, message);
    }
    return owed.concat([...gone].map((key) => ({ key, value: null })));
  }

  /** A consumer that came first may have had the broker create the topic with its defaults. */
  private async checkCompaction(client: KafkaClient): Promise<void> {
    const { topic } = this.feed;
    const policy = await client.topicSetting(topic, 'cleanup.policy').catch(() => 'compact');
    if (policy !== 'compact')
      this.log.warn({ topic, policy }, 'retention will drop current values: set cleanup.policy=compact');
  }
}
