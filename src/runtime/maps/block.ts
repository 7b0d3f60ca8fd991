/** The unit of storage: a few thousand rows of one map, as whole groups in the order of their keys. */
import { bytesOf, type Rows } from '../rows.js';
import type { Groups, Shape } from './groups.js';
import { PackedColumn, packColumn, packedLimit } from './packing.js';

/** A block is full at this many groups and rows together. */
export const BLOCK_ENTRIES = 2048;

const scratch = Buffer.alloc(1 << 18);
/** The cache holds very many blocks, and the collector visits every object, so blocks share their readers. */
const reader = new PackedColumn();
const endsReader = new PackedColumn();

/** The number of groups, where each column starts, and then the columns of `Groups`, packed. */
export class Block {
  readonly groupCount: number;

  constructor(
    private readonly view: DataView,
    private readonly shape: Shape,
  ) {
    this.groupCount = view.getInt32(0, true);
  }

  static fromBytes({ buffer, byteOffset, length }: Uint8Array, shape: Shape): Block {
    return new Block(new DataView(buffer, byteOffset, length), shape);
  }

  static of({ keys, cells, rowCount, shape }: Groups): Block {
    let at = 4 + (keys.width + cells.length) * 4;
    const limit = at + keys.width * packedLimit(keys.count) + cells.length * packedLimit(rowCount);
    const buffer = limit <= scratch.length ? scratch : Buffer.alloc(limit);
    const view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
    view.setInt32(0, keys.count, true);
    for (let column = 0; column < keys.width + cells.length; column++) {
      view.setInt32(4 + column * 4, at, true);
      if (column < keys.width) at = packColumn(view, at, keys.words, column, keys.width, keys.count);
      else at = packColumn(view, at, cells[column - keys.width], 0, 1, rowCount);
    }
    return new Block(new DataView(buffer.buffer.slice(buffer.byteOffset, buffer.byteOffset + at)), shape);
  }

  get bytes(): Buffer {
    return bytesOf(this.view);
  }

  get memoryBytes(): number {
    return this.view.byteLength + 400;
  }

  isPatch(group: number): boolean {
    return this.column(this.shape.groupWidth).at(group) === 1;
  }

  /** The group with the key at `source[at]`, or -1. */
  findGroup(source: Float64Array, at: number): number {
    const { groupWidth } = this.shape;
    let low = 0;
    for (let index = 0, high = this.groupCount; index < groupWidth; index++) {
      const column = this.column(index);
      const word = source[at + index];
      low = column.search(word, true, low, high);
      if (low === high || column.at(low) !== word) return -1;
      if (index + 1 < groupWidth) high = column.search(word, false, low, high);
    }
    return low;
  }

  /** Adds the rows of the groups from `from` up to `until` to `rows`. */
  appendRows(from: number, until: number, rows: Rows): void {
    const { width, groupWidth } = this.shape;
    const ends = this.column(groupWidth + 1, endsReader);
    const first = from === 0 ? 0 : ends.at(from - 1) | 0;
    const last = ends.at(until - 1) | 0;
    const start = rows.extend(last - first);
    const { words } = rows;
    for (let index = 0; index < groupWidth; index++) {
      const column = this.column(index);
      for (let group = from, to = start + index; group < until; group++) {
        const word = column.at(group);
        for (const end = start + ((ends.at(group) | 0) - first) * width; to < end; to += width) words[to] = word;
      }
    }
    for (let index = groupWidth; index < width; index++)
      this.cells(index).unpack(first, last, words, start + index, width);
  }

  /** Replaces `keys` with the block's, laid out as in `Groups`. */
  unpackKeys(keys: Rows): void {
    keys.resize(this.groupCount);
    for (let index = 0; index < keys.width; index++)
      this.column(index).unpack(0, keys.count, keys.words, index, keys.width);
  }

  unpackKeyColumn(column: number, words: Float64Array): void {
    this.column(column).unpack(0, this.groupCount, words, 0, 1);
  }

  /** For each group, the number of the row after its last. */
  unpackEnds(ends: Int32Array): void {
    const column = this.column(this.shape.groupWidth + 1);
    for (let group = 0; group < this.groupCount; group++) ends[group] = column.at(group);
  }

  /** Adds the rows from `first` up to `last` to `groups`. */
  appendCells(first: number, last: number, groups: Groups): void {
    const to = groups.addRows(last - first);
    const { cells } = groups;
    for (let index = 0; index < cells.length; index++)
      this.cells(this.shape.groupWidth + index).unpack(first, last, cells[index], to, 1);
  }

  /** Points a reader at one of the columns after the group's. */
  cells(column: number, into = reader): PackedColumn {
    return this.column(column + 2, into);
  }

  private column(index: number, into = reader): PackedColumn {
    return into.open(this.view, this.view.getInt32(4 + index * 4, true));
  }
}
