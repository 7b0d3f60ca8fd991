/** Each instance's copy of the cluster's lists, from which it answers reads. */
import { isoWindow } from '../collisions/bounds.js';
import type { TopDocument, Watch } from '../collisions/types.js';
import type { Attempt, Job } from '../kafka/task.js';
import { Wakeup } from '../kafka/wakeup.js';
import { Refusal } from '../rows/refusal.js';
import type { Lists } from '../service/facade.js';
import { rowsOf } from './merger.js';
import { HEAD, type Head, LIST, type Listed } from './messages.js';
import { extentOf, Tail } from './tail.js';
import { type Layout, openTopic } from './topics.js';

export interface Publication {
  head: Head | null;
  /** Null for a watch that is gone. */
  changes: Map<string, Listed | null>;
}

export class MergedLists implements Lists<Publication> {
  readonly listed = new Map<string, Listed>();
  head: Head | null = null;
  isLoaded = false;
  private readonly jsons = new Map<string, string>();

  apply({ head, changes }: Publication): string[] {
    const flipped = head?.flippedAt !== this.head?.flippedAt;
    if (flipped || head?.window?.until !== this.head?.window?.until) this.jsons.clear();
    const changed = [...changes]
      .filter(([no, listed]) => listed?.version !== this.listed.get(no)?.version)
      .map(([no]) => no);
    for (const [no, listed] of changes) {
      this.jsons.delete(no);
      if (listed) this.listed.set(no, listed);
      else this.listed.delete(no);
    }
    [this.head, this.isLoaded] = [head, true];
    return flipped ? [...new Set([...changed, ...this.listed.keys()])] : changed;
  }

  watches(): Watch[] {
    return Array.from(this.loaded().values(), ({ watch }) => ({ ...watch }));
  }

  watchOf(no: string): Watch | undefined {
    return this.loaded().get(no)?.watch;
  }

  document(watched: string): TopDocument | undefined {
    const listed = this.loaded().get(watched);
    if (!listed || !this.head) return undefined;
    const { flippedAt, catchingUp, window } = this.head;
    return {
      watched,
      version: Math.max(listed.version, flippedAt),
      catchingUp,
      window: isoWindow(window),
      top: rowsOf(listed.top),
    };
  }

  json(watched: string): string | undefined {
    if (this.loaded().has(watched) && !this.jsons.has(watched))
      this.jsons.set(watched, JSON.stringify(this.document(watched)));
    return this.jsons.get(watched);
  }

  private loaded(): Map<string, Listed> {
    if (!this.isLoaded) throw new Refusal('unavailable', "the cluster's lists have not been read from Kafka yet");
    return this.listed;
  }
}

export class Replica implements Job {
  readonly name = 'the lists';
  /** Woken after each fetch. */
  readonly moved = new Wakeup();
  /** All before it is in `lists`. */
  private offset = -1;

  /** `publish` must lead to `lists.apply`. */
  constructor(
    private readonly layout: Layout,
    readonly lists: MergedLists,
    private readonly publish: (publication: Publication) => void,
  ) {}

  /** Each attempt reads the whole topic, and shows nothing until it has: compaction leaves no earlier state whole. */
  async run(attempt: Attempt): Promise<void> {
    const topic = await openTopic(attempt.client, this.layout, 'lists');
    const tail = new Tail(attempt, topic, await extentOf(attempt, topic));
    let next: Publication = { head: null, changes: new Map([...this.lists.listed.keys()].map((no) => [no, null])) };
    const show = (): void => {
      this.publish(next);
      next = { head: next.head, changes: new Map() };
    };
    try {
      for (let isLoaded = false; ; await tail.wait()) {
        for (const message of tail.take()) {
          const [key, value] = [String(message.key()), JSON.parse(String(message.value()))];
          if (key === HEAD) next.head = value;
          else next.changes.set(key.slice(LIST.length), value);
          if (key === HEAD && isLoaded) show();
        }
        if (!isLoaded && tail.offset < tail.end) continue;
        if (!isLoaded) show();
        isLoaded = true;
        if (next.changes.size === 0) this.offset = tail.offset;
        attempt.healthy();
        this.moved.wake();
      }
    } finally {
      tail.close();
    }
  }

  /** Resolves once `lists` has all that is committed now. */
  async sync(attempt: Attempt): Promise<void> {
    const { end } = await extentOf(attempt, await openTopic(attempt.client, this.layout, 'lists'));
    while (this.offset < end) {
      attempt.stopping.throwIfAborted();
      await this.moved.wait(100);
    }
  }
}
