/** The unit of storage: a few thousand rows of one map, as whole groups in the order of their keys. */
import { copyWords, Rows } from '../rows.js';
import { PackedColumn, packColumn, packedLimit } from './packing.js';

const BLOCK_ENTRIES = 2048;

export interface Shape {
  width: number;
  groupWidth: number;
}

/** A block's contents, unpacked. A group with no rows records that the group was deleted. */
export class Groups {
  /** Each group's key, then the number of the row after its last. */
  readonly keys: Rows;
  readonly rows: Rows;

  constructor(readonly shape: Shape) {
    this.keys = new Rows(shape.groupWidth + 1);
    this.rows = new Rows(shape.width);
  }

  get isFull(): boolean {
    return this.rows.count + this.keys.count >= BLOCK_ENTRIES;
  }

  /** The number of the first row of `group`. */
  startOf(group: number): number {
    return group === 0 ? 0 : this.keys.words[group * this.keys.width - 1];
  }

  /** Makes a group of the rows from the last group's up to row `end`. */
  endGroup(key: Float64Array, from: number, end: number): void {
    const at = this.keys.append();
    copyWords(key, from, this.keys.words, at, this.shape.groupWidth);
    this.keys.words[at + this.shape.groupWidth] = end;
  }

  clear(): void {
    this.keys.clear();
    this.rows.clear();
  }
}

const scratch = Buffer.alloc(1 << 18);

/** Two counts, the group keys and ends as packed columns, and then the rows' other columns. */
export class Block {
  readonly groupCount: number;
  readonly rowCount: number;
  private readonly keys: PackedColumn[] = [];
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
    this.ends = nextColumn(this.groupCount);
    for (let i = shape.groupWidth; i < shape.width; i++) this.cells.push(nextColumn(this.rowCount));
  }

  static of({ keys, rows, shape }: Groups): Block {
    const limit = 8 + keys.width * packedLimit(keys.count) + rows.width * packedLimit(rows.count);
    const buffer = limit <= scratch.length ? scratch : Buffer.alloc(limit);
    const view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
    view.setUint32(0, keys.count, true);
    view.setUint32(4, rows.count, true);
    let at = 8;
    for (let i = 0; i < keys.width; i++) at = packColumn(view, at, keys.words, i, keys.width, keys.count);
    for (let i = shape.groupWidth; i < rows.width; i++)
      at = packColumn(view, at, rows.words, i, rows.width, rows.count);
    const bytes = Buffer.allocUnsafeSlow(at);
    buffer.copy(bytes, 0, 0, at);
    return new Block(bytes, shape);
  }

  get memoryBytes(): number {
    return this.bytes.length + 400 + this.shape.width * 100;
  }

  /** The group with the key at `source[at]`, or -1. */
  findGroup(source: Float64Array, at: number): number {
    const { keys } = this;
    for (let low = 0, high = this.groupCount - 1; low <= high; ) {
      const middle = (low + high) >>> 1;
      let column = 0;
      while (column < keys.length && keys[column].at(middle) === source[at + column]) column++;
      if (column === keys.length) return middle;
      if (keys[column].at(middle) < source[at + column]) low = middle + 1;
      else high = middle - 1;
    }
    return -1;
  }

  /** Replaces `rows` with those of the groups from `from` up to `until`. */
  unpackRows(from: number, until: number, rows: Rows): void {
    const { width, groupWidth } = this.shape;
    const first = from === 0 ? 0 : this.ends.at(from - 1);
    const last = this.ends.at(until - 1);
    rows.resize(last - first);
    const { words } = rows;
    for (let group = from, at = 0; group < until; group++) {
      const end = (this.ends.at(group) - first) * width;
      for (let column = 0; column < groupWidth; column++) {
        const word = this.keys[column].at(group);
        for (let to = at + column; to < end; to += width) words[to] = word;
      }
      at = end;
    }
    for (let i = 0; i < this.cells.length; i++) this.cells[i].unpack(first, last, words, groupWidth + i, width);
  }

  unpack(into: Groups): void {
    const { keys } = into;
    keys.resize(this.groupCount);
    for (const [i, column] of [...this.keys, this.ends].entries())
      column.unpack(0, keys.count, keys.words, i, keys.width);
    this.unpackRows(0, this.groupCount, into.rows);
  }
}
