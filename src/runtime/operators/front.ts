import type { Comparator } from '../linker.js';
import type { GroupTable } from '../maps/group-table.js';
import { copyWords } from '../rows.js';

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
}

/** How many losses a front lasts before its partition is read again. */
const HORIZON = 96;
/** A front's marks: one for `awake`, then one for each list of `dozing`. */
const MARKS = 2 * HORIZON;
const MAX_INSERTION_SORT = 512;
const SPARE = 16;

/**
 * The few pairs of one partition that may reach its top-N soon. It is a cache, rebuilt from the pairs at will.
 *
 * A pair that fails the bound stores `floor = losses + shared`. Each later loss takes away one shared slice
 * at most, so it must go on failing while `floor - losses - equal > bound`, whatever its score does.
 * Until then it is asleep. Two invariants hold for the pairs that rank no lower than `cutoff`:
 * - every pair that is awake is in `awake`;
 * - every pair that losses alone could wake by `horizon` is in `dozing`, in a list that comes due no later than it does.
 * A row's mark names the front and the list that has it. An entry whose mark differs is stale.
 */
export class Front {
  isStale = true;
  isChanged = false;
  /** The partition has lost a slice that `losses` does not count, so its floors are too high. */
  hasLostSlices = false;
  bound = 0;
  cutoff: Float64Array | null = null;
  private awake: number[] = [];
  /** By the count of losses at which they wake, from `origin`. */
  private dozing: (number[] | undefined)[] = [];
  private origin = 0;
  private horizon = 0;
  private lossesSeen = 0;
  private readonly awakeMark: number;
  /** How many awake pairs to keep. */
  private depth: number;

  constructor(
    private readonly field: Field,
    private readonly number: number,
  ) {
    this.awakeMark = number * MARKS + 1;
    this.depth = field.limit * 2 + SPARE;
  }

  /** Files a pair that is new or has changed. */
  place(row: number): void {
    const { pairs, losses } = this.field;
    const at = row * pairs.width;
    const wakesAt = this.wakingOf(at);
    if (wakesAt > this.horizon || !this.isContender(at)) return;
    const list = wakesAt <= losses ? 0 : (wakesAt - this.origin) | 0;
    const listed = pairs.marks[row] - this.awakeMark;
    if (listed >= 0 && listed <= list) return;
    pairs.marks[row] = this.awakeMark + list;
    if (list === 0) this.awake.push(row);
    else if (this.dozing[list]) this.dozing[list].push(row);
    else this.dozing[list] = [row];
  }

  /** Starts again from all the partition's pairs, the first of which is `first`. */
  refill(first: number): void {
    const { pairs, losses } = this.field;
    const marks = pairs.keepMarks();
    if (this.isStale || this.hasLostSlices) this.cutoff = null;
    this.origin = losses;
    this.lossesSeen = losses;
    // The spread keeps the partitions from all being read in the same commit.
    this.horizon = losses + HORIZON + (this.number % HORIZON);
    this.awake = [];
    this.dozing = [];
    for (let row = first; row >= 0; row = pairs.next(row)) {
      marks[row] = 0;
      if (this.hasLostSlices) this.setFloor(row, 0);
      this.place(row);
    }
    this.isStale = false;
    this.hasLostSlices = false;
  }

  /** The pairs that are awake, best first. The caller may pass any of them to `park`. */
  contenders(first: number): number[] {
    const { pairs, losses } = this.field;
    if (this.isStale || this.hasLostSlices || losses > this.horizon) this.refill(first);
    while (this.lossesSeen < losses) this.wake(++this.lossesSeen - this.origin);
    const { width, marks } = pairs;
    const { awake, awakeMark } = this;
    warm(pairs, awake);
    let kept = 0;
    for (const row of awake) {
      if (marks[row] !== awakeMark) continue;
      // Clearing the mark drops a second entry for the same row.
      marks[row] = 0;
      if (this.wakingOf(row * width) > losses) this.place(row);
      else if (this.isContender(row * width)) awake[kept++] = row;
    }
    awake.length = kept;
    this.keepBest();
    for (const row of awake) marks[row] = awakeMark;
    return awake;
  }

  /** The pairs above the cutoff did not fill the list, so the next `contenders` starts again and keeps more. */
  deepen(): void {
    this.isStale = true;
    this.depth *= 2;
  }

  /** Puts to sleep a pair that has failed the bound with `shared` slices in common. */
  park(row: number, shared: number): void {
    this.setFloor(row, this.field.losses + shared);
    this.field.pairs.marks[row] = 0;
    this.place(row);
  }

  /** The first `used` contenders gave a full list. */
  settle(used: number): void {
    this.depth = Math.max(used + this.field.limit + SPARE, this.depth - 1);
  }

  /** Puts `awake` in order, and cuts it off after `depth` pairs. It is mostly in order from the last commit. */
  private keepBest(): void {
    const { awake, depth } = this;
    const { pairs, compare } = this.field;
    const { words, width } = pairs;
    if (depth > MAX_INSERTION_SORT) awake.sort((a, b) => compare(words, a * width, words, b * width));
    for (let next = 1; next < awake.length; next++) {
      const row = awake[next];
      let to = Math.min(next, depth);
      for (; to > 0 && compare(words, row * width, words, awake[to - 1] * width) < 0; to--) awake[to] = awake[to - 1];
      awake[to] = row;
    }
    if (awake.length <= depth) return;
    awake.length = depth;
    this.cutoff ??= new Float64Array(width);
    copyWords(words, awake[depth - 1] * width, this.cutoff, 0, width);
  }

  private wake(list: number): void {
    const { pairs } = this.field;
    const rows = this.dozing[list];
    if (!rows) return;
    this.dozing[list] = undefined;
    warm(pairs, rows);
    for (const row of rows) {
      if (pairs.marks[row] !== this.awakeMark + list) continue;
      pairs.marks[row] = 0;
      this.place(row);
    }
  }

  private isContender(at: number): boolean {
    const { pairs, countAt, compare } = this.field;
    return pairs.words[at + countAt] > 0 && !(this.cutoff && compare(pairs.words, at, this.cutoff, 0) > 0);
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

/** Reads whose result goes nowhere would be optimised away. */
const SINK = new Float64Array(1);

/** Reads the rows in a loop with no branch, so that their cache misses overlap. */
function warm({ words, width, marks }: GroupTable, rows: number[]): void {
  let sum = 0;
  for (const row of rows) sum += words[row * width] + words[row * width + width - 1] + marks[row];
  SINK[0] = sum;
}
