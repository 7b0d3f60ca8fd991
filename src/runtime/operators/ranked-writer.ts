import type { GroupTable } from '../maps/group-table.js';
import { NONE } from '../maps/partition.js';
import type { StoredMap } from '../maps/stored-map.js';
import { compareWords, copyWords, type Rows } from '../rows.js';

/** Replaces one partition's rows in the map of a top-N, and emits only the ranks that differ. */
export class RankedWriter {
  /** The partition, the rank, the other columns and a weight. The caller fills in the other columns. */
  readonly row: Float64Array;
  /** Where those start. */
  readonly restAt: number;
  private rank = 0;
  private table!: GroupTable;
  private group = NONE;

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
    this.table = this.map.tableOf(key, at);
    this.group = this.table.groups.find(key, at);
  }

  /** Gives `row` the next rank. */
  put(): void {
    const { row, table, restAt } = this;
    let own = this.shownAtNextRank();
    if (own < 0) {
      own = table.upsert(row, 0);
    } else {
      if (compareWords(table.words, own + restAt, row, restAt, row.length - restAt) === 0) return;
      this.retract(own);
    }
    copyWords(row, restAt - 1, table.words, own + restAt - 1, row.length - restAt + 1);
    this.output.copy(row, 0);
  }

  /** Removes the ranks after the last that was put. */
  end(): void {
    const hasRankInKey = this.map.spec.keyWidth === this.restAt;
    while (hasRankInKey || this.rank === 0) {
      const old = this.shownAtNextRank();
      if (old < 0) return;
      this.retract(old);
      this.table.remove(this.group, old);
    }
  }

  private shownAtNextRank(): number {
    this.row[this.restAt - 1] = ++this.rank;
    return this.group < 0 ? NONE : this.table.findIn(this.group, this.row, 0);
  }

  private retract(old: number): void {
    const { table, output } = this;
    const at = output.append();
    table.copyRow(old, this.row, 0, output.words, at);
    output.words[at + table.width - 1] = -1;
    table.touch(this.group);
  }
}
