import { compareWords } from '../rows.js';

const MAX_INSERTION_SORT = 16;
/** Few enough that the end of each stays in the processor's cache. */
const MAX_BUCKETS = 1024;

/** The numbers of the rows of `words`, in the order of their first `keyWidth` words. */
export function sortByKey(words: Float64Array, width: number, keyWidth: number): Int32Array {
  const rows = new Int32Array(words.length / width);
  for (let row = 0; row < rows.length; row++) rows[row] = row;
  const sort = new BucketSort(rows, words, width, keyWidth);
  sort.byColumn(0, rows.length, 0);
  return sort.rows;
}

/** Spreads rows over buckets by one column's value, and sorts each bucket in turn. It seldom needs the last columns. */
class BucketSort {
  /** Beside each row, its word in the column in hand. */
  private readonly keys: Float64Array;
  private readonly spareKeys: Float64Array;
  private readonly spareRows: Int32Array;
  private readonly ends = new Int32Array(MAX_BUCKETS + 2);

  constructor(
    readonly rows: Int32Array,
    private readonly words: Float64Array,
    private readonly width: number,
    private readonly keyWidth: number,
  ) {
    this.keys = new Float64Array(rows.length);
    this.spareKeys = new Float64Array(rows.length);
    this.spareRows = new Int32Array(rows.length);
  }

  /** The rows from `from` up to `until` agree in the columns before `column`. */
  byColumn(from: number, until: number, column: number): void {
    if (column === this.keyWidth) return;
    const { rows, keys, words, width } = this;
    for (let i = from; i < until; i++) keys[i] = words[rows[i] * width + column];
    this.byKeys(from, until, column);
  }

  private byKeys(from: number, until: number, column: number): void {
    if (until - from <= MAX_INSERTION_SORT) {
      this.insert(from, until, column);
      return;
    }
    const { lowest, highest, areEqual } = rangeOf(this.keys, from, until);
    const buckets = Math.min(MAX_BUCKETS, (until - from) >> 1);
    const scale = lowest === highest ? 1 : (buckets - 0.5) / (highest - lowest);
    if (areEqual) this.byColumn(from, until, column + 1);
    else if (!(scale > 0 && scale < Number.POSITIVE_INFINITY)) this.compare(from, until, column);
    else {
      for (const end of this.distribute(from, until, lowest, scale, buckets)) {
        if (from + 1 < end) this.byKeys(from, end, column);
        from = end;
      }
    }
  }

  /** Returns where each bucket ends. NULL has the last to itself. */
  private distribute(from: number, until: number, lowest: number, scale: number, buckets: number): number[] {
    const { rows, keys, spareRows, spareKeys, ends } = this;
    ends.fill(0, 0, buckets + 2);
    for (let i = from; i < until; i++) {
      spareRows[i] = rows[i];
      spareKeys[i] = keys[i];
      ends[(Math.min((keys[i] - lowest) * scale, buckets) | 0) + 1]++;
    }
    const filled: number[] = [];
    ends[0] = from;
    for (let bucket = 1; bucket < buckets + 2; bucket++) {
      ends[bucket] += ends[bucket - 1];
      if (ends[bucket] > ends[bucket - 1]) filled.push(ends[bucket]);
    }
    for (let i = from; i < until; i++) {
      const to = ends[Math.min((spareKeys[i] - lowest) * scale, buckets) | 0]++;
      rows[to] = spareRows[i];
      keys[to] = spareKeys[i];
    }
    return filled;
  }

  private insert(from: number, until: number, column: number): void {
    const { rows, keys } = this;
    for (let next = from + 1; next < until; next++) {
      const row = rows[next];
      const key = keys[next];
      let to = next;
      for (; to > from && keys[to - 1] >= key; to--) {
        if (keys[to - 1] === key && this.order(rows[to - 1], row, column + 1) <= 0) break;
        rows[to] = rows[to - 1];
        keys[to] = keys[to - 1];
      }
      rows[to] = row;
      keys[to] = key;
    }
  }

  /** For words too far apart, or too close together, to divide the distance between them. */
  private compare(from: number, until: number, column: number): void {
    this.rows.subarray(from, until).sort((a, b) => this.order(a, b, column));
  }

  private order(a: number, b: number, column: number): number {
    const { words, width } = this;
    return compareWords(words, a * width + column, words, b * width + column, this.keyWidth - column);
  }
}

/** `highest` leaves out NULL. */
function rangeOf(
  keys: Float64Array,
  from: number,
  until: number,
): { lowest: number; highest: number; areEqual: boolean } {
  let lowest = Number.MAX_VALUE;
  let highest = -Number.MAX_VALUE;
  let areEqual = true;
  for (let i = from; i < until; i++) {
    const key = keys[i];
    if (key !== keys[from]) areEqual = false;
    if (key < lowest) lowest = key;
    if (key > highest && key <= Number.MAX_VALUE) highest = key;
  }
  return { lowest, highest, areEqual };
}
