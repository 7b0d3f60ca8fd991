import { layoutOf } from '../compiler/table-layout.js';
import { type Batch, Op } from '../rows/batch.js';
import type { TableSchema } from '../rows/types.js';
import type { Part } from '../runtime/dataflow.js';
import type { Linker } from '../runtime/linker.js';
import type { Pager } from '../runtime/maps/pager.js';
import { StoredMap } from '../runtime/maps/stored-map.js';
import { Rows } from '../runtime/rows.js';
import { type Admission, type Streak, windowAt } from './admission.js';
import { orderOf } from './batch-order.js';
import { Interner } from './intern.js';
import { Locator } from './locator.js';
import { RowEditor, versionTest } from './row-editor.js';
import type { Counts, Window } from './status.js';

/** What a checkpoint keeps of a table, beside its maps. */
export interface TableFacts {
  clock: number | null;
  streak: Streak;
  counts: Counts;
  /** The number of rows in each slice that has any; an unwindowed table has one, at 0. */
  sliceRows: [number, number][];
}

/**
 * A table's rows.
 * A waiting row is stored in its own slice, ahead of the window, and no view hears of it until the clock gets there.
 */
export class Table implements Part {
  readonly map: StoredMap;
  readonly offsets: number[];
  readonly locator: Locator | null;
  /** The changes that the views have yet to take. */
  readonly changes: Rows;
  clock: number | null = null;
  streak: Streak = {};
  counts: Counts = { accepted: 0, expired: 0, waiting: 0 };
  sliceRows = new Map<number, number>();
  /** The text column by which a slice's rows are grouped, if there is one. */
  private readonly entityColumn: number | null;
  private readonly interner: Interner;
  private readonly editor: RowEditor;

  constructor(
    readonly schema: TableSchema,
    pager: Pager,
    private readonly linker: Linker,
  ) {
    const { map, offsets } = layoutOf(schema);
    const { window, primaryKey } = schema;
    this.map = new StoredMap(map, pager, linker.scalars);
    this.offsets = offsets;
    const isGroupedByText =
      map.groupWidth < map.keyWidth && map.groupWidth === 2 && map.columns[1].type.kind === 'text';
    this.entityColumn = isGroupedByText ? offsets.indexOf(1) : null;
    this.changes = new Rows(map.columns.length + 1);
    this.interner = new Interner(schema, offsets, linker.dictionary);
    this.editor = new RowEditor(
      map,
      primaryKey !== null,
      versionTest(schema, (column) => offsets[column], linker),
    );
    const rowsMove = window && primaryKey && !primaryKey.includes(window.timeColumn);
    this.locator = rowsMove ? new Locator(this.map, this.editor, linker.scalars) : null;
  }

  get maps(): StoredMap[] {
    return this.locator ? [this.map, this.locator.map] : [this.map];
  }

  get window(): Window | null {
    return this.schema.window && this.clock !== null ? windowAt(this.clock, this.schema.window) : null;
  }

  /** The slices that views see, oldest first. */
  get slices(): number[] {
    const { visibleUntil } = this;
    return [...this.sliceRows.keys()].filter((slice) => slice < visibleUntil).sort((a, b) => a - b);
  }

  get rowCount(): number {
    return this.slices.reduce((sum, slice) => sum + (this.sliceRows.get(slice) ?? 0), 0);
  }

  private get from(): number {
    return this.window?.from ?? Number.NEGATIVE_INFINITY;
  }

  private get visibleUntil(): number {
    return this.schema.window ? (this.window?.until ?? Number.NEGATIVE_INFINITY) : Number.POSITIVE_INFINITY;
  }

  /** Gives the declared columns, then the weight. */
  read({ words, width, end }: Rows, out: Rows): void {
    for (let at = 0; at < end; at += width) {
      const to = out.append();
      for (let column = 0; column < out.width - 1; column++) out.words[to + column] = words[at + this.offsets[column]];
      out.words[to + out.width - 1] = words[at + width - 1];
    }
  }

  /** Applies a batch, and yields whenever there may be a pass's worth of changes. Rows that can move need an `admission`. */
  async *apply(batch: Batch, rowsPerPass: number, admission: Admission | null): AsyncGenerator<void> {
    const { editor, interner, locator, schema, from } = this;
    // A row that can move may replace one in any slice, so those are all taken, and in their order.
    const order = orderOf(batch, locator ? null : schema.window, from, this.entityColumn);
    interner.take(batch, order);
    const allOps = opsAt(batch, order);
    for (let first = 0; first < allOps.length; first += rowsPerPass) {
      const ops = allOps.subarray(first, first + rowsPerPass);
      interner.fill(editor.arrived, first, ops.length);
      if (locator && admission) {
        await locator.apply(first, ops, from, admission);
      } else {
        await this.map.load(editor.arrived, 'row');
        this.map.locate(editor.arrived, (span) => editor.applyInPlace(span, ops));
      }
      this.takeEffects(this.visibleUntil);
      yield;
    }
  }

  /** Tells the views of a slice of waiting rows that the window has reached. They must know of all that is in earlier slices. */
  async reveal(slice: number): Promise<void> {
    for await (const rows of this.map.scan(slice)) {
      this.changes.appendAll(rows);
      await this.locator?.reveal(rows);
      this.takeEffects(slice + 1);
    }
  }

  async drop(slice: number): Promise<void> {
    for await (const rows of this.map.scan(slice)) {
      this.linker.dictionary.count(rows, this.map.spec.columns, -1);
      await this.locator?.forget(rows);
    }
    this.map.drop(slice);
    this.sliceRows.delete(slice);
  }

  /** Counts what the editor has done, and tells the views of that in the slices before `visibleUntil`. */
  private takeEffects(visibleUntil: number): void {
    const { effects } = this.editor;
    const { words, width, end } = effects;
    this.linker.dictionary.count(effects, this.map.spec.columns, 1);
    const isWindowed = this.schema.window !== null;
    let hasWaiting = false;
    for (let at = 0; at < end;) {
      const slice = isWindowed ? words[at] : 0;
      let rows = this.sliceRows.get(slice) ?? 0;
      for (; at < end && (!isWindowed || words[at] === slice); at += width) rows += words[at + width - 1];
      if (rows > 0) this.sliceRows.set(slice, rows);
      else this.sliceRows.delete(slice);
      hasWaiting ||= slice >= visibleUntil;
    }
    if (!hasWaiting) this.changes.appendAll(effects);
    else for (let at = 0; at < end; at += width) if (words[at] < visibleUntil) this.changes.copy(words, at);
    effects.clear();
  }
}

function opsAt({ ops }: Batch, indexes: Int32Array): Uint8Array {
  const own = new Uint8Array(indexes.length).fill(Op.upsert);
  for (let row = 0; ops && row < own.length; row++) own[row] = ops[indexes[row]];
  return own;
}
