/** The unit of storage: a few thousand rows of one map, as whole groups in the order of their keys. */
import type { Rows } from '../rows.js';
import type { Groups, Shape } from './groups.js';
import { PackedColumn, packColumn, packedLimit } from './packing.js';

/** A block is full at this many groups and rows together. */
export const BLOCK_ENTRIES = 2048;

const scratch = Buffer.alloc(1 << 18);

/** Two counts, and then the columns of `Groups`, packed. */
export class Block {
  readonly groupCount: number;
  readonly rowCount: number;
  private readonly keys: PackedColumn[] = [];
  private readonly patches: PackedColumn;
  private readonly ends: PackedColumn;
  private readonly cells: PackedColumn[] = [];

  constructor(
    readonly bytes: Buffer,
    private readonly shape: Shape,
  ) {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.groupCount = view.getUint32(0, true);
    this.rowCount = view.getUint32(4, true);
    let at = 8;
    const nextColumn = (count: number): PackedColumn => {
      const column = new PackedColumn(view, at, count);
      at = column.end;
      return column;
    };
    for (let i = 0; i < shape.groupWidth; i++) this.keys.push(nextColumn(this.groupCount));
    this.patches = nextColumn(this.groupCount);
    this.ends = nextColumn(this.groupCount);
    for (let i = shape.groupWidth; i < shape.width; i++) this.cells.push(nextColumn(this.rowCount));
  }

  static of({ keys, cells, rowCount, shape }: Groups): Block {
    const limit = 8 + keys.width * packedLimit(keys.count) + cells.length * packedLimit(rowCount);
    const buffer = limit <= scratch.length ? scratch : Buffer.alloc(limit);
    const view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
    view.setUint32(0, keys.count, true);
    view.setUint32(4, rowCount, true);
    let at = 8;
    for (let i = 0; i < keys.width; i++) at = packColumn(view, at, keys.words, i, keys.width, keys.count);
    for (const column of cells) at = packColumn(view, at, column, 0, 1, rowCount);
    const bytes = Buffer.allocUnsafeSlow(at);
    buffer.copy(bytes, 0, 0, at);
    return new Block(bytes, shape);
  }

  get memoryBytes(): number {
    return this.bytes.length + 500 + this.shape.width * 100;
  }

  isPatch(group: number): boolean {
    return this.patches.at(group) === 1;
  }

  /** The group with the key at `source[at]`, or -1. */
  findGroup(source: Float64Array, at: number): number {
    const { keys } = this;
    for (let low = 0, high = this.groupCount - 1; low <= high; ) {
      const middle = (low + high) >>> 1;
      let difference = 0;
      for (let column = 0; column < keys.length && difference === 0; column++) {
        const word = keys[column].at(middle);
        if (word !== source[at + column]) difference = word < source[at + column] ? -1 : 1;
      }
      if (difference === 0) return middle;
      if (difference < 0) low = middle + 1;
      else high = middle - 1;
    }
    return -1;
  }

  /** Adds the rows of the groups from `from` up to `until` to `rows`. */
  appendRows(from: number, until: number, rows: Rows): void {
    const { width, groupWidth } = this.shape;
    const first = from === 0 ? 0 : this.ends.at(from - 1) | 0;
    const last = this.ends.at(until - 1) | 0;
    const start = rows.extend(last - first);
    const { words } = rows;
    for (let group = from, at = start; group < until; group++) {
      const end = start + ((this.ends.at(group) | 0) - first) * width;
      for (let column = 0; column < groupWidth; column++) {
        const word = this.keys[column].at(group);
        for (let to = at + column; to < end; to += width) words[to] = word;
      }
      at = end;
    }
    for (let i = 0; i < this.cells.length; i++) this.cells[i].unpack(first, last, words, start + groupWidth + i, width);
  }

  /** Replaces `keys` with the block's, laid out as in `Groups`. */
  unpackKeys(keys: Rows): void {
    keys.resize(this.groupCount);
    for (const [i, column] of [...this.keys, this.patches, this.ends].entries())
      column.unpack(0, keys.count, keys.words, i, keys.width);
  }

  /** Adds the rows from `first` up to `last` to `groups`. */
  appendCells(first: number, last: number, groups: Groups): void {
    const to = groups.addRows(last - first);
    for (let i = 0; i < this.cells.length; i++) this.cells[i].unpack(first, last, groups.cells[i], to, 1);
  }
}
