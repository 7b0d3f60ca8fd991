import { comparator } from '../compiler/codegen/order.js';
import type { MapSpec } from '../compiler/program.js';
import { ABSENT, Op } from '../rows/batch.js';
import type { TableSchema } from '../rows/types.js';
import type { Comparator, Linker } from '../runtime/linker.js';
import type { GroupTable, Span } from '../runtime/maps/group-table.js';
import { compareWords, copyWords, Rows } from '../runtime/rows.js';

/** Whether the row at `words[at]` gives a version, and it is older than that of the row at `stored[storedAt]`. */
export type VersionTest = (words: Float64Array, at: number, stored: Float64Array, storedAt: number) => boolean;

/** For rows that have each of the table's columns at `offsetOf` it. */
export function versionTest(table: TableSchema, offsetOf: (column: number) => number, linker: Linker): VersionTest {
  const { versionColumn, columns } = table;
  if (versionColumn === null) return () => false;
  const column = offsetOf(versionColumn);
  const order = [{ column, descending: false, nullsFirst: true }];
  const compare = linker.link<Comparator>(comparator(order, () => columns[versionColumn].type));
  return (words, at, stored, storedAt) =>
    Number.isFinite(words[at + column]) && compare(words, at, stored, storedAt) < 0;
}

/** Turns upserts, updates and deletes into insertions and removals of whole rows. Rows are laid out as the table's map. */
export class RowEditor {
  readonly arrived: Rows;
  readonly effects: Rows;
  private readonly old: Float64Array;

  constructor(
    private readonly spec: MapSpec,
    private readonly isKeyed: boolean,
    readonly isOlder: VersionTest,
  ) {
    this.arrived = new Rows(spec.columns.length + 1);
    this.effects = new Rows(spec.columns.length + 1);
    this.old = new Float64Array(spec.columns.length + 1);
  }

  /** Applies some of the arrived rows to a table in which a key has only one place. */
  applyInPlace(span: Span, ops: Uint8Array): void {
    const { table, at: first, count, rows } = span;
    const { words, width } = this.arrived;
    const { old } = this;
    const stored = table.words;
    const firstRow = (first / width) | 0;
    // The effect of an insertion is the arrived row, so a stretch of them is copied in one piece.
    let inserted = first;
    for (let index = 0, at = first; index < count; index++, at += width) {
      const op = ops[firstRow + index];
      const isUpsert = op === Op.upsert || op === Op.rewrite;
      const row = rows[index];
      const isAbsent = stored[row + width - 1] === 0;
      if (isUpsert && (isAbsent || !this.isKeyed)) {
        this.store(table, row, at);
        continue;
      }
      this.effects.appendWords(words, inserted, at);
      inserted = at + width;
      if (isAbsent) continue;
      table.copyRow(row, words, at, old, 0);
      if ((isUpsert && compareWords(old, 0, words, at, width) === 0) || this.isOlder(words, at, old, 0)) continue;
      this.complete(at, old);
      this.noteRemoval(old);
      stored[row + width - 1]--;
      if (op !== Op.delete) this.putIn(table, row, at);
    }
    this.effects.appendWords(words, inserted, first + count * width);
    if (inserted !== first) table.removeEmpty(span);
  }

  /** Gives an arrived row the cells that it lacks. */
  complete(at: number, old: Float64Array): void {
    const { words, width } = this.arrived;
    for (let i = 0; i < width; i++) if (words[at + i] === ABSENT) words[at + i] = old[i];
  }

  noteRemoval(old: Float64Array): void {
    const { effects } = this;
    const removal = effects.copy(old, 0);
    effects.words[removal + effects.width - 1] = -1;
  }

  /** Counts one more of an arrived row, whose key the table has at `row`. */
  putIn(table: GroupTable, row: number, at: number): void {
    this.store(table, row, at);
    this.effects.copy(this.arrived.words, at);
  }

  private store(table: GroupTable, row: number, at: number): void {
    const { words, width } = this.arrived;
    const { keyWidth } = this.spec;
    copyWords(words, at + keyWidth, table.words, row + keyWidth, width - keyWidth - 1);
    table.words[row + width - 1]++;
  }
}
