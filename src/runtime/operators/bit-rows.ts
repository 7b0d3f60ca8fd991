import type { BitRows as BitRowsSpec } from '../../compiler/program.js';
import { BITS_PER_WORD } from '../../compiler/ranking-stage.js';
import type { GroupTable, Span } from '../maps/group-table.js';
import type { StoredMap } from '../maps/stored-map.js';
import { NO_KEY, Rows } from '../rows.js';

/** For each key, a ring with a bit for each slice of the window. Setting a bit is adding its value, so the map is an ordinary sum. */
export class BitRows {
  readonly keyWidth: number;
  readonly wordCount: number;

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

  /** Copies out the ring of a row of `table()`. */
  read(row: number, ring: Int32Array): void {
    const { words } = this.table();
    for (let i = 0; i < ring.length; i++) ring[i] = words[row + this.keyWidth + i];
  }

  /** How many bits a row of `table()` has in common with `ring`. */
  countShared(row: number, ring: Int32Array): number {
    const { words } = this.table();
    let count = 0;
    for (let i = 0, at = row + this.keyWidth; i < ring.length; i++, at++) {
      let bits = words[at] & ring[i];
      bits -= (bits >>> 1) & 0x55555555;
      bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
      count += Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
    }
    return count;
  }

  private flip(span: Span, { words, width }: Rows): void {
    const { table, at: keyAt, count, rows } = span;
    const { sliceMs, slices } = this.spec;
    for (let index = 0, at = (keyAt / (width - 1)) * width; index < count; index++, at += width) {
      const number = words[at] / sliceMs;
      const bit = (number - Math.floor(number / slices) * slices) | 0;
      const wordAt = rows[index] + this.keyWidth + Math.floor(bit / BITS_PER_WORD);
      table.words[wordAt] += words[at + width - 1] * ((1 << (bit % BITS_PER_WORD)) >>> 0);
    }
    table.removeEmpty(span);
  }
}
