import type { BitRows as BitRowsSpec } from '../../compiler/program.js';
import { BITS_PER_WORD } from '../../compiler/ranking-stage.js';
import { FIRST_OWN_FLAG, type GroupTable, type Span } from '../maps/group-table.js';
import { NONE } from '../maps/partition.js';
import type { StoredMap } from '../maps/stored-map.js';
import { NO_KEY, Rows } from '../rows.js';

const FLIPPED = FIRST_OWN_FLAG;

/** For each key, a ring with a bit for each slice of the window. Setting a bit is adding its value, so the map is an ordinary sum. */
export class BitRows {
  readonly keyWidth: number;
  readonly wordCount: number;
  /** The table as it was at `forgetFlips`, unless it has been evicted, and the groups that have changed since. */
  private watched: WeakRef<GroupTable> | null = null;
  private flipped: number[] = [];

  constructor(
    readonly spec: BitRowsSpec,
    readonly map: StoredMap,
  ) {
    this.keyWidth = spec.map.keyWidth;
    this.wordCount = spec.map.values.length;
  }

  /** Takes rows of (slice, key, weight). Returns them as (key, weight). */
  async apply(changes: Rows): Promise<Rows> {
    const keys = new Rows(this.keyWidth + 1, changes.count);
    for (let at = 0; at < changes.end; at += changes.width) keys.copy(changes.words, at + 1);
    await this.map.load(keys, 'group');
    this.map.locate(keys, (span) => this.flip(span, changes));
    return keys;
  }

  table(): GroupTable {
    return this.map.tableOf(NO_KEY, 0);
  }

  /** The group of `table()` that has the ring of the key at `source[at]`, NONE or ON_DISK. */
  open(source: Float64Array, at: number): number {
    const group = this.map.open(source, at);
    return group < 0 || this.table().isFilled(group) ? group : NONE;
  }

  /** Returns a test of whether any of some groups may have changed since `forgetFlips`, in which null stands for all. */
  flipTest(): (groups: number[] | null) => boolean {
    if (this.flipped.length === 0) return () => false;
    const table = this.table();
    if (table !== this.watched?.deref()) return () => true;
    return (groups) => groups?.some((group) => table.states[group] & FLIPPED) ?? true;
  }

  forgetFlips(): void {
    if (this.flipped.length === 0) return;
    const table = this.table();
    for (const group of this.flipped) if (group < table.states.length) table.states[group] &= ~FLIPPED;
    this.watched = new WeakRef(table);
    this.flipped = [];
  }

  read(group: number, ring: Int32Array): void {
    const { words, width } = this.table();
    for (let i = 0; i < ring.length; i++) ring[i] = words[group * width + this.keyWidth + i];
  }

  /** How many bits a group has in common with `ring`. */
  countShared(group: number, ring: Int32Array): number {
    const { words, width } = this.table();
    let count = 0;
    for (let i = 0, at = group * width + this.keyWidth; i < ring.length; i++, at++) {
      let bits = words[at] & ring[i];
      bits -= (bits >>> 1) & 0x55555555;
      bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
      count += Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
    }
    return count;
  }

  private flip(span: Span, { words, width }: Rows): void {
    const { table, at: keyAt, count, groups, rows } = span;
    const { sliceMs, slices } = this.spec;
    for (let index = 0, at = (keyAt / (width - 1)) * width; index < count; index++, at += width) {
      if (!(table.states[groups[index]] & FLIPPED)) this.flipped.push(groups[index]);
      table.states[groups[index]] |= FLIPPED;
      const number = words[at] / sliceMs;
      const bit = (number - Math.floor(number / slices) * slices) | 0;
      const wordAt = rows[index] + this.keyWidth + Math.floor(bit / BITS_PER_WORD);
      table.words[wordAt] += words[at + width - 1] * ((1 << (bit % BITS_PER_WORD)) >>> 0);
    }
    table.removeEmpty(span);
  }
}
