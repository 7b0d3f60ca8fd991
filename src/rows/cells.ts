/** One column's words, by row, however they are stored. */
export interface Cells {
  at(row: number): number;
  /**
   * The first row from `from` on whose word may be wanted, or `until`. The words must be whole numbers.
   * `wanted` is not 0 at the low bits of those that are, and its length is a power of two.
   */
  seek(wanted: Uint8Array, from: number, until: number): number;
}

export class PlainCells implements Cells {
  constructor(private readonly words: Float64Array) {}

  at(row: number): number {
    return this.words[row];
  }

  seek(wanted: Uint8Array, from: number, until: number): number {
    const { words } = this;
    const lowBits = wanted.length - 1;
    let row = from;
    while (row < until && wanted[words[row] & lowBits] === 0) row++;
    return row;
  }
}
