import { comparator } from '../compiler/codegen/order.js';
import { countingMap } from '../compiler/program.js';
import { layoutOf } from '../compiler/table-layout.js';
import { ABSENT, type Batch, Op } from '../rows/batch.js';
import { NULL, type TableSchema } from '../rows/types.js';
import type { Part } from '../runtime/dataflow.js';
import type { Comparator, Linker } from '../runtime/linker.js';
import type { GroupTable } from '../runtime/maps/group-table.js';
import type { Pager } from '../runtime/maps/pager.js';
import { type Span, StoredMap } from '../runtime/maps/stored-map.js';
import { compareWords, copyWords, Rows } from '../runtime/rows.js';
import { type Streak, windowAt } from './admission.js';
import { Interner, orderOf } from './intern.js';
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
 * A table's rows. It turns upserts, updates and deletes into insertions and removals of whole rows.
 * A waiting row is stored in its own slice, ahead of the window, and no view hears of it until the clock gets there.
 */
export class Table implements Part {
  readonly map: StoredMap;
  readonly offsets: number[];
  /** Where a row can change slice without changing key: the slice of each key. */
  readonly locator: StoredMap | null;
  /** The changes that the views have yet to take. */
  readonly changes: Rows;
  clock: number | null = null;
  streak: Streak = {};
  counts: Counts = { accepted: 0, expired: 0, waiting: 0 };
  sliceRows = new Map<number, number>();
  /** The text column by which a slice's rows are grouped, if there is one. */
  private readonly entityColumn: number | null;
  private readonly arrived: Rows;
  private readonly effects: Rows;
  /** Orders two rows, laid out as the map's, by their versions. */
  private readonly compareVersions: Comparator | null;

  constructor(
    readonly schema: TableSchema,
    pager: Pager,
    private readonly linker: Linker,
  ) {
    const { map, offsets } = layoutOf(schema);
    const { window, primaryKey, versionColumn } = schema;
    this.map = new StoredMap(map, pager, linker.scalars);
    this.offsets = offsets;
    const isGroupedByText =
      map.groupWidth < map.keyWidth && map.groupWidth === 2 && map.columns[1].type.kind === 'text';
    this.entityColumn = isGroupedByText ? offsets.indexOf(1) : null;
    const width = map.columns.length + 1;
    this.changes = new Rows(width);
    this.arrived = new Rows(width);
    this.effects = new Rows(width);
    const keys = { columns: map.columns.slice(1, map.keyWidth), sliceOf: null };
    const locator = countingMap(`${map.name}_slices`, keys, { state: map.columns.slice(0, 1) });
    const rowsMove = window && primaryKey && !primaryKey.includes(window.timeColumn);
    this.locator = rowsMove ? new StoredMap(locator, pager, linker.scalars) : null;
    const order =
      versionColumn === null ? null : [{ column: offsets[versionColumn], descending: false, nullsFirst: true }];
    this.compareVersions = order && linker.link<Comparator>(comparator(order, (offset) => map.columns[offset].type));
  }

  get maps(): StoredMap[] {
    return this.locator ? [this.map, this.locator] : [this.map];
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

  /** Applies a batch, and yields whenever there may be a pass's worth of changes. It marks in `ignored` the rows that change nothing. */
  async *apply(batch: Batch, rowsPerPass: number, ignored: Uint8Array | null): AsyncGenerator<void> {
    const { arrived: rows, effects, schema } = this;
    const { dictionary } = this.linker;
    const interner = new Interner(schema, this.offsets, batch, dictionary);
    // A row that has expired changes nothing, unless it replaces one that is in another slice.
    const order = this.locator
      ? Int32Array.from({ length: batch.count }, (_, row) => row)
      : orderOf(batch, schema.window, this.from, this.entityColumn);
    for (let from = 0; from < order.length; from += rowsPerPass) {
      const indexes = order.subarray(from, from + rowsPerPass);
      interner.fill(rows, indexes);
      await this.map.load(rows, 'row');
      effects.clear();
      const opOf = (row: number): number =>
        batch.ops === null || batch.ops[indexes[row]] === Op.rewrite ? Op.upsert : batch.ops[indexes[row]];
      if (this.locator) {
        await this.loadOldSlices(rows, this.locator);
        for (let row = 0; row < rows.count; row++) {
          const before = effects.count;
          this.move(row * rows.width, opOf(row), this.locator);
          if (ignored && effects.count === before) ignored[indexes[row]] = 1;
        }
      } else this.map.locate(rows, (span) => this.applyInPlace(span, opOf));
      dictionary.count(effects, this.map.spec.columns, 1);
      this.record(effects);
      yield;
    }
  }

  /** Tells the views of a slice of waiting rows that the window has reached. */
  async reveal(slice: number): Promise<void> {
    for await (const rows of this.map.scan(slice)) this.changes.appendAll(rows);
  }

  async drop(slice: number): Promise<void> {
    for await (const rows of this.map.scan(slice)) {
      this.linker.dictionary.count(rows, this.map.spec.columns, -1);
      if (!this.locator) continue;
      const keys = keysOf(rows, this.locator);
      for (let at = keys.width - 2; at < keys.end; at += keys.width) keys.words[at] = -1;
      await this.locator.add(keys);
    }
    this.map.drop(slice);
    this.sliceRows.delete(slice);
  }

  private async loadOldSlices(rows: Rows, locator: StoredMap): Promise<void> {
    await locator.load(keysOf(rows, locator), 'row');
    const old = new Rows(rows.width, rows.count);
    for (let at = 0; at < rows.end; at += rows.width) {
      const to = old.copy(rows.words, at);
      old.words[to] = sliceOfKey(locator, rows.words, at);
    }
    await this.map.load(old, 'row');
  }

  /** For a table in which a key has one place. */
  private applyInPlace({ table, at: first, count, rows }: Span, opOf: (row: number) => number): void {
    const { words, width } = this.arrived;
    const isKeyed = this.schema.primaryKey !== null;
    const firstRow = (first / width) | 0;
    for (let index = 0, at = first; index < count; index++, at += width) {
      const op = opOf(firstRow + index);
      const old = rows[index] * width;
      if (table.words[old + width - 1] === 0 || (op === Op.upsert && !isKeyed)) {
        if (op === Op.upsert) this.putIn(table, old, at);
        continue;
      }
      const isRepeat = op === Op.upsert && compareWords(table.words, old, words, at, width) === 0;
      if (!isRepeat && this.takeOut(table, old, at) && op !== Op.delete) this.putIn(table, old, at);
    }
    table.removeEmpty(rows, count);
  }

  /** For a table in which a key's row may be in any slice. */
  private move(at: number, op: number, locator: StoredMap): void {
    const { words, width } = this.arrived;
    const keys = locator.tableOf(words, at + 1);
    const ownSlice = words[at];
    words[at] = sliceOfKey(locator, words, at);
    const table = words[at] === NULL ? null : this.map.tableOf(words, at);
    const stored = table?.find(words, at) ?? -1;
    words[at] = ownSlice;

    if (table) {
      if (!this.takeOut(table, stored * width, at)) return;
      table.touch(stored);
      table.remove(stored);
      keys.remove(keys.upsert(words, at + 1));
    } else if (op !== Op.upsert) return;
    if (op === Op.delete || words[at] < this.from) return;
    const home = this.map.tableOf(words, at);
    this.putIn(home, home.upsert(words, at) * width, at);
    const end = (keys.upsert(words, at + 1) + 1) * keys.width;
    keys.words[end - 2] = 1;
    keys.words[end - 1] = words[at];
  }

  /** Takes out the row at `table.words[old]`, and gives the arrived row the cells that it lacks. Returns false if that row is older. */
  private takeOut(table: GroupTable, old: number, at: number): boolean {
    const { words, width } = this.arrived;
    const { versionColumn } = this.schema;
    const hasVersion = versionColumn !== null && Number.isFinite(words[at + this.offsets[versionColumn]]);
    if (hasVersion && (this.compareVersions?.(words, at, table.words, old) ?? 0) < 0) return false;
    for (let i = 0; i < width; i++) if (words[at + i] === ABSENT) words[at + i] = table.words[old + i];
    const removal = this.effects.copy(table.words, old);
    this.effects.words[removal + width - 1] = -1;
    table.words[old + width - 1]--;
    return true;
  }

  /** Counts one more of the arrived row, whose key is at `table.words[to]`. */
  private putIn(table: GroupTable, to: number, at: number): void {
    const { words, width } = this.arrived;
    const { keyWidth } = this.map.spec;
    copyWords(words, at + keyWidth, table.words, to + keyWidth, width - keyWidth - 1);
    table.words[to + width - 1]++;
    this.effects.copy(words, at);
  }

  private record(effects: Rows): void {
    const { words, width, end } = effects;
    const { visibleUntil } = this;
    const isWindowed = this.schema.window !== null;
    let hasWaiting = false;
    for (let at = 0; at < end; ) {
      const slice = isWindowed ? words[at] : 0;
      let rows = this.sliceRows.get(slice) ?? 0;
      for (; at < end && (!isWindowed || words[at] === slice); at += width) rows += words[at + width - 1];
      if (rows > 0) this.sliceRows.set(slice, rows);
      else this.sliceRows.delete(slice);
      hasWaiting ||= slice >= visibleUntil;
    }
    if (!hasWaiting) this.changes.appendAll(effects);
    else for (let at = 0; at < end; at += width) if (words[at] < visibleUntil) this.changes.copy(words, at);
  }
}

/** The rows' keys, laid out as the locator's rows. */
function keysOf({ words, width, count }: Rows, { spec }: StoredMap): Rows {
  const keys = new Rows(spec.keyWidth + 2, count);
  for (let row = 0; row < count; row++) copyWords(words, row * width + 1, keys.words, keys.append(), spec.keyWidth);
  return keys;
}

/** The slice that holds the key of the row at `words[at]`; NULL, which is no slice, if none does. */
function sliceOfKey(locator: StoredMap, words: Float64Array, at: number): number {
  const keys = locator.tableOf(words, at + 1);
  const row = keys.find(words, at + 1);
  return row < 0 ? NULL : keys.words[(row + 1) * keys.width - 1];
}
