import { type MapSpec, widthOf } from '../../compiler/program.js';
import { copyWords, grown, type Rows, roomFor } from '../rows.js';
import { KeyTable, rowOf } from './key-table.js';
import { SPAN } from './probe.js';
import { RowLists } from './row-lists.js';

/** The group has changed since it was last saved. */
const DIRTY = 1;
/** It has been loaded from the runs, and so hides what they have of it. */
export const LOADED = 2;
/** It has been searched in the runs for a row, and not loaded. */
export const SEARCHED = 4;
/** In a flat table: its one row exists. */
const FILLED = 8;

const SPAN_GROUPS = new Int32Array(SPAN);
const SPAN_ROWS = new Int32Array(SPAN);
const ONE_ROW = new Int32Array(1);

/**
 * The part of a map that is in memory: groups, each a list of rows.
 *
 * Where the group is the whole key, the table is *flat*, and one hash table serves both: a row has its
 * group's number, and keeps its place while the group is empty.
 */
export class GroupTable {
  readonly groups: KeyTable;
  readonly width: number;
  dirtyGroups: number[] = [];
  /** The flags of each group. */
  states: Uint8Array;
  /** A number for each row, which the owning operator may use once it has called `keepMarks`. Never saved, and 0 in a new row. */
  marks = new Int32Array(0);
  private readonly rows: KeyTable;
  /** Null if the table is flat. */
  private readonly lists: RowLists | null;
  private readonly valuesFrom: number;
  private readonly valuesUntil: number;

  /** It starts with room for as many rows as `like` has. */
  constructor(spec: MapSpec, like?: GroupTable | null) {
    const [rowCount, groupCount] = [like?.rows, like?.groups].map((table) => Math.ceil((table?.size ?? 0) * 1.1) + 4);
    const isFlat = spec.groupWidth === spec.keyWidth;
    const shared = spec.sliceOf === null ? 0 : 1;
    this.width = widthOf(spec);
    this.rows = new KeyTable(this.width, spec.columns.slice(0, spec.keyWidth), rowCount, shared);
    this.groups = isFlat
      ? this.rows
      : new KeyTable(spec.groupWidth, spec.columns.slice(0, spec.groupWidth), groupCount, shared);
    this.lists = isFlat ? null : new RowLists(rowCount, groupCount);
    this.states = new Uint8Array(groupCount);
    this.valuesFrom = spec.columns.length;
    this.valuesUntil = spec.columns.length + spec.values.length;
  }

  get words(): Float64Array {
    return this.rows.words;
  }

  get memoryBytes(): number {
    const { rows, groups } = this;
    const listBytes = this.lists ? groups.memoryBytes + groups.size * 4 + rows.size * 12 : 0;
    return 2048 + rows.memoryBytes + listBytes + groups.size * 9 + Math.min(this.marks.length, rows.size) * 4;
  }

  /** The row with the key at `source[at]`, or -1. */
  find(source: Float64Array, at: number): number {
    const row = this.rows.find(source, at);
    return row < 0 || this.lists ? row : this.first(row);
  }

  first(group: number): number {
    if (this.lists) return this.lists.first(group);
    return this.states[group] & FILLED ? group : -1;
  }

  next(row: number): number {
    return this.lists ? this.lists.next(row) : -1;
  }

  filledGroups(): number[] {
    const filled: number[] = [];
    for (let group = 0; group < this.groups.size; group++) if (this.first(group) >= 0) filled.push(group);
    return filled;
  }

  /** The rows of `groups`, group after group, and the index at which each group's end. */
  rowsOf(groups: Int32Array): { rows: Int32Array; ends: Int32Array } {
    if (this.lists) return this.lists.rowsOf(groups, this.rows.size, this.groups.size);
    const rows = new Int32Array(groups.length);
    const ends = new Int32Array(groups.length);
    for (let index = 0, count = 0; index < groups.length; index++) {
      if (this.states[groups[index]] & FILLED) rows[count++] = groups[index];
      ends[index] = count;
    }
    return { rows, ends };
  }

  /** Makes `marks` long enough for the rows that there are now. */
  keepMarks(): Int32Array {
    if (this.marks.length < this.rows.size) this.marks = grown(this.marks, roomFor(this.rows.size));
    return this.marks;
  }

  /** Finds or adds the groups of up to `SPAN` keys, without changing them. */
  openGroups(source: Float64Array, at: number, stride: number, count: number, groups: Int32Array): void {
    this.groups.upsertAll(source, at, stride, count, groups);
    if (this.groups.size > this.states.length) this.states = grown(this.states, roomFor(this.groups.size));
    const { states, lists } = this;
    for (let index = 0; index < count; index++) {
      if (groups[index] >= 0) continue;
      const group = ~groups[index];
      groups[index] = group;
      states[group] = 0;
      lists?.begin(group);
    }
  }

  /** Finds the rows of up to `SPAN` keys, or adds them with zero values, and notes that they will change. */
  locate(source: Float64Array, at: number, stride: number, count: number, rows: Int32Array): void {
    const { lists } = this;
    const groups = lists ? SPAN_GROUPS : rows;
    this.openGroups(source, at, stride, count, groups);
    for (let index = 0; index < count; index++) this.touchGroup(groups[index]);
    if (!lists) return;
    this.rows.upsertAll(source, at, stride, count, rows);
    lists.reserve(this.rows.size);
    for (let index = 0; index < count; index++) {
      if (rows[index] >= 0) continue;
      rows[index] = ~rows[index];
      lists.add(rows[index], groups[index]);
    }
  }

  /** `locate`, for one key. */
  upsert(source: Float64Array, at: number): number {
    this.locate(source, at, 0, 1, ONE_ROW);
    return ONE_ROW[0];
  }

  /** Gives a group the rows that the runs have of it, none of which is here yet. */
  load(group: number, { words, width, count }: Rows): void {
    this.states[group] |= count > 0 ? LOADED | FILLED : LOADED;
    for (let from = 0; from < count; from += SPAN) {
      const span = Math.min(SPAN, count - from);
      if (this.lists) this.rows.upsertAll(words, from * width, width, span, SPAN_ROWS);
      this.lists?.reserve(this.rows.size);
      for (let index = 0; index < span; index++) {
        const row = this.lists ? rowOf(SPAN_ROWS[index]) : group;
        copyWords(words, (from + index) * width, this.rows.words, row * width, width);
        this.lists?.add(row, group);
      }
    }
  }

  touch(row: number): void {
    this.touchGroup(this.lists ? this.lists.groupOf(row) : row);
  }

  /** Removes those of the first `count` of `rows` whose values are all zero. A row may be named twice. */
  removeEmpty(rows: Int32Array, count: number): void {
    const { words, width, valuesFrom, valuesUntil } = this;
    for (let index = 0; index < count; index++) {
      const at = rows[index] * width;
      let value = valuesFrom;
      while (value < valuesUntil && words[at + value] === 0) value++;
      if (value === valuesUntil) this.remove(rows[index]);
    }
  }

  /** For a row that has been located or touched. Removing it again does nothing. */
  remove(row: number): void {
    const { lists, words, width } = this;
    if (row < this.marks.length) this.marks[row] = 0;
    if (lists) {
      if (lists.remove(row)) this.rows.remove(row);
      return;
    }
    this.states[row] &= ~FILLED;
    for (let at = row * width + this.valuesFrom; at < (row + 1) * width; at++) words[at] = 0;
  }

  /** Call once the dirty groups are in a run. The empty ones have nothing left to hide. */
  markSaved(): void {
    for (const group of this.dirtyGroups) {
      this.states[group] &= ~DIRTY;
      if (this.first(group) < 0) this.groups.remove(group);
    }
    this.dirtyGroups = [];
  }

  /** Empties a table that has been saved, and keeps its memory. */
  clear(): void {
    this.rows.clear();
    this.groups.clear();
    this.marks.fill(0);
  }

  private touchGroup(group: number): void {
    const state = this.states[group];
    if (!(state & DIRTY)) this.dirtyGroups.push(group);
    this.states[group] = state | DIRTY | FILLED;
  }
}
