import { type MapSpec, widthOf } from '../../compiler/program.js';
import { compareWords, copyWords, grown, roomFor } from '../rows.js';
import type { Scalars } from '../scalars.js';
import { KeyTable } from './key-table.js';

const NEXT = 0;
const PREVIOUS = 1;
/** -1 in a row that has been removed. */
const GROUP = 2;
const MARK = 3;
const LINKS = 4;

const WARMED = new Int32Array(128);
const MIN_WARMED_SLOTS = 1 << 16;
/** Reads whose result goes nowhere would be optimised away. */
const SINK = new Float64Array(1);

/**
 * The part of a map that is in memory: whole groups, each a list of rows. A group that is here hides
 * that group on disk, even when it is empty. The caller loads a group before it changes it.
 *
 * Where the group is the whole key, one hash table serves both: a row has its group's number, and
 * keeps its place while the group is empty.
 */
export class GroupTable {
  readonly groups: KeyTable;
  readonly width: number;
  /** Whether the last `upsert` added its row. */
  inserted = false;
  /** The groups that have changed since they were last saved. */
  dirtyGroups: number[] = [];
  private readonly rows: KeyTable;
  private readonly isFlat: boolean;
  private recentGroup = -1;
  private links: Int32Array;
  /** For each group, its first row (or -1) and whether it is dirty. */
  private heads: Int32Array;
  private readonly valuesFrom: number;
  private readonly valuesUntil: number;

  constructor(
    spec: MapSpec,
    private readonly scalars: Scalars,
    like?: GroupTable | null,
  ) {
    const [rowCount, groupCount] = [like?.rows, like?.groups].map((table) => Math.ceil((table?.size ?? 0) * 1.1) + 4);
    this.width = widthOf(spec);
    this.isFlat = spec.groupWidth === spec.keyWidth;
    this.rows = new KeyTable(this.width, spec.columns.slice(0, spec.keyWidth), rowCount);
    this.groups = this.isFlat
      ? this.rows
      : new KeyTable(spec.groupWidth, spec.columns.slice(0, spec.groupWidth), groupCount);
    this.links = new Int32Array(rowCount * LINKS);
    this.heads = new Int32Array(groupCount * 2);
    this.valuesFrom = spec.columns.length;
    this.valuesUntil = spec.columns.length + spec.values.length;
  }

  get words(): Float64Array {
    return this.rows.words;
  }

  get memoryBytes(): number {
    const { rows, groups } = this;
    return 2048 + rows.memoryBytes + (this.isFlat ? 0 : groups.memoryBytes) + rows.size * LINKS * 4 + groups.size * 16;
  }

  /** The row with the key at `source[at]`, or -1. */
  find(source: Float64Array, at: number): number {
    const row = this.rows.find(source, at);
    return this.isFlat && row >= 0 ? this.heads[row * 2] : row;
  }

  first(group: number): number {
    return this.heads[group * 2];
  }

  next(row: number): number {
    return this.links[row * LINKS + NEXT];
  }

  /**
   * Brings the rows of the next few keys into the processor's cache, and returns where the keys after them start.
   * A miss that the next step depends on costs ten times what one costs in a loop of independent reads.
   */
  warm(source: Float64Array, at: number, stride: number, end: number): number {
    // A small table is in the cache already. It may be a late row's, so ask again soon.
    if (this.rows.slots.length < MIN_WARMED_SLOTS) return at + 8 * stride;
    const count = Math.min(WARMED.length, (end - at) / stride);
    this.rows.guessRows(source, at, stride, WARMED, count);
    this.warmRows(WARMED, count);
    return at + count * stride;
  }

  warmRows(rows: ArrayLike<number>, count: number): void {
    const { links, heads, width, isFlat } = this;
    const { words } = this.rows;
    let sum = 0;
    for (let i = 0; i < count; i++) {
      const row = rows[i];
      sum += words[row * width] + words[row * width + width - 1] + links[row * LINKS] + (isFlat ? heads[row * 2] : 0);
    }
    SINK[0] = sum;
  }

  filledGroups(): number[] {
    const filled: number[] = [];
    for (let group = 0; group < this.groups.size; group++) if (this.first(group) >= 0) filled.push(group);
    return filled;
  }

  /** The rows of `groups`, group after group, and the index at which each group's end. */
  rowsOf(groups: ArrayLike<number>): { rows: Int32Array; ends: Int32Array } {
    const { links } = this;
    const ends = new Int32Array(groups.length);
    if (this.isFlat || groups.length * 4 < this.groups.size) {
      const rows: number[] = [];
      for (let index = 0; index < groups.length; index++) {
        for (let row = this.first(groups[index]); row >= 0; row = this.isFlat ? -1 : this.next(row)) rows.push(row);
        ends[index] = rows.length;
      }
      return { rows: new Int32Array(rows), ends };
    }
    // For most of a table, a counting sort reads memory in order, where the lists would jump about in it.
    const end = this.rows.size * LINKS;
    const sizes = new Int32Array(this.groups.size);
    for (let at = GROUP; at < end; at += LINKS) if (links[at] >= 0) sizes[links[at]]++;
    const cursors = new Int32Array(this.groups.size).fill(-1);
    let total = 0;
    for (let index = 0; index < groups.length; index++) {
      cursors[groups[index]] = total;
      total += sizes[groups[index]];
      ends[index] = total;
    }
    const rows = new Int32Array(total);
    for (let row = 0, at = GROUP; at < end; row++, at += LINKS) {
      if (links[at] >= 0 && cursors[links[at]] >= 0) rows[cursors[links[at]]++] = row;
    }
    return { rows, ends };
  }

  /** A number that the owning operator may keep with a row. It is never saved, and is 0 in a new or removed row. */
  markOf(row: number): number {
    return this.links[row * LINKS + MARK];
  }

  setMark(row: number, mark: number): void {
    this.links[row * LINKS + MARK] = mark;
  }

  /** Finds or adds a group, without changing it. */
  openGroup(source: Float64Array, at: number): number {
    const group = this.groups.upsert(source, at);
    if (this.groups.inserted) {
      if (group * 2 >= this.heads.length) this.heads = grown(this.heads, roomFor(group * 2));
      this.heads[group * 2] = -1;
      this.heads[group * 2 + 1] = 0;
    }
    return group;
  }

  /** Puts back a saved row. */
  restore(group: number, source: Float64Array, at: number): void {
    const row = this.isFlat ? group : this.rows.upsert(source, at);
    copyWords(source, at, this.rows.words, row * this.width, this.width);
    this.link(row, group);
  }

  /** Finds the row or adds it with zero values, and notes that it will change. */
  upsert(source: Float64Array, at: number): number {
    if (this.isFlat) {
      const group = this.openGroup(source, at);
      this.inserted = this.heads[group * 2] < 0;
      if (this.inserted) this.link(group, group);
      this.touchGroup(group);
      return group;
    }
    const row = this.rows.upsert(source, at);
    this.inserted = this.rows.inserted;
    if (!this.inserted) {
      this.touch(row);
      return row;
    }
    // Rows of one group tend to come together.
    const { words, width } = this.groups;
    const isRecent = this.recentGroup >= 0 && compareWords(words, this.recentGroup * width, source, at, width) === 0;
    if (!isRecent) this.recentGroup = this.openGroup(source, at);
    this.link(row, this.recentGroup);
    this.touchGroup(this.recentGroup);
    return row;
  }

  touch(row: number): void {
    this.touchGroup(this.links[row * LINKS + GROUP]);
  }

  /** Adds the values at `source[from]` to a row's, and says whether any is left. */
  addValues(row: number, source: Float64Array, from: number): boolean {
    const { words } = this.rows;
    const end = row * this.width + this.valuesUntil;
    let isLeft = false;
    for (let to = row * this.width + this.valuesFrom; to < end; to++, from++) {
      const sum = words[to] + source[from];
      words[to] = Math.abs(sum) <= Number.MAX_SAFE_INTEGER ? sum : this.scalars.add(words[to], source[from]);
      if (words[to] !== 0) isLeft = true;
    }
    return isLeft;
  }

  /** `map[key] += values`, for a row laid out as the map's. Returns its number, or -1 if it has gone. */
  add(source: Float64Array, at: number): number {
    const row = this.upsert(source, at);
    if (this.addValues(row, source, at + this.valuesFrom)) return row;
    this.remove(row);
    return -1;
  }

  remove(row: number): void {
    this.touch(row);
    const { links, width } = this;
    const next = links[row * LINKS + NEXT];
    const previous = links[row * LINKS + PREVIOUS];
    if (previous >= 0) links[previous * LINKS + NEXT] = next;
    else this.heads[links[row * LINKS + GROUP] * 2] = next;
    if (next >= 0) links[next * LINKS + PREVIOUS] = previous;
    links[row * LINKS + GROUP] = -1;
    links[row * LINKS + MARK] = 0;
    if (!this.isFlat) this.rows.remove(row);
    else for (let at = row * width + this.rows.keyWidth; at < (row + 1) * width; at++) this.rows.words[at] = 0;
  }

  /** Call once the dirty groups are in a run. The empty ones have nothing left to hide. */
  markSaved(): void {
    for (const group of this.dirtyGroups) {
      this.heads[group * 2 + 1] = 0;
      if (this.first(group) < 0) this.groups.remove(group);
    }
    this.dirtyGroups = [];
    this.recentGroup = -1;
  }

  /** Empties a table that has been saved, and keeps its memory. */
  clear(): void {
    this.rows.clear();
    this.groups.clear();
  }

  private touchGroup(group: number): void {
    if (this.heads[group * 2 + 1] === 1) return;
    this.heads[group * 2 + 1] = 1;
    this.dirtyGroups.push(group);
  }

  private link(row: number, group: number): void {
    if (row * LINKS >= this.links.length) this.links = grown(this.links, roomFor(row * LINKS));
    const { links, heads } = this;
    const first = heads[group * 2];
    links[row * LINKS + NEXT] = first;
    links[row * LINKS + PREVIOUS] = -1;
    links[row * LINKS + GROUP] = group;
    links[row * LINKS + MARK] = 0;
    if (first >= 0) links[first * LINKS + PREVIOUS] = row;
    heads[group * 2] = row;
  }
}
