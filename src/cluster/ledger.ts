import type { Topic } from '../kafka/exchanges.js';
import type { PlacedMessage } from '../kafka/producer.js';
import type { Attempt } from '../kafka/task.js';
import { keyed } from './messages.js';
import { extentOf, Tail } from './tail.js';

/** The leader's notes, on a compacted topic. What is set here counts once `takeChanges` has been committed. */
export class Ledger {
  private readonly changed = new Set<string>();

  constructor(readonly notes: Map<string, string>) {}

  /** Only for a leader that has fenced those before it. */
  static async load(attempt: Attempt, topic: Topic): Promise<Ledger> {
    const notes = new Map<string, string>();
    const tail = new Tail(attempt, topic, await extentOf(attempt, topic));
    try {
      while (tail.offset < tail.end) {
        await tail.wait();
        for (const message of tail.take()) {
          const [key, value] = [String(message.key()), message.value()];
          if (value) notes.set(key, String(value));
          else notes.delete(key);
        }
      }
    } finally {
      tail.close();
    }
    return new Ledger(notes);
  }

  set(key: string, value: string | null): void {
    if ((this.notes.get(key) ?? null) === value) return;
    if (value === null) this.notes.delete(key);
    else this.notes.set(key, value);
    this.changed.add(key);
  }

  read<Value>(key: string, fallback: Value): Value {
    const value = this.notes.get(key);
    return value === undefined ? fallback : JSON.parse(value);
  }

  /** Sets a note to JSON. */
  write(key: string, value: unknown): void {
    this.set(key, value === null ? null : JSON.stringify(value));
  }

  under(prefix: string): [string, string][] {
    return [...this.notes].filter(([key]) => key.startsWith(prefix));
  }

  takeChanges(): PlacedMessage[] {
    const messages = Array.from(this.changed, (key) => keyed(key, this.notes.get(key) ?? null));
    this.changed.clear();
    return messages;
  }
}
