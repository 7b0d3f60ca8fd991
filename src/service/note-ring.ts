import type { Change } from '../engine/api.js';

export const note = (key: string, value: string | null): Change => ({ kind: 'note', key, value });

/** Notes under one prefix, of which the oldest go once they outgrow a budget. Their values sort by age. */
export class NoteRing {
  private readonly sizes = new Map<string, number>();
  /** A Map's iterator sees later additions, and this one is never run to its end. */
  private readonly oldest = this.sizes.entries();
  private bytes = 0;

  constructor(
    notes: ReadonlyMap<string, string>,
    readonly prefix: string,
    private readonly maxBytes: number,
  ) {
    const own = [...notes].filter(([key]) => key.startsWith(prefix));
    for (const [key, value] of own.sort(([, a], [, b]) => (a < b ? -1 : Number(a > b)))) this.count(key, value);
  }

  /** The changes that put a note in, and make room for it. */
  put(key: string, value: string): Change[] {
    this.count(key, value);
    const changes = [note(key, value)];
    while (this.bytes > this.maxBytes && this.sizes.size > 1) {
      const [old, size] = this.oldest.next().value as [string, number];
      this.sizes.delete(old);
      this.bytes -= size;
      changes.push(note(old, null));
    }
    return changes;
  }

  private count(key: string, value: string): void {
    this.bytes += key.length + value.length - (this.sizes.get(key) ?? 0);
    this.sizes.set(key, key.length + value.length);
  }
}
