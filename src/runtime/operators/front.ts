import type { Comparator } from '../linker.js';
import type { NestedTable } from '../maps/nested-table.js';
import { NONE } from '../maps/partition.js';
import { copyWords, SINK } from '../rows.js';

/** What the fronts of one ranking share. */
export interface Field {
  pairs: NestedTable;
  compare: Comparator;
  countAt: number;
  equalAt: number;
  floorAt: number;
  limit: number;
  /** How many slices any one pair can have lost without being unparked, ever. It only grows. */
  losses: number;
}

/** Parks the pair at `row` if it fails the bound, and says whether it did. */
export type Screen = (front: Front, row: number) => boolean;

/** The floor of a pair that has not failed its bound. */
export const NO_FLOOR = -1;
export const NO_SHELF = -1;

/** How many losses a front lasts, at least, before its partition is read again. */
const HORIZON = 32;
const NO_HORIZON = -1;
/** A row's mark: none, that it is in `awake`, or `AWAKE` plus the losses since `origin` at which to look at it again. */
const UNLISTED = 0;
const AWAKE = 1;
const MAX_INSERTION_SORT = 512;
const SPARE = 12;

/**
 * The few pairs of one partition that may reach its top-N soon. It is a cache, rebuilt from the pairs at will.
 *
 * A pair that fails the bound stores `floor = losses + shared`. Each later loss takes away one shared slice
 * at most, so it must go on failing while `floor - losses - equal > bound`, whatever its score does.
 * Until then it is asleep. Two invariants hold for the pairs that rank no lower than `cutoff`:
 * - every pair that is awake is in `awake`;
 * - every pair that losses alone could wake by `horizon` has a mark that comes due no later than it does.
 */
export class Front {
  /** Its list has to be made again. */
  isChanged = false;
  /** The groups of the members' bit rows that decided its list. Null if any member's might have. */
  witnesses: number[] | null = null;
  /** The partition has lost a slice that `losses` does not count, so its floors are too high. */
  hasLostSlices = false;
  bound = 0;
  cutoff: Float64Array | null = null;
  /** That of the partition's extent in the table of pairs, which the lists' addresses lie in. */
  serial = 0;
  /** Where the reserve keeps the partition's pairs. */
  shelf = NO_SHELF;
  private group = NONE;
  private start = 0;
  private hasLists = false;
  /** Whether `awake` is as `keepBest` left it, and so are its pairs. */
  private isTidy = false;
  /** By slot of the extent. */
  private marks = Buffer.alloc(0);
  /** An entry whose mark is not AWAKE is outdated. */
  private awake: number[] = [];
  /** How many of `awake` were there at the last commit too. */
  private veterans = 0;
  private origin = 0;
  private horizon = NO_HORIZON;
  private lossesSeen = 0;
  /** How many awake pairs to keep. */
  private depth = 0;

  constructor(
    private readonly field: Field,
    readonly number: number,
  ) {
    this.settle(field.limit);
  }

  /** The partition's pairs are `group`, or NONE. If they have moved, the lists are void. */
  follow(group: number): void {
    const serial = group < 0 ? 0 : this.field.pairs.serialOf(group);
    if (serial !== this.serial) this.forgetLists();
    this.serial = serial;
    this.group = group;
  }

  /** Forgets all that it knows. */
  reset(): void {
    this.forgetLists();
    this.cutoff = null;
    this.horizon = NO_HORIZON;
  }

  /** Sets a new horizon if it has none or has reached it, and says whether it did. It then `needs` more pairs. */
  lookAhead(): boolean {
    const { losses } = this.field;
    if (losses <= this.horizon) return false;
    // Until the window has filled, no mark could come due. The spread keeps the partitions from all being read at once.
    this.horizon = losses === 0 ? 0 : losses + HORIZON + (this.number % HORIZON);
    this.forgetLists();
    return true;
  }

  /** Whether the pair at `words[at]` could reach the list by the horizon without changing. */
  needs(words: Float64Array, at: number): boolean {
    const { horizon } = this;
    return this.field.losses <= horizon && this.wakingOf(words, at) <= horizon && this.isContender(words, at);
  }

  /** A pair has changed in a way that may harm it. */
  recheck(row: number): void {
    const isDisturbed = this.isChanged && !this.isTidy;
    if (!isDisturbed && this.hasLists && this.marks[this.slotOf(row)] === AWAKE) this.disturb();
  }

  /** Files a pair that is new, or has changed in a way that may help it. */
  place(row: number): void {
    const wakesAt = this.wakingOf(this.field.pairs.words, row);
    if (wakesAt <= this.horizon && this.hasLists) this.file(row, wakesAt);
  }

  /** The best pairs that are awake, in order. Those that have just come pass `screen`. The caller may `park` any. */
  contenders(screen: Screen): number[] {
    const { losses } = this.field;
    if (!this.hasLists) this.refill();
    while (this.lossesSeen < losses) this.wake(AWAKE + ++this.lossesSeen - this.origin);
    if (!this.isTidy) this.keepBest(screen);
    this.isTidy = true;
    return this.awake;
  }

  clearFloors(): void {
    for (const row of this.field.pairs.rowsOf(this.group)) this.setFloor(row, NO_FLOOR);
    this.hasLostSlices = false;
    this.reset();
  }

  /** The pairs above the cutoff did not fill the list, so it starts again and keeps more. */
  deepen(): void {
    this.reset();
    this.depth *= 2;
  }

  /** Puts to sleep a pair that has failed the bound with `shared` slices in common. */
  park(row: number, shared: number): void {
    this.setFloor(row, this.field.losses + shared);
    this.marks[this.slotOf(row)] = UNLISTED;
    this.isTidy = false;
    this.place(row);
  }

  unpark(row: number): void {
    if (this.field.pairs.words[row + this.field.floorAt] === NO_FLOOR) return;
    this.setFloor(row, NO_FLOOR);
    this.place(row);
  }

  /** This many contenders are awake still, down to the last that is shown. */
  settle(used: number): void {
    const { limit } = this.field;
    this.depth = Math.max(used, limit) + (limit >> 1) + SPARE;
  }

  private disturb(): void {
    this.isTidy = false;
    this.isChanged = true;
  }

  private forgetLists(): void {
    this.hasLists = false;
    this.disturb();
  }

  private file(row: number, wakesAt: number): void {
    if (!this.isContender(this.field.pairs.words, row)) return;
    const mark = wakesAt <= this.field.losses ? AWAKE : AWAKE + ((wakesAt - this.origin) | 0);
    if (mark === AWAKE) this.disturb();
    const slot = this.slotOf(row);
    const listed = this.marks[slot];
    if (listed !== UNLISTED && listed <= mark) return;
    this.marks[slot] = mark;
    if (mark === AWAKE) this.awake.push(row);
  }

  /** Makes the lists again, from the partition's pairs in the table. */
  private refill(): void {
    const { group } = this;
    const { pairs, losses } = this.field;
    this.origin = losses;
    this.lossesSeen = losses;
    this.awake = [];
    this.veterans = 0;
    this.hasLists = true;
    this.isTidy = false;
    const slots = group < 0 ? 0 : pairs.slotsOf(group);
    this.marks = this.marks.length === slots ? this.marks.fill(UNLISTED) : Buffer.alloc(slots);
    if (group < 0) return;
    this.start = pairs.start(group);
    for (let row = this.start, end = pairs.end(group); row < end; row += pairs.stride) this.place(row);
  }

  /** Puts `awake` in order, and cuts it off after `depth` pairs. The veterans are mostly in order already. */
  private keepBest(screen: Screen): void {
    const { awake, depth, marks } = this;
    const { pairs, compare, losses, countAt } = this.field;
    const { words } = pairs;
    warm(words, awake, countAt);
    if (depth > MAX_INSERTION_SORT) {
      this.awake = awake.filter((row) => pairs.isRow(row)).sort((a, b) => compare(words, a, words, b));
      this.veterans = 0;
    }
    const rows = this.awake;
    let kept = 0;
    let isCut = false;
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index];
      const slot = this.slotOf(row);
      if (marks[slot] !== AWAKE) continue;
      // Clearing the mark drops a second entry for the same row.
      marks[slot] = UNLISTED;
      if (!(words[row + countAt] > 0)) continue;
      if (this.wakingOf(words, row) > losses) {
        this.place(row);
        continue;
      }
      const isBeaten = kept === depth && compare(words, row, words, rows[kept - 1]) > 0;
      // Failures must not push out the pairs that pass, or the list could not be filled.
      if (!isBeaten && index >= this.veterans && screen(this, row)) continue;
      isCut ||= kept === depth;
      if (isBeaten) continue;
      let to = kept < depth ? kept++ : kept - 1;
      for (; to > 0 && compare(words, row, words, rows[to - 1]) < 0; to--) rows[to] = rows[to - 1];
      rows[to] = row;
    }
    while (kept > 0 && !this.isContender(words, rows[kept - 1])) {
      kept--;
      isCut = false;
    }
    rows.length = kept;
    this.veterans = kept;
    for (const row of rows) marks[this.slotOf(row)] = AWAKE;
    if (!isCut) return;
    this.cutoff ??= new Float64Array(pairs.width);
    copyWords(words, rows[kept - 1], this.cutoff, 0, pairs.width);
  }

  private wake(mark: number): void {
    const { marks } = this;
    for (let slot = marks.indexOf(mark); slot >= 0; slot = marks.indexOf(mark, slot + 1)) {
      marks[slot] = UNLISTED;
      this.place(this.start + slot * this.field.pairs.stride);
    }
  }

  private slotOf(row: number): number {
    return ((row - this.start) / this.field.pairs.stride) | 0;
  }

  private isContender(words: Float64Array, row: number): boolean {
    const { countAt, compare } = this.field;
    return words[row + countAt] > 0 && !(this.cutoff && compare(words, row, this.cutoff, 0) > 0);
  }

  /** The count of losses at which the pair could first pass. It is NaN for a slot that was never used. */
  private wakingOf(words: Float64Array, row: number): number {
    const { floorAt, equalAt } = this.field;
    return words[row + floorAt] - words[row + equalAt] - this.bound;
  }

  private setFloor(row: number, floor: number): void {
    const { pairs, floorAt } = this.field;
    pairs.touch(this.group);
    pairs.words[row + floorAt] = floor;
  }
}

/** Reads the rows in a loop with no branch, so that their cache misses overlap. */
function warm(words: Float64Array, rows: number[], offset: number): void {
  let sum = 0;
  for (const row of rows) sum += words[row + offset];
  SINK[0] = sum;
}
