import type { Comparator } from '../linker.js';
import type { GroupTable } from '../maps/group-table.js';

/** What the fronts of one ranking share. */
export interface Field {
  pairs: GroupTable;
  compare: Comparator;
  countAt: number;
  equalAt: number;
  floorAt: number;
  limit: number;
  /** How many slices any one pair can have lost, ever. It only grows. */
  losses: number;
  lastEpoch: number;
}

/** How many losses a front lasts before its partition is read again. */
const HORIZON = 48;
/** A front is short and nearly in order from the last commit, which is where insertion sort is best. */
const MAX_INSERTION_SORT = 96;

/**
 * The few pairs of one partition that may reach its top-N soon. It is a cache, rebuilt from the pairs at will.
 *
 * A pair that fails the bound stores `floor = losses + shared`. Each later loss takes away one shared slice
 * at most, so it must go on failing while `floor - losses - equal > bound`, whatever its score does.
 * Until then it is asleep. Two invariants hold for the pairs that exist:
 * - every pair that is awake and ranks no lower than `cutoff` is in `awake`;
 * - every pair that losses alone could wake by `horizon` is in `dozing`.
 * A row's mark says which list has it: `epoch` or `-epoch`. An entry whose mark differs is stale.
 */
export class Front {
  isStale = true;
  isChanged = false;
  /** The partition has lost a slice that `losses` does not count, so its floors are too high. */
  hasLostSlices = false;
  bound = 0;
  cutoff: Float64Array | null = null;
  private awake: number[] = [];
  private dozing: number[] = [];
  private epoch = 0;
  private horizon = 0;
  private lossesSeen = 0;

  constructor(private readonly field: Field) {}

  /** Files a pair that is new or has changed. */
  place(row: number): void {
    const { pairs, countAt, losses, compare } = this.field;
    const { words } = pairs;
    const at = row * pairs.width;
    if (words[at + countAt] <= 0) return;
    const wakesAt = this.wakingOf(at);
    if (wakesAt <= losses) {
      if (pairs.markOf(row) === this.epoch || (this.cutoff && compare(words, at, this.cutoff, 0) > 0)) return;
      pairs.setMark(row, this.epoch);
      this.awake.push(row);
    } else if (wakesAt <= this.horizon && pairs.markOf(row) !== -this.epoch) {
      pairs.setMark(row, -this.epoch);
      this.dozing.push(row);
    }
  }

  /** Starts again from all the partition's pairs, the first of which is `first`. */
  refill(first: number): void {
    const { field } = this;
    const { pairs } = field;
    field.lastEpoch = (field.lastEpoch % 2 ** 30) + 1;
    this.epoch = field.lastEpoch;
    // The spread keeps the partitions from all being read in the same commit.
    this.horizon = field.losses + HORIZON + (this.epoch % HORIZON);
    this.lossesSeen = field.losses;
    this.awake = [];
    this.dozing = [];
    this.cutoff = null;
    for (let row = first; row >= 0; row = pairs.next(row)) {
      if (this.hasLostSlices) this.setFloor(row, 0);
      this.place(row);
    }
    this.isStale = false;
    this.hasLostSlices = false;
  }

  /** The pairs that are awake, best first. The caller may pass any of them to `park`. */
  contenders(first: number): number[] {
    const { pairs, compare, losses, countAt } = this.field;
    if (this.isStale || this.hasLostSlices || losses > this.horizon) this.refill(first);
    else if (losses > this.lossesSeen) this.wake();
    const { words, width } = pairs;
    const { awake, cutoff, epoch } = this;
    pairs.warmRows(awake, awake.length);
    let kept = 0;
    for (const row of awake) {
      if (pairs.markOf(row) !== epoch) continue;
      const at = row * width;
      // Clearing the mark drops a second entry for the same row.
      pairs.setMark(row, 0);
      if (this.wakingOf(at) > losses) this.place(row);
      else if (words[at + countAt] > 0 && !(cutoff && compare(words, at, cutoff, 0) > 0)) awake[kept++] = row;
    }
    awake.length = kept;
    for (const row of awake) pairs.setMark(row, epoch);
    if (kept > MAX_INSERTION_SORT) return awake.sort((a, b) => compare(words, a * width, words, b * width));
    for (let next = 1; next < kept; next++) {
      const row = awake[next];
      let to = next;
      for (; to > 0 && compare(words, row * width, words, awake[to - 1] * width) < 0; to--) awake[to] = awake[to - 1];
      awake[to] = row;
    }
    return awake;
  }

  /** Puts to sleep a pair that has failed the bound with `shared` slices in common. */
  park(row: number, shared: number): void {
    this.setFloor(row, this.field.losses + shared);
    this.field.pairs.setMark(row, 0);
    this.place(row);
  }

  /** Forgets the contenders far behind the first `used`, which gave a full list. */
  trim(used: number): void {
    const { pairs, limit } = this.field;
    const kept = used + limit + 4;
    if (this.awake.length <= kept + limit) return;
    const at = this.awake[kept - 1] * pairs.width;
    this.cutoff = pairs.words.slice(at, at + pairs.width);
    for (const row of this.awake.splice(kept)) pairs.setMark(row, 0);
  }

  private wake(): void {
    const { pairs, losses } = this.field;
    const { dozing } = this;
    this.dozing = [];
    this.lossesSeen = losses;
    pairs.warmRows(dozing, dozing.length);
    const woken = dozing.filter((row) => {
      const isListed = pairs.markOf(row) === -this.epoch;
      if (isListed) pairs.setMark(row, 0);
      return isListed;
    });
    for (const row of woken) this.place(row);
  }

  /** The count of losses at which the pair could first pass. */
  private wakingOf(at: number): number {
    const { pairs, floorAt, equalAt } = this.field;
    return pairs.words[at + floorAt] - pairs.words[at + equalAt] - this.bound;
  }

  private setFloor(row: number, floor: number): void {
    const { pairs, floorAt } = this.field;
    pairs.touch(row);
    pairs.words[row * pairs.width + floorAt] = floor;
  }
}
