import { createHash } from 'node:crypto';
import type { Store, StoreWrite } from '../store/store.js';

const PREFIX = 0x6e;

export const NOTE_KEYS = { from: Buffer.of(PREFIX), until: Buffer.of(PREFIX + 1) };

/** Small durable facts. They are saved in 256 buckets, so a checkpoint rewrites only those that changed. */
export class Notes {
  readonly all = new Map<string, string>();
  private readonly buckets = Array.from({ length: 256 }, () => new Set<string>());
  private readonly dirty = new Set<number>();

  set(key: string, value: string | null): void {
    const bucket = createHash('sha256').update(key).digest()[0];
    this.dirty.add(bucket);
    if (value === null) {
      this.all.delete(key);
      this.buckets[bucket].delete(key);
    } else {
      this.all.set(key, value);
      this.buckets[bucket].add(key);
    }
  }

  unsavedBuckets(): StoreWrite[] {
    return [...this.dirty].map((bucket) => {
      const entries = [...this.buckets[bucket]].map((key) => [key, this.all.get(key)]);
      return { kind: 'put', key: Buffer.of(PREFIX, bucket), value: Buffer.from(JSON.stringify(entries)) };
    });
  }

  markSaved(): void {
    this.dirty.clear();
  }

  async restore(store: Store): Promise<void> {
    for await (const { key, value } of store.range('state', NOTE_KEYS.from, NOTE_KEYS.until)) {
      for (const [name, text] of JSON.parse(value.toString()) as [string, string][]) {
        this.all.set(name, text);
        this.buckets[key[1]].add(name);
      }
    }
  }
}
