import type { GroupTable } from '../maps/group-table.js';
import type { StoredMap } from '../maps/stored-map.js';
import { compareWords, copyWords, type Rows } from '../rows.js';

/** Replaces one partition's rows in the map of a top-N, and emits only the ranks that differ. */
export class RankedWriter {
  /** The partition, the rank, the other columns and a weight. The caller fills in the other columns. */
  readonly row: Float64Array;
  /** Where those start. */
  readonly restAt: number;
  private rank = 0;

  constructor(
    private readonly map: StoredMap,
    private readonly output: Rows,
  ) {
    this.row = new Float64Array(output.width).fill(1);
    this.restAt = map.spec.groupWidth + 1;
  }

  begin(key: Float64Array, at: number): void {
    copyWords(key, at, this.row, 0, this.restAt - 1);
    this.rank = 0;
  }

  /** Gives `row` the next rank. */
  put(): void {
    const { row } = this;
    row[this.restAt - 1] = ++this.rank;
    const table = this.map.tableOf(row, 0);
    const old = table.find(row, 0);
    if (old >= 0) {
      if (compareWords(table.words, old * table.width, row, 0, row.length) === 0) return;
      this.retract(table, old);
    }
    const to = (old >= 0 ? old : table.upsert(row, 0)) * table.width;
    copyWords(row, 0, table.words, to, row.length);
    this.output.copy(row, 0);
  }

  /** Removes the ranks after the last that was put. */
  end(): void {
    const { row } = this;
    const table = this.map.tableOf(row, 0);
    const hasRankInKey = this.map.spec.keyWidth === this.restAt;
    while (hasRankInKey || this.rank === 0) {
      row[this.restAt - 1] = ++this.rank;
      const old = table.find(row, 0);
      if (old < 0) return;
      this.retract(table, old);
      table.remove(old);
    }
  }

  private retract(table: GroupTable, row: number): void {
    const at = this.output.copy(table.words, row * table.width);
    this.output.words[at + table.width - 1] = -1;
    table.touch(row);
  }
}
