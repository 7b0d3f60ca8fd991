import type { Change } from '../engine/api.js';

type Note = Change & { kind: 'note' };

export const note = (key: string, value: string | null): Note => ({ kind: 'note', key, value });

/** Notes under one prefix, of which the oldest go once they outgrow a budget. Their values sort by age. */
export class NoteRing {
  private readonly sizes = new Map<string, number>();
  /** A Map's iterator sees later additions, and this one is never run to its end. */
  private readonly oldest = this.sizes.entries();
  /** Those whose removal may have been refused, with the write that carried it. */
  private readonly leaving: string[] = [];
  private size = 0;

  constructor(
    private readonly notes: ReadonlyMap<string, string>,
    readonly prefix: string,
    private readonly budget: number,
    private readonly sizeOf = (key: string, value: string): number => key.length + value.length,
  ) {
    const own = [...notes].filter(([key]) => key.startsWith(prefix));
    for (const [key, value] of own.sort(([, a], [, b]) => (a < b ? -1 : Number(a > b)))) this.count(key, value);
  }

  /** The change that puts a note in, then those that make room for it. */
  put(key: string, value: string): Note[] {
    this.count(key, value);
    const changes = [note(key, value), ...this.removeStraggler()];
    while (this.size > this.budget && this.sizes.size > 1) {
      const [old, size] = this.oldest.next().value as [string, number];
      this.sizes.delete(old);
      this.size -= size;
      this.leaving.push(old);
      changes.push(note(old, null));
    }
    return changes;
  }

  private removeStraggler(): Note[] {
    for (let key = this.leaving.shift(); key !== undefined; key = this.leaving.shift()) {
      if (!this.notes.has(key) || this.sizes.has(key)) continue;
      this.leaving.push(key);
      return [note(key, null)];
    }
    return [];
  }

  private count(key: string, value: string): void {
    this.size += this.sizeOf(key, value) - (this.sizes.get(key) ?? 0);
    this.sizes.set(key, this.sizeOf(key, value));
  }
}
