import { comparator } from '../compiler/codegen/order.js';
import type { MapSpec } from '../compiler/program.js';
import { ABSENT, Op } from '../rows/batch.js';
import type { TableSchema } from '../rows/types.js';
import type { Comparator, Linker } from '../runtime/linker.js';
import type { GroupTable } from '../runtime/maps/group-table.js';
import type { Span } from '../runtime/maps/stored-map.js';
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

  constructor(
    private readonly spec: MapSpec,
    private readonly isKeyed: boolean,
    readonly isOlder: VersionTest,
  ) {
    this.arrived = new Rows(spec.columns.length + 1);
    this.effects = new Rows(spec.columns.length + 1);
  }

  /** Applies some of the arrived rows to a table in which a key has only one place. */
  applyInPlace({ table, at: first, count, rows }: Span, ops: Uint8Array): void {
    const { words, width } = this.arrived;
    const stored = table.words;
    const firstRow = (first / width) | 0;
    for (let index = 0, at = first; index < count; index++, at += width) {
      const op = ops[firstRow + index] === Op.rewrite ? Op.upsert : ops[firstRow + index];
      const old = rows[index] * width;
      if (stored[old + width - 1] === 0 || (op === Op.upsert && !this.isKeyed)) {
        if (op === Op.upsert) this.putIn(table, old, at);
        continue;
      }
      const isRepeat = op === Op.upsert && compareWords(stored, old, words, at, width) === 0;
      if (isRepeat || this.isOlder(words, at, stored, old)) continue;
      this.complete(at, stored, old);
      this.takeOut(table, old);
      if (op !== Op.delete) this.putIn(table, old, at);
    }
    table.removeEmpty(rows, count);
  }

  /** Gives an arrived row the cells that it lacks. */
  complete(at: number, stored: Float64Array, storedAt: number): void {
    const { words, width } = this.arrived;
    for (let i = 0; i < width; i++) if (words[at + i] === ABSENT) words[at + i] = stored[storedAt + i];
  }

  /** Counts one fewer of the row at `table.words[at]`. */
  takeOut(table: GroupTable, at: number): void {
    const { effects } = this;
    const removal = effects.copy(table.words, at);
    effects.words[removal + effects.width - 1] = -1;
    table.words[at + effects.width - 1]--;
  }

  /** Counts one more of an arrived row, whose key is at `table.words[to]`. */
  putIn(table: GroupTable, to: number, at: number): void {
    const { words, width } = this.arrived;
    const { keyWidth } = this.spec;
    copyWords(words, at + keyWidth, table.words, to + keyWidth, width - keyWidth - 1);
    table.words[to + width - 1]++;
    this.effects.copy(words, at);
  }
}
