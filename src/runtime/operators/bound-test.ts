import type { RowFunction } from '../linker.js';
import { ON_DISK } from '../maps/partition.js';
import type { BitRows } from './bit-rows.js';
import type { Field, Front, Screen } from './front.js';

/** Tests a ranking's pairs against their bound, one partition at a time, and parks those that fail. */
export class BoundTest {
  /** The slices of the partition in hand. The caller fills it in. */
  readonly ring: Int32Array;
  /** A pair's row, and then its count. */
  private readonly tested: Float64Array;

  constructor(
    private readonly field: Field,
    private readonly memberBits: BitRows,
    private readonly filters: RowFunction[],
  ) {
    this.ring = new Int32Array(memberBits.wordCount);
    this.tested = new Float64Array(field.pairs.width + 1);
  }

  /** The best pairs that pass, each as its row and then its count; or else why it has to be asked again. */
  bestOf(front: Front, key: Float64Array, at: number): number[] | 'waits' | 'deepened' {
    const { pairs, limit, equalAt } = this.field;
    const passed: number[] = [];
    const witnesses: number[] = [];
    let waits = false;
    let used = 0;
    for (const row of front.contenders(this.screen)) {
      if (passed.length === limit * 2) break;
      const bits = this.bitsOf(row);
      const shared = this.sharedWith(bits);
      if (this.parksIfOver(front, row, shared)) continue;
      used++;
      waits ||= bits === ON_DISK;
      if (shared === 0) continue;
      witnesses.push(bits);
      const count = shared - pairs.words[row + equalAt];
      if (this.filters.length === 0 || this.passesFilters(row, key, at, count)) passed.push(row, count);
    }
    if (waits) return 'waits';
    if (passed.length < limit * 2 && front.cutoff) {
      front.deepen();
      return 'deepened';
    }
    front.settle(used);
    front.witnesses = witnesses.length === used ? witnesses : null;
    return passed;
  }

  private readonly screen: Screen = (front, row) => this.parksIfOver(front, row, this.sharedWith(this.bitsOf(row)));

  private bitsOf(pair: number): number {
    const { words, groupWidth } = this.field.pairs;
    return this.memberBits.open(words, pair + groupWidth);
  }

  /** How many of the slices in `ring` a member was seen in. */
  private sharedWith(bits: number): number {
    return bits < 0 ? 0 : this.memberBits.countShared(bits, this.ring);
  }

  private parksIfOver(front: Front, row: number, shared: number): boolean {
    const { pairs, equalAt } = this.field;
    const isOver = shared > 0 && shared - pairs.words[row + equalAt] > front.bound;
    if (isOver) front.park(row, shared);
    return isOver;
  }

  private passesFilters(row: number, key: Float64Array, at: number, count: number): boolean {
    const { pairs } = this.field;
    pairs.copyRow(row, key, at, this.tested, 0);
    this.tested[pairs.width] = count;
    return this.filters.every((filter) => filter(this.tested, 0) === 1);
  }
}
