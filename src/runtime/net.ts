import type { Column } from '../rows/types.js';
import { KeyTable, rowOf } from './maps/key-table.js';
import { SPAN } from './maps/probe.js';
import { Rows } from './rows.js';

const SPAN_ROWS = new Int32Array(SPAN);
/** After a larger pass, the memory is given back. */
const MAX_KEPT_ROWS = 1 << 17;

/** Adds up the weights of equal rows and drops the zeros. The weight is the last word. */
export class Netter {
  private totals: KeyTable;
  private readonly keys: Float64Array;
  private readonly netted: Rows;

  /** Only the columns at `offsets` are compared and kept. */
  constructor(
    private readonly columns: Column[],
    private readonly offsets = [...columns.keys()],
  ) {
    this.totals = this.newTotals();
    this.keys = new Float64Array(SPAN * offsets.length);
    this.netted = new Rows(columns.length + 1, 0);
  }

  /** Rows that are all insertions are returned as they are. Any other result is good until the next call. */
  net(rows: Rows): Rows {
    const { words, width, end } = rows;
    let firstRemoval = width - 1;
    while (firstRemoval < end && words[firstRemoval] > 0) firstRemoval += width;
    if (firstRemoval >= end) return rows;
    this.addUp(rows);
    const { totals, netted, offsets } = this;
    netted.clear();
    for (let at = 0; at < totals.size * totals.width; at += totals.width) {
      if (totals.words[at + offsets.length] === 0) continue;
      const to = netted.append();
      for (let i = 0; i < offsets.length; i++) netted.words[to + offsets[i]] = totals.words[at + i];
      netted.words[to + width - 1] = totals.words[at + offsets.length];
    }
    if (totals.size > MAX_KEPT_ROWS) this.totals = this.newTotals();
    else totals.clear();
    return netted;
  }

  private addUp({ words, width, end }: Rows): void {
    const { totals, keys, offsets } = this;
    const { length } = offsets;
    for (let from = 0; from < end; from += SPAN * width) {
      const count = Math.min(SPAN, (end - from) / width);
      for (const [i, offset] of offsets.entries()) {
        for (let index = 0; index < count; index++) keys[index * length + i] = words[from + index * width + offset];
      }
      totals.upsertAll(keys, 0, length, count, SPAN_ROWS);
      for (let index = 0; index < count; index++) {
        totals.words[rowOf(SPAN_ROWS[index]) * totals.width + length] += words[from + (index + 1) * width - 1];
      }
    }
  }

  private newTotals(): KeyTable {
    const key = this.offsets.map((offset) => this.columns[offset]);
    return new KeyTable(key.length + 1, key);
  }
}
