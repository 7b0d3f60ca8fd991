import { type MapSpec, widthOf } from '../../compiler/program.js';
import { copyWords, grown, type Rows, roomFor } from '../rows.js';
import { KeyTable, rowOf } from './key-table.js';

/** The group has changed since it was last saved. */
const DIRTY = 1;
/** It has been loaded from the runs, and so hides what they have of it. */
export const LOADED = 2;
/** It has been searched in the runs for a row, and not loaded. */
export const SEARCHED = 4;
/** It has a row. */
export const FILLED = 8;
/** It has not changed since a copy of it went to the packer. */
const SENT = 16;
/** The owning operator may use this flag and the higher ones. An evicted table loses them. */
export const FIRST_OWN_FLAG = 32;

/** Up to `SPAN` neighbouring changes to one table, with the group and the row of each. */
export interface Span {
  table: GroupTable;
  /** Where the first change starts. */
  at: number;
  count: number;
  groups: Int32Array;
  rows: Int32Array;
}

const ONE_GROUP = new Int32Array(1);
const ONE_ROW = new Int32Array(1);

/**
 * The part of a map that is in memory: numbered groups of rows.
 *
 * A row is known by its address: its column `c` is `words[address + c]`. That holds for the columns after the
 * group's, which need not be repeated in each row. An address is good until its group is next located or loaded.
 */
export abstract class GroupTable {
  readonly groups: KeyTable;
  readonly width: number;
  readonly groupWidth: number;
  dirtyGroups: number[] = [];
  /** That of the slice before, whose groups are likely to be as large. */
  before: WeakRef<GroupTable> | null = null;
  /** The flags of each group. */
  states: Uint8Array;
  abstract words: Float64Array;
  /** The distance between the addresses of neighbouring rows. */
  abstract readonly stride: number;
  protected readonly valuesFrom: number;
  private readonly valuesUntil: number;

  /** Each group's key is followed by `extraWords`. There is room for as many groups as `like` has. */
  constructor(spec: MapSpec, extraWords: number, like?: GroupTable) {
    const capacity = Math.ceil((like?.groups.size ?? 0) * 1.1) + 2;
    const key = spec.columns.slice(0, spec.groupWidth);
    this.width = widthOf(spec);
    this.groupWidth = spec.groupWidth;
    this.groups = new KeyTable(key.length + extraWords, key, capacity, spec.sliceOf === null ? 0 : 1);
    this.states = new Uint8Array(capacity);
    this.valuesFrom = spec.columns.length;
    this.valuesUntil = spec.columns.length + spec.values.length;
  }

  get memoryBytes(): number {
    return 2048 + this.groups.memoryBytes + this.groups.size * 9;
  }

  /** A group's rows lie from here up to `end`, perhaps with gaps between them. */
  abstract start(group: number): number;
  abstract end(group: number): number;

  /** The row of `group` with the key at `source[at]`, or -1. */
  abstract findIn(group: number, source: Float64Array, at: number): number;

  /** Finds the rows of a span's changes, or adds them with zero values, and notes that they will change. */
  abstract locate(source: Float64Array, stride: number, span: Span): void;

  /** Gives a group the rows that the runs have of it, none of which is here yet. */
  abstract load(group: number, rows: Rows): void;

  /** For a row whose group has been located or touched. Removing it again does nothing. */
  abstract remove(group: number, row: number): void;

  isRow(address: number): boolean {
    return !Number.isNaN(this.words[address + this.groupWidth]);
  }

  /** Whether its values are all zero. */
  isEmpty(row: number): boolean {
    const { words, valuesUntil } = this;
    let value = this.valuesFrom;
    while (value < valuesUntil && words[row + value] === 0) value++;
    return value === valuesUntil;
  }

  isFilled(group: number): boolean {
    return (this.states[group] & FILLED) !== 0;
  }

  /** The row with the key at `source[at]`, or -1. */
  find(source: Float64Array, at: number): number {
    const group = this.groups.find(source, at);
    return group < 0 ? -1 : this.findIn(group, source, at);
  }

  /** None for a `group` below 0. */
  rowsOf(group: number): number[] {
    const rows: number[] = [];
    if (group < 0) return rows;
    for (let row = this.start(group), end = this.end(group); row < end; row += this.stride)
      if (this.isRow(row)) rows.push(row);
    return rows;
  }

  /** Copies a whole row, whose group's key is at `key[keyAt]`, to `target[to]`. */
  copyRow(row: number, key: Float64Array, keyAt: number, target: Float64Array, to: number): void {
    const { width, groupWidth } = this;
    copyWords(key, keyAt, target, to, groupWidth);
    copyWords(this.words, row + groupWidth, target, to + groupWidth, width - groupWidth);
  }

  filledGroups(): number[] {
    const filled: number[] = [];
    for (let group = 0; group < this.groups.size; group++) if (this.isFilled(group)) filled.push(group);
    return filled;
  }

  /** Finds or adds the groups of up to `SPAN` keys, without changing them. */
  openGroups(source: Float64Array, at: number, stride: number, count: number, groups: Int32Array): void {
    this.groups.upsertAll(source, at, stride, count, groups);
    if (this.groups.size > this.states.length) this.states = grown(this.states, roomFor(this.groups.size));
    this.madeRoom();
    for (let index = 0; index < count; index++) groups[index] = rowOf(groups[index]);
  }

  /** `locate`, for one key. */
  upsert(source: Float64Array, at: number): number {
    this.locate(source, 0, { table: this, at, count: 1, groups: ONE_GROUP, rows: ONE_ROW });
    return ONE_ROW[0];
  }

  /** Removes the row with the key at `source[at]`, which must be here. */
  delete(source: Float64Array, at: number): void {
    const group = this.groups.find(source, at);
    this.touch(group);
    this.remove(group, this.findIn(group, source, at));
  }

  /** Notes that a group which has a row will change. */
  touch(group: number): void {
    const state = this.states[group];
    if (!(state & DIRTY)) this.dirtyGroups.push(group);
    this.states[group] = (state & ~SENT) | DIRTY | FILLED;
  }

  removeEmpty({ count, groups, rows }: Span): void {
    for (let index = 0; index < count; index++) if (this.isEmpty(rows[index])) this.remove(groups[index], rows[index]);
  }

  markSent(): void {
    for (const group of this.dirtyGroups) this.states[group] |= SENT;
  }

  /** Call once the dirty groups, or those that were sent, are in a run. The empty ones have nothing left to hide. */
  markSaved(which: 'dirty' | 'sent' = 'dirty'): void {
    const { dirtyGroups, states } = this;
    this.dirtyGroups = [];
    for (const group of dirtyGroups) {
      if (which === 'sent' && !(states[group] & SENT)) this.dirtyGroups.push(group);
      else if (this.isFilled(group)) states[group] &= ~(DIRTY | SENT);
      else {
        this.groups.remove(group);
        states[group] = 0;
      }
    }
  }

  /** Empties a table that has been saved, and keeps its memory. */
  clear(): void {
    this.states.fill(0, 0, this.groups.size);
    this.groups.clear();
    this.dirtyGroups = [];
  }

  /** `groups` may have grown. */
  protected abstract madeRoom(): void;
}
