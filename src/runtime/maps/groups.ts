import { copyWords, grown, Rows } from '../rows.js';

export interface Shape {
  width: number;
  groupWidth: number;
}

/**
 * Groups in the order of their keys, unpacked. A group either replaces the copies of it in older runs, and so
 * records a deletion if it has no rows, or it is a *patch*: rows that those copies do not have.
 */
export class Groups {
  /** Each group's key, 1 if it is a patch, and the number of the row after its last. */
  readonly keys: Rows;
  /** The rows' other columns. */
  cells: Float64Array[];
  rowCount = 0;
  /** Columns of the key, repeated for each row. */
  private readonly spread: Float64Array[] = [];

  constructor(readonly shape: Shape) {
    this.keys = new Rows(shape.groupWidth + 2);
    this.cells = Array.from({ length: shape.width - shape.groupWidth }, () => new Float64Array(16));
  }

  get entries(): number {
    return this.keys.count + this.rowCount;
  }

  /** Adds `count` rows for the caller to fill, and returns the number of the first. */
  addRows(count: number): number {
    this.rowCount += count;
    if (this.rowCount > this.cells[0].length) this.cells = this.cells.map((cells) => grown(cells, this.rowCount * 2));
    return this.rowCount - count;
  }

  /** Makes a group of the rows from the last group's up to row `end`. */
  endGroup(key: Float64Array, from: number, isPatch: boolean, end: number): void {
    const { groupWidth } = this.shape;
    const at = this.keys.append();
    const { words } = this.keys;
    copyWords(key, from, words, at, groupWidth);
    words[at + groupWidth] = isPatch ? 1 : 0;
    words[at + groupWidth + 1] = end;
  }

  /** One column of every row, until the groups change. */
  column(column: number): Float64Array {
    const { groupWidth } = this.shape;
    if (column >= groupWidth) return this.cells[column - groupWidth].subarray(0, this.rowCount);
    if (!(this.spread[column]?.length >= this.rowCount)) this.spread[column] = new Float64Array(this.cells[0].length);
    this.spreadKeys(column, this.spread[column], 0, 1);
    return this.spread[column].subarray(0, this.rowCount);
  }

  /** Replaces `rows` with these. */
  toRows(rows: Rows): Rows {
    rows.resize(this.rowCount);
    const { words, width, count } = rows;
    const { groupWidth } = this.shape;
    for (let column = 0; column < groupWidth; column++) this.spreadKeys(column, words, column, width);
    for (const [index, cells] of this.cells.entries()) {
      for (let row = 0, to = groupWidth + index; row < count; row++, to += width) words[to] = cells[row];
    }
    return rows;
  }

  clear(): void {
    this.keys.clear();
    this.rowCount = 0;
  }

  private spreadKeys(column: number, target: Float64Array, first: number, stride: number): void {
    const { words, width, end } = this.keys;
    for (let at = 0, to = first; at < end; at += width) {
      const word = words[at + column];
      for (const until = first + (words[at + width - 1] | 0) * stride; to < until; to += stride) target[to] = word;
    }
  }
}
