export interface Entry {
  key: string;
  /** Null removes the key. */
  value: Buffer | null;
  /** Where the values have versions, these must not go back within a key. */
  version?: number;
}

const SLACK = 10_000;
const MAX_NEW_KEYS = 250_000;

/** What waits to be published, in order: every change while the broker keeps up, and else each key's newest. */
export class Owed {
  /** The topic must be compared with the state anew: too many keys came and went, or the state was replaced. */
  isVoid = false;
  private entries: Entry[] = [];
  private collapseAt = SLACK;
  private maxKeys = MAX_NEW_KEYS;

  get size(): number {
    return this.entries.length;
  }

  /** The first difference is taken as it is, however large. */
  makeRoomFor(keys: number): void {
    this.collapseAt += 2 * keys;
    this.maxKeys += 2 * keys;
  }

  add(entries: Entry[]): void {
    if (this.isVoid) return;
    for (const entry of entries) this.entries.push(entry);
    if (this.entries.length < this.collapseAt) return;
    this.entries = [...new Map(this.entries.map((entry) => [entry.key, entry])).values()];
    this.collapseAt = 2 * this.entries.length + SLACK;
    this.isVoid = this.entries.length > this.maxKeys;
  }

  take(): Entry[] {
    const { entries } = this;
    this.entries = [];
    this.collapseAt = SLACK;
    return entries;
  }
}
