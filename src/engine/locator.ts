import { countingMap } from '../compiler/program.js';
import { Op } from '../rows/batch.js';
import { NULL } from '../rows/types.js';
import { StoredMap } from '../runtime/maps/stored-map.js';
import { copyWords, Rows } from '../runtime/rows.js';
import type { Scalars } from '../runtime/scalars.js';
import type { Admission } from './admission.js';
import type { RowEditor } from './row-editor.js';

/** A key has at most one row of each kind. A waiting row replaces the current one only when the clock reaches it. */
const CURRENT = 0;
const WAITING = 1;
const KINDS = [CURRENT, WAITING] as const;
type Kind = (typeof KINDS)[number];

/** For a windowed table whose key lacks the time, so that a row can change slice: the slices of each key's rows. */
export class Locator {
  readonly map: StoredMap;
  /** By kind: the row that `find` gave last. */
  private readonly found: Float64Array[];

  constructor(
    private readonly rows: StoredMap,
    private readonly editor: RowEditor,
    scalars: Scalars,
  ) {
    const { name, columns, keyWidth } = rows.spec;
    const keys = { columns: columns.slice(1, keyWidth), sliceOf: null };
    const spec = countingMap(`${name}_slices`, keys, { state: KINDS.map(() => columns[0]) });
    this.map = new StoredMap(spec, rows.pager, scalars);
    this.found = KINDS.map(() => new Float64Array(columns.length + 1));
  }

  /** Applies the arrived rows, which are the batch's from `first` on. Only one that changes something may move the clock. */
  async apply(first: number, ops: Uint8Array, from: number, admission: Admission): Promise<void> {
    const { arrived, effects } = this.editor;
    await this.load(arrived);
    for (let row = 0; row < arrived.count; row++) {
      const before = effects.count;
      const bringsTime = ops[row] === Op.upsert || ops[row] === Op.update;
      this.move(row * arrived.width, ops[row], from, admission.untilAfter(first + row, bringsTime));
      admission.take(first + row, bringsTime && effects.count > before);
    }
  }

  /** The clock has reached these rows. Of each that waited and its key's current row, the older is taken out. */
  async reveal(rows: Rows): Promise<void> {
    await this.load(rows);
    const { words, width, end } = rows;
    for (let at = 0; at < end; at += width) {
      if (this.sliceOf(WAITING, words, at) !== words[at]) continue;
      const current = this.find(CURRENT, words, at);
      const isStale = current && this.editor.isOlder(words, at, current, 0);
      this.takeOut(isStale ? WAITING : CURRENT, words, at);
      if (isStale) continue;
      this.setSlice(CURRENT, words, at, words[at]);
      this.setSlice(WAITING, words, at, NULL);
    }
  }

  /** These rows have expired. */
  async forget(rows: Rows): Promise<void> {
    await this.loadKeys(rows);
    const { words, width, end } = rows;
    for (let at = 0; at < end; at += width) {
      for (const kind of KINDS) if (this.sliceOf(kind, words, at) === words[at]) this.setSlice(kind, words, at, NULL);
    }
  }

  /** A row in a slice from `waitsFrom` on will wait. */
  private move(at: number, op: number, from: number, waitsFrom: number): void {
    const { editor } = this;
    const { words } = editor.arrived;
    const current = this.find(CURRENT, words, at);
    const waiting = this.find(WAITING, words, at);
    const base = words[at] >= waitsFrom ? (waiting ?? current) : (current ?? waiting);
    const isOlderThan = (stored: Float64Array): boolean => editor.isOlder(words, at, stored, 0);
    if (base ? isOlderThan(base) : op === Op.update || op === Op.delete) return;
    const isLatest = !waiting || !isOlderThan(waiting);
    if (base) editor.complete(at, base);

    // A slice holds one row for a key, so a row in the same slice as another always replaces it.
    const isBesideWaiting = words[at] === this.sliceOf(WAITING, words, at);
    const isBesideCurrent = words[at] === this.sliceOf(CURRENT, words, at);
    if (isBesideWaiting && !isLatest) return;
    const supersedes = isLatest && (op === Op.upsert || op === Op.delete);
    if (supersedes || isBesideWaiting || base === waiting) this.takeOut(WAITING, words, at);
    const kind = words[at] >= waitsFrom && !isBesideCurrent ? WAITING : CURRENT;
    if (kind === CURRENT || op === Op.delete) this.takeOut(CURRENT, words, at);
    if (op === Op.delete || words[at] < from) return;
    const home = this.rows.tableOf(words, at);
    editor.putIn(home, home.upsert(words, at), at);
    this.setSlice(kind, words, at, words[at]);
  }

  private takeOut(kind: Kind, words: Float64Array, at: number): void {
    const stored = this.find(kind, words, at);
    if (!stored) return;
    this.editor.noteRemoval(stored);
    this.rows.tableOf(stored, 0).delete(stored, 0);
    this.setSlice(kind, words, at, NULL);
  }

  /** A copy of the stored row of this kind for the key of the row at `words[at]`. */
  private find(kind: Kind, words: Float64Array, at: number): Float64Array | null {
    const slice = this.sliceOf(kind, words, at);
    if (slice === NULL) return null;
    const stored = this.found[kind];
    copyWords(words, at, stored, 0, stored.length);
    stored[0] = slice;
    const table = this.rows.tableOf(stored, 0);
    table.copyRow(table.find(stored, 0), stored, 0, stored, 0);
    return stored;
  }

  /** NULL if the key has no row of this kind. */
  private sliceOf(kind: Kind, words: Float64Array, at: number): number {
    const keys = this.map.tableOf(words, at + 1);
    const row = keys.find(words, at + 1);
    return row < 0 ? NULL : keys.words[row + keys.width - KINDS.length + kind];
  }

  private setSlice(kind: Kind, words: Float64Array, at: number, slice: number): void {
    const keys = this.map.tableOf(words, at + 1);
    const slicesAt = keys.upsert(words, at + 1) + keys.width - KINDS.length;
    if (keys.words[slicesAt - 1] === 0) keys.words.set([1, NULL, NULL], slicesAt - 1);
    keys.words[slicesAt + kind] = slice;
    if (keys.words[slicesAt + CURRENT] === NULL && keys.words[slicesAt + WAITING] === NULL) keys.delete(words, at + 1);
  }

  /** Loads the rows' keys, their own places, and the stored rows of those keys. */
  private async load(rows: Rows): Promise<void> {
    await this.loadKeys(rows);
    const places = new Rows(rows.width, rows.count * 2);
    places.appendAll(rows);
    for (const kind of KINDS) {
      for (let at = 0; at < rows.end; at += rows.width) {
        const slice = this.sliceOf(kind, rows.words, at);
        if (slice === NULL) continue;
        const to = places.copy(rows.words, at);
        places.words[to] = slice;
      }
    }
    await this.rows.load(places, 'row');
  }

  private loadKeys({ words, width, count }: Rows): Promise<void> {
    const keys = new Rows(this.map.spec.keyWidth, count);
    for (let row = 0; row < count; row++) copyWords(words, row * width + 1, keys.words, keys.append(), keys.width);
    return this.map.load(keys, 'row');
  }
}
