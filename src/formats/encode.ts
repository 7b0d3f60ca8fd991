/** Batches back to text, a row to a line. Reading the text gives the same batch. */
import { ABSENT, type Batch, Op } from '../rows/batch.js';
import { NULL, type SqlType, type TableSchema } from '../rows/types.js';
import { toValue } from '../rows/values.js';
import { writeDigits } from './digits.js';

const OP_MEMBERS = new Map(
  [Op.delete, Op.update].map((op) => [op as number, `,"_op":"${op === Op.delete ? 'delete' : 'update'}"`]),
);
/** More than any cell takes but a text or a large integer. */
const CELL_BYTES = 64;

export const csvHeader = (table: TableSchema): string =>
  `${table.columns.map(({ name }) => csvText(name)).join(',')}\n`;

/** CSV has no place for `_op`, so only JSON is fit for deletes and updates. Times are epoch numbers where those are valid. */
export class RowEncoder {
  private out = Buffer.allocUnsafe(1 << 16);
  private size = 0;
  /** What comes before each cell. */
  private readonly leads: Buffer[];
  /** For each text, whether it can be copied with no escape. */
  private readonly isPlain: Uint8Array;
  private readonly texts: Buffer;

  constructor(
    private readonly table: TableSchema,
    private readonly batch: Batch,
    private readonly format: 'json' | 'csv',
  ) {
    const { bytes, ends } = batch.texts;
    this.texts = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.leads = table.columns.map(({ name }) => Buffer.from(format === 'json' ? `,${JSON.stringify(name)}:` : ','));
    this.isPlain = new Uint8Array(ends.length);
    for (let id = 0, at = 0; id < ends.length; at = ends[id++]) {
      const start = at;
      while (at < ends[id] && bytes[at] > 34 && bytes[at] !== 44 && bytes[at] !== 92) at++;
      this.isPlain[id] = Number(at === ends[id] && at > start);
    }
  }

  /** Yields all the rows, in pieces that end with the line that reaches `pieceBytes`. */
  *pieces(pieceBytes: number): Generator<Buffer> {
    for (let row = 0; row < this.batch.count;) {
      this.size = 0;
      while (row < this.batch.count && this.size < pieceBytes) this.writeRow(row++);
      yield Buffer.from(this.out.subarray(0, this.size));
    }
  }

  private writeRow(row: number): void {
    const { columns, ops } = this.batch;
    const isJson = this.format === 'json';
    const start = this.size;
    for (let column = 0; column < columns.length; column++) {
      const word = columns[column][row];
      if (isJson && word === ABSENT) continue;
      const lead = this.leads[column];
      if (isJson || column > 0) this.copy(lead, 0, lead.length);
      if (isJson || word !== NULL) this.writeCell(this.table.columns[column].type, word);
    }
    if (ops !== null && isJson) this.write(OP_MEMBERS.get(ops[row]) ?? '');
    this.reserve(2);
    if (isJson) {
      this.out[start] = 123;
      this.out[this.size++] = 125;
    }
    this.out[this.size++] = 10;
  }

  private writeCell(type: SqlType, word: number): void {
    const { kind } = type;
    const isJson = this.format === 'json';
    if (kind === 'text' && word !== NULL && this.isPlain[word]) {
      const { ends } = this.batch.texts;
      if (isJson) this.out[this.size++] = 34;
      this.copy(this.texts, word === 0 ? 0 : ends[word - 1], ends[word]);
      if (isJson) this.out[this.size++] = 34;
    } else if (kind === 'timestamp' && word >= 1e11 && word < 1e13) {
      const seconds = word / 1000;
      this.size = writeDigits(this.out, this.size, Number.isInteger(seconds) ? seconds : word);
    } else if ((kind === 'int' || kind === 'bigint') && word >= 0 && word <= Number.MAX_SAFE_INTEGER) {
      this.size = writeDigits(this.out, this.size, word);
    } else {
      const { ends } = this.batch.texts;
      const value = toValue(type, word, (id) => this.texts.toString('utf8', ends[id - 1] ?? 0, ends[id]));
      this.write(isJson ? JSON.stringify(value) : csvText(String(value)));
    }
  }

  private copy(source: Buffer, start: number, end: number): void {
    this.reserve(end - start);
    const { out } = this;
    let { size } = this;
    for (let at = start; at < end; at++) out[size++] = source[at];
    this.size = size;
  }

  private write(text: string): void {
    this.reserve(text.length * 3);
    this.size += this.out.write(text, this.size);
  }

  /** Always leaves room for one small cell more. */
  private reserve(bytes: number): void {
    const needed = this.size + bytes + CELL_BYTES;
    if (needed > this.out.length) this.out = Buffer.concat([this.out], needed * 2);
  }
}

const csvText = (text: string): string => (/^$|^\s|\s$|[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
