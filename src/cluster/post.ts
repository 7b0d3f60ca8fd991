/** An instance's requests to the leader, and what comes back: outcomes, shards' answers and the others' presence. */
import { type PlacedMessage, Producer } from '../kafka/producer.js';
import type { Attempt, Job } from '../kafka/task.js';
import { Wakeup } from '../kafka/wakeup.js';
import { Refusal } from '../rows/refusal.js';
import {
  type Answer,
  type Order,
  type Presence,
  pack,
  type Question,
  type Result,
  unpack,
  valueIn,
} from './messages.js';
import type { MergedLists } from './replica.js';
import { extentOf, Tail } from './tail.js';
import { type Layout, MAX_MESSAGE_BYTES, openTopic } from './topics.js';

export interface PostOptions extends Layout {
  member: string;
  lists: MergedLists;
  members(): string[];
  progress(): Pick<Presence, 'shards' | 'sources'>;
}

interface Errand {
  /** Null once it is on its way. */
  unsent: PlacedMessage | null;
  outcome?: Answer & { kind: 'outcome' };
  parts: Map<number, Result>;
  failure?: Refusal;
}

/** Longer than it takes the group to notice that an instance is gone. */
const PATIENCE_MS = 45_000;
const PATIENCE_AT_STOP_MS = 2000;
const PRESENCE_MS = 1000;
const MAY_APPLY = 'A write may still be applied, so repeat it with the same Idempotency-Key.';

export class Post implements Job {
  readonly name = 'requests';
  readonly presences = new Map<string, Presence>();
  private readonly errands = new Map<number, Errand>();
  private readonly heard = new Wakeup();
  private readonly toSend = new Wakeup();
  private lastId = 0;
  private lastDeadline = Number.POSITIVE_INFINITY;

  constructor(private readonly options: PostOptions) {}

  /**
   * Resolves to the leader's answer, once every instance shows what the order did. Orders are carried out in the order
   * of the calls. With `until`, it waits for as long as that takes.
   */
  send(order: Order, until?: AbortSignal): Promise<unknown> {
    return this.onErrand(order, until, async ({ outcome }) => valueIn(outcome ?? {}));
  }

  /** Resolves to the answers of `count` shards, in order of shard. */
  ask<Part>(question: Question, count: number): Promise<Part[]> {
    return this.onErrand({ kind: 'question', question }, undefined, async (errand) => {
      while (errand.parts.size < count) {
        if (errand.failure) throw errand.failure;
        if ((this.options.lists.head?.term ?? 0) > (errand.outcome?.position ?? 0)) {
          throw new Refusal('unavailable', 'a shard has moved meanwhile. Try again shortly.');
        }
        await this.heard.wait();
      }
      return [...errand.parts].sort(([a], [b]) => a - b).map(([, part]) => valueIn(part) as Part);
    });
  }

  /** To be called when the lists or the members have changed, or a signal has been aborted. */
  notify(): void {
    this.heard.wake();
    this.toSend.wake();
  }

  /** So that a stop does not wait long for a cluster that is stopping too. */
  hurry(): void {
    this.lastDeadline = Date.now() + PATIENCE_AT_STOP_MS;
  }

  async run(attempt: Attempt): Promise<void> {
    const { client } = attempt;
    const [inbox, answers] = [
      await openTopic(client, this.options, 'inbox'),
      await openTopic(client, this.options, 'answers'),
    ];
    const { end } = await extentOf(attempt, answers);
    const tail = new Tail(attempt, answers, { start: end, end });
    const sending = this.keepSending(new Producer(client, inbox), new Producer(client, answers), tail).catch((error) =>
      tail.fail(error),
    );
    try {
      for (attempt.healthy(); ; await tail.wait()) {
        for (const message of tail.take()) {
          const key = message.key();
          if (key === null || String(key) === this.options.member) this.hear(unpack<Answer>(message.value()));
        }
        this.heard.wake();
      }
    } finally {
      tail.close();
      this.toSend.wake();
      await sending;
      const failure = new Refusal('unavailable', `the connection to Kafka was lost. ${MAY_APPLY}`);
      for (const errand of this.errands.values()) if (!errand.unsent) errand.failure = failure;
      this.heard.wake();
    }
  }

  private async onErrand<Value>(
    order: Order,
    until: AbortSignal | undefined,
    finish: (errand: Errand) => Promise<Value>,
  ): Promise<Value> {
    const id = ++this.lastId;
    const errand: Errand = { unsent: pack({ ...order, member: this.options.member, id }), parts: new Map() };
    if ((errand.unsent?.value?.length ?? 0) >= MAX_MESSAGE_BYTES - 1024) {
      throw new Refusal('too-large', 'this is more than a cluster takes at once: send it in parts');
    }
    this.errands.set(id, errand);
    this.toSend.wake();
    try {
      for (const deadline = Date.now() + PATIENCE_MS; !this.isShown(errand); await this.heard.wait(PRESENCE_MS)) {
        until?.throwIfAborted();
        if (errand.failure) throw errand.failure;
        if (until || Date.now() < Math.min(deadline, this.lastDeadline)) continue;
        const cause = errand.unsent
          ? 'Kafka is out of reach.'
          : `a shard is not ready, and /v1/status says which. ${MAY_APPLY}`;
        throw new Refusal('unavailable', cause);
      }
      return await finish(errand);
    } finally {
      this.errands.delete(id);
    }
  }

  private isShown({ outcome }: Errand): boolean {
    const { member, members, lists } = this.options;
    if (!outcome || !members().includes(member) || (lists.head?.position ?? 0) < outcome.position) return false;
    return members().every(
      (other) => other === member || (this.presences.get(other)?.position ?? 0) >= outcome.position,
    );
  }

  private hear(answer: Answer): void {
    if (answer.kind === 'presence') this.presences.set(answer.member, answer);
    else if (answer.kind === 'part') this.errands.get(answer.id)?.parts.set(answer.shard, answer);
    else Object.assign(this.errands.get(answer.id) ?? {}, { outcome: answer });
  }

  private async keepSending(inbox: Producer, answers: Producer, tail: Tail): Promise<void> {
    const { member, lists, progress } = this.options;
    for (let told = { position: -1, at: 0 }; !tail.isClosed;) {
      const requests = [...this.errands.values()].flatMap((errand) => errand.unsent ?? []);
      const position = lists.head?.position ?? 0;
      const isPresenceDue = position !== told.position || Date.now() >= told.at + PRESENCE_MS;
      for (const errand of this.errands.values()) errand.unsent = null;
      if (isPresenceDue) told = { position, at: Date.now() };
      const presence = isPresenceDue ? [pack({ kind: 'presence', member, position, ...progress() })] : [];
      if (requests.length > 0 || isPresenceDue) await Promise.all([inbox.send(requests), answers.send(presence)]);
      else await this.toSend.wait(told.at + PRESENCE_MS - Date.now());
    }
  }
}
