/**
 * The batch scan. Slice by slice, it marks where the watched objects were, then passes once over everyone's
 * records. It shares no logic with the compiler, so that their agreement means something.
 */
import { setImmediate } from 'node:timers/promises';
import type { Words } from '../engine/api.js';

/** Records of one slice, as the words of no, ct, lac and ci. An object's records are adjacent. */
export interface Records {
  count: number;
  columns: Float64Array[];
}

export type Names = Pick<Words, 'textCount' | 'text' | 'findText' | 'compareText'>;

export interface Candidate {
  word: number;
  collisions: number;
  mismatches: number;
}

/** Gives a slice's records, each time it is called. Where it is given an object, it may leave out the others'. */
export type ReadSlice = (object?: number) => AsyncIterable<Records> | Iterable<Records>;

/** Where the watched objects were in one slice. */
class Marks {
  /** Quadruples of lac, ci, watch and the next mark in the same bucket. */
  readonly visits: number[] = [];
  /** Triples of watch, lac and ci: the last place of each watch that was seen. */
  readonly lastPlaces: number[] = [];

  /** Chains the marks by place, leaving out repeats. A watch's marks are adjacent, so its own lead any chain. */
  index(): { buckets: Int32Array; visits: Int32Array; lastPlaces: Int32Array } {
    const visits = Int32Array.from(this.visits);
    const buckets = new Int32Array(2 ** Math.ceil(Math.log2(visits.length + 1024))).fill(-1);
    for (let mark = 0; mark < visits.length; mark += 4) {
      const bucket = hashPlace(visits[mark], visits[mark + 1]) & (buckets.length - 1);
      let repeat = false;
      for (let own = buckets[bucket]; own >= 0 && visits[own + 2] === visits[mark + 2]; own = visits[own + 3]) {
        repeat ||= visits[own] === visits[mark] && visits[own + 1] === visits[mark + 1];
      }
      if (repeat) continue;
      visits[mark + 3] = buckets[bucket];
      buckets[bucket] = mark;
    }
    return { buckets, visits, lastPlaces: Int32Array.from(this.lastPlaces) };
  }
}

const hashPlace = (lac: number, ci: number): number => (Math.imul(lac, 0x9e3779b1) + ci) | 0;

/** Most rows are passed over here. The loop stands alone because it then compiles to much less. */
function nextMarked(buckets: Int32Array, lac: Float64Array, ci: Float64Array, from: number, count: number): number {
  const mask = buckets.length - 1;
  let row = from;
  while (row < count && buckets[hashPlace(lac[row] | 0, ci[row] | 0) & mask] < 0) row++;
  return row;
}

/** Counts collisions and mismatches between some watched objects and everyone. */
export class Tally {
  records = 0;
  /** By watch: whether it has any record. */
  readonly seen: Uint8Array;
  /** By text number: the watch, counting from 1. */
  private readonly watchOf: Int32Array;
  /** By text number, then by watch. */
  private readonly collisions: Uint32Array;
  private readonly mismatches: Uint32Array;

  /** `watched` holds distinct text numbers, or -1 for an object that no record names. */
  constructor(
    private readonly names: Names,
    private readonly watched: number[],
  ) {
    this.seen = new Uint8Array(watched.length);
    this.watchOf = new Int32Array(names.textCount);
    this.collisions = new Uint32Array(names.textCount * watched.length);
    this.mismatches = new Uint32Array(names.textCount * watched.length);
    for (const [watch, word] of watched.entries()) if (word >= 0) this.watchOf[word] = watch + 1;
  }

  /** Several slices may be added at once. */
  async addSlice(read: ReadSlice): Promise<void> {
    const marks = new Marks();
    for await (const records of read(this.watched.length === 1 ? this.watched[0] : undefined))
      this.mark(records, marks);
    const { buckets, visits, lastPlaces } = marks.index();
    for await (const records of read()) {
      this.records += records.count;
      if (lastPlaces.length === 0) continue;
      this.countCollisions(records, buckets, visits);
      this.countMismatches(records, lastPlaces);
      // The scan shares its thread with ingest.
      await setImmediate();
    }
  }

  /** Everyone who collided with a watch, in no order. */
  candidates(watch: number): Candidate[] {
    const { collisions, mismatches, watched } = this;
    const found: Candidate[] = [];
    for (let word = 0, pair = watch; pair < collisions.length; word++, pair += watched.length) {
      if (collisions[pair] === 0 || word === watched[watch]) continue;
      found.push({ word, collisions: collisions[pair], mismatches: mismatches[pair] });
    }
    return found;
  }

  private mark({ count, columns }: Records, marks: Marks): void {
    const [no, , lac, ci] = columns;
    for (let first = this.nextWatched(no, 0, count), end = 0; first < count; first = this.nextWatched(no, end, count)) {
      const watch = this.watchOf[no[first]] - 1;
      for (end = first; end < count && no[end] === no[first]; end++) marks.visits.push(lac[end], ci[end], watch, -1);
      const last = this.lastOf(columns, first, end);
      marks.lastPlaces.push(watch, lac[last], ci[last]);
      this.seen[watch] = 1;
    }
  }

  private nextWatched(no: Float64Array, from: number, count: number): number {
    const { watchOf } = this;
    let row = from;
    while (row < count && watchOf[no[row] | 0] === 0) row++;
    return row;
  }

  private countCollisions({ count, columns }: Records, buckets: Int32Array, visits: Int32Array): void {
    const [no, , lac, ci] = columns;
    const { collisions } = this;
    const width = this.watched.length;
    /** By watch: the object whose collision in this slice was counted last. */
    const counted = new Int32Array(width).fill(-1);
    for (
      let row = nextMarked(buckets, lac, ci, 0, count);
      row < count;
      row = nextMarked(buckets, lac, ci, row + 1, count)
    ) {
      if (row > 0 && no[row] === no[row - 1] && ci[row] === ci[row - 1] && lac[row] === lac[row - 1]) continue;
      const object = no[row] | 0;
      const area = lac[row] | 0;
      const cell = ci[row] | 0;
      for (let mark = buckets[hashPlace(area, cell) & (buckets.length - 1)]; mark >= 0; mark = visits[mark + 3]) {
        const watch = visits[mark + 2];
        if (visits[mark] !== area || visits[mark + 1] !== cell || counted[watch] === object) continue;
        counted[watch] = object;
        collisions[object * width + watch]++;
      }
    }
  }

  private countMismatches({ count, columns }: Records, lastPlaces: Int32Array): void {
    const [no, ct, lac, ci] = columns;
    const { mismatches } = this;
    const width = this.watched.length;
    for (let first = 0, end = 1; first < count; first = end++) {
      let ascending = true;
      for (const object = no[first]; end < count && no[end] === object; end++)
        if (ct[end] <= ct[end - 1]) ascending = false;
      const last = ascending ? end - 1 : this.lastOf(columns, first, end);
      const pairs = (no[first] | 0) * width;
      const area = lac[last] | 0;
      const cell = ci[last] | 0;
      for (let at = 0; at < lastPlaces.length; at += 3) {
        if (lastPlaces[at + 2] !== cell || lastPlaces[at + 1] !== area) mismatches[pairs + lastPlaces[at]]++;
      }
    }
  }

  /** The row with the greatest time, and then the greatest place. */
  private lastOf(columns: Float64Array[], first: number, end: number): number {
    const ct = columns[1];
    let last = first;
    for (let row = first + 1; row < end; row++) {
      if (ct[row] > ct[last] || (ct[row] === ct[last] && this.isGreaterPlace(columns, row, last))) last = row;
    }
    return last;
  }

  private isGreaterPlace([, , lac, ci]: Float64Array[], a: number, b: number): boolean {
    return (this.names.compareText(lac[a], lac[b]) || this.names.compareText(ci[a], ci[b])) > 0;
  }
}
