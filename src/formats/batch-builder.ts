/** Checks rows against their table and gathers them into batches. */
import { ABSENT, type Batch, Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import { TextPool } from '../rows/text-pool.js';
import { futureFault, MAX_AHEAD_MS } from '../rows/time.js';
import { handleOf, idOfHandle, isExact, isHandle, NULL, type TableSchema } from '../rows/types.js';
import { Draft } from './draft.js';
import { gridOf } from './grid.js';
import type { ReadingOptions } from './reading.js';
import { Slots } from './slots.js';

/** Rows times columns. A cell that was left out takes no bytes of a payload, but eight of a batch. */
const MAX_BATCH_CELLS = 32_000_000;
const CUT_CELLS = 2_000_000;

/** Where a reader that makes its own batches ends one: at `rows`, or sooner for a wide table. */
export const rowsPerBatch = (table: TableSchema, rows: number): number =>
  Math.min(rows, Math.floor(CUT_CELLS / table.columns.length));

export interface BadRow {
  /** From 1, within its payload. */
  row: number;
  column: string | null;
  /** It may quote the value, so it is for the sender and not for a log. */
  reason: string;
}

export interface BuilderOptions {
  /** Bad rows are reported here and skipped. Without it, the first one is thrown as a Refusal. */
  onBadRow?: (bad: BadRow) => void;
  /** Wall time in epoch milliseconds. */
  now?: () => number;
  /** A row whose window time is later than this is bad, for the reason that `fault` gives. */
  latest?: { time: number; fault: (time: number) => string };
  /** Hands over a batch whenever it has this many rows. No mark outlasts that. */
  cut?: { rows: number; take: (batch: Batch) => void };
}

export const describeBadRow = ({ column, reason }: Omit<BadRow, 'row'>, where: string): string =>
  `${where}${column === null ? '' : `, column ${column}`}: ${reason}`;

/** A decoder calls `draft.begin()`, gives the draft each cell, and calls `endRow`. */
export class BatchBuilder {
  readonly slots: Slots;
  readonly draft: Draft;
  readonly maxRows: number;
  count = 0;
  private readonly columns: Float64Array[];
  private ops = new Uint8Array(16);
  /** Rows that were dropped may have left texts in the pool. */
  private hasStrayTexts = false;
  /** No time up to this one needs a look at the wall clock. */
  private safeTime = Number.NEGATIVE_INFINITY;
  private readonly timeColumn: number;
  private readonly applyGrid: ((draft: Draft) => void) | null;

  constructor(
    readonly table: TableSchema,
    reading: ReadingOptions = {},
    private readonly options: BuilderOptions = {},
  ) {
    this.slots = new Slots(table, reading);
    this.draft = new Draft(this.slots.all, reading);
    this.applyGrid = reading.grid === undefined ? null : gridOf(reading.grid, this.slots);
    this.maxRows = Math.floor(MAX_BATCH_CELLS / table.columns.length);
    this.timeColumn = table.window?.timeColumn ?? -1;
    this.columns = table.columns.map(() => new Float64Array(this.ops.length));
  }

  /** `givenOp` overrides the row's own `_op`. */
  endRow(row: number, givenOp?: Op): void {
    const { draft, slots, columns, count } = this;
    const { cells } = draft;
    if (slots.copies.length > 0) for (const { from, to } of slots.copies) cells[to] = cells[from];
    this.applyGrid?.(draft);
    const op = givenOp ?? (Number.isFinite(cells[slots.op]) ? (cells[slots.op] as Op) : Op.upsert);
    if (op === Op.update && !this.table.primaryKey) draft.fail(slots.op, 'a table with no primary key takes no update');
    if (count === this.ops.length) this.grow();
    for (let column = 0; column < columns.length; column++) {
      if (!Number.isFinite(cells[column])) this.fillGap(column, op);
      columns[column][count] = cells[column];
    }
    if (this.timeColumn >= 0 && cells[this.timeColumn] > this.safeTime) this.checkTime(cells[this.timeColumn]);
    if (draft.fault === null) this.ops[this.count++] = op;
    else this.reject({ row, ...draft.fault });
    if (this.count === this.options.cut?.rows) this.options.cut.take(this.finish());
  }

  private reject(bad: BadRow): void {
    this.hasStrayTexts = true;
    if (this.options.onBadRow) this.options.onBadRow(bad);
    else {
      const details = { row: bad.row, ...(bad.column === null ? {} : { column: bad.column }) };
      throw new Refusal('invalid', describeBadRow(bad, `row ${bad.row}`), details);
    }
  }

  mark(): number {
    return this.count;
  }

  /** Forgets all that was read since the mark, texts included. */
  rollBack(mark: number): void {
    this.count = mark;
    this.hasStrayTexts = true;
  }

  /** Hands over the rows, in buffers of their own, and starts afresh. */
  finish(): Batch {
    const { count } = this;
    const columns = this.columns.map((column) => column.slice(0, count));
    const ops = this.ops.slice(0, count);
    const texts = (this.hasStrayTexts ? this.renumberTexts(columns) : this.draft.texts).toTexts();
    this.count = 0;
    this.hasStrayTexts = false;
    this.draft.forgetTexts();
    const { name: table, definition } = this.table;
    return { table, definition, count, columns, ops: hasOnlyUpserts(ops) ? null : ops, texts };
  }

  /** Settles a cell that is NULL or was not given. */
  private fillGap(index: number, op: Op): void {
    const { draft, table } = this;
    const column = table.columns[index];
    const isKey = this.slots.all[index].role === 'key';
    const isNull = draft.cells[index] === NULL;
    if (op !== Op.upsert && table.primaryKey) {
      if (!isKey && (op === Op.delete || !isNull)) draft.cells[index] = ABSENT;
      else if (isKey || !column.nullable) draft.fail(index, isNull ? 'cannot be null' : 'has no value');
      return;
    }
    if (!isNull) draft.value(index, column.default ?? null);
    if (draft.cells[index] === NULL && !column.nullable) draft.fail(index, isNull ? 'cannot be null' : 'has no value');
  }

  private checkTime(time: number): void {
    if (time === NULL) return;
    const { now = Date.now, latest } = this.options;
    const wall = now();
    this.safeTime = Math.min(wall + MAX_AHEAD_MS, latest?.time ?? Number.POSITIVE_INFINITY);
    const fault = futureFault(time, wall) ?? (latest && time > latest.time ? latest.fault(time) : null);
    if (fault !== null) this.draft.fail(this.timeColumn, fault);
  }

  private grow(): void {
    const { ops, columns, maxRows } = this;
    if (ops.length === maxRows) {
      throw new Refusal('too-large', `this table takes ${maxRows} rows at a time. Send them in several parts.`);
    }
    this.ops = new Uint8Array(Math.min(ops.length * 4, maxRows));
    this.ops.set(ops);
    columns.forEach((column, index) => {
      columns[index] = new Float64Array(this.ops.length);
      columns[index].set(column);
    });
  }

  private renumberTexts(columns: Float64Array[]): TextPool {
    const { bytes, starts, lengths, size } = this.draft.texts;
    const used = new TextPool();
    const numbers = new Int32Array(size).fill(-1);
    const renumber = (id: number): number => {
      if (numbers[id] < 0) numbers[id] = used.intern(bytes, starts[id], starts[id] + lengths[id]);
      return numbers[id];
    };
    this.table.columns.forEach(({ type }, index) => {
      const words = columns[index];
      const [isText, mayBeHandle] = [type.kind === 'text', isExact(type)];
      for (let row = 0; row < words.length; row++) {
        if (isText && Number.isFinite(words[row])) words[row] = renumber(words[row]);
        else if (mayBeHandle && isHandle(words[row])) words[row] = handleOf(renumber(idOfHandle(words[row])));
      }
    });
    return used;
  }
}

const hasOnlyUpserts = (ops: Uint8Array): boolean => !ops.includes(Op.delete) && !ops.includes(Op.update);
