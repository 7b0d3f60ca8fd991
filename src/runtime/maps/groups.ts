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

  /** Writes one column of every row into `target`, `stride` apart. */
  copyColumn(column: number, target: Float64Array, first: number, stride: number): void {
    const { words, width, end } = this.keys;
    const { groupWidth } = this.shape;
    if (column >= groupWidth) {
      const cells = this.cells[column - groupWidth];
      for (let row = 0, to = first; row < this.rowCount; row++, to += stride) target[to] = cells[row];
      return;
    }
    for (let at = 0, to = first; at < end; at += width) {
      const word = words[at + column];
      for (const until = first + (words[at + width - 1] | 0) * stride; to < until; to += stride) target[to] = word;
    }
  }

  /** Replaces `rows` with these. */
  toRows(rows: Rows): Rows {
    rows.resize(this.rowCount);
    for (let column = 0; column < rows.width; column++) this.copyColumn(column, rows.words, column, rows.width);
    return rows;
  }

  clear(): void {
    this.keys.clear();
    this.rowCount = 0;
  }
}
