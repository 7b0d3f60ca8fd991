/** How the times of some files are spread, to tell the few that would empty the window from the rest. */
import { type Batch, Op } from '../../rows/batch.js';
import { DAY_MS } from '../../rows/time-zone.js';
import type { TableWindow } from '../../rows/types.js';

const MAX_STRAY_SHARE = 0.01;

/** Rows that lie within a day of each other, and in one slice. */
interface Bucket {
  oldest: number;
  newest: number;
  count: number;
}

export class TimeSpread {
  private readonly buckets = new Map<number, Bucket>();
  private readonly bucketMs: number;

  constructor(private readonly window: TableWindow) {
    // Whole minutes keep the buckets few when slices are very short.
    this.bucketMs = Math.min(Math.max(window.sliceMs, 60_000), DAY_MS);
  }

  add({ columns, ops, count }: Batch): void {
    const times = columns[this.window.timeColumn];
    let key = Number.NaN;
    let bucket: Bucket | undefined;
    for (let row = 0; row < count; row++) {
      const time = times[row];
      if (!Number.isFinite(time) || ops?.[row] === Op.delete) continue;
      if (!bucket || Math.floor(time / this.bucketMs) !== key) {
        key = Math.floor(time / this.bucketMs);
        bucket = this.buckets.get(key);
        if (!bucket) {
          bucket = { oldest: time, newest: time, count: 0 };
          this.buckets.set(key, bucket);
        }
      }
      bucket.count++;
      if (time < bucket.oldest) bucket.oldest = time;
      if (time > bucket.newest) bucket.newest = time;
    }
  }

  /**
   * The last time that can be trusted, if under 1% of the rows lie more than a day after it and would evict some of
   * the rest. Rows before `vouchedUntil` are trusted whatever their times.
   */
  lastTrusted(vouchedUntil = Number.NEGATIVE_INFINITY): number | null {
    const buckets = [...this.buckets.values()].sort((a, b) => a.oldest - b.oldest);
    const total = buckets.reduce((sum, { count }) => sum + count, 0);
    const followsGap = (index: number): boolean => buckets[index].oldest - buckets[index - 1].newest > DAY_MS;
    let before = 0;
    let oldestHeld = 0;
    for (let first = 1; first < buckets.length; first++) {
      const rest = buckets[first - 1];
      before += rest.count;
      while (!this.holds(buckets[oldestHeld].newest, rest.newest)) oldestHeld++;
      if (!followsGap(first) || total - before >= total * MAX_STRAY_SHARE) continue;
      let last = first;
      while (last + 1 < buckets.length && !followsGap(last + 1)) last++;
      const { newest } = buckets[last];
      if (newest < vouchedUntil || this.holds(buckets[oldestHeld].oldest, newest)) continue;
      return Math.max(rest.newest, vouchedUntil - 1);
    }
    return null;
  }

  private holds(time: number, clock: number): boolean {
    const { sliceMs, slices } = this.window;
    return Math.floor(time / sliceMs) > Math.floor(clock / sliceMs) - slices;
  }
}
