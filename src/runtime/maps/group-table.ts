import { type MapSpec, widthOf } from '../../compiler/program.js';
import { copyWords, grown } from '../rows.js';
import type { Scalars } from '../scalars.js';
import { KeyTable } from './key-table.js';

const NEXT = 0;
const PREVIOUS = 1;
const GROUP = 2;
const MARK = 3;
const LINKS = 4;

/**
 * The part of a map that is in memory: whole groups, each a list of rows. A group that is here hides
 * that group on disk, even when it is empty. The caller loads a group before it changes it.
 */
export class GroupTable {
  readonly rows: KeyTable;
  readonly groups: KeyTable;
  readonly width: number;
  /** The groups that have changed since they were last saved. */
  dirtyGroups: number[] = [];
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
    const [rowCount, groupCount] = [(like?.rows.size ?? 0) + 4, (like?.groups.size ?? 0) + 4];
    this.width = widthOf(spec);
    this.rows = new KeyTable(this.width, spec.keyWidth, Math.ceil(rowCount * 1.05));
    this.groups = new KeyTable(spec.groupWidth, spec.groupWidth, Math.ceil(groupCount * 1.05));
    this.links = new Int32Array(Math.ceil(rowCount * 1.05) * LINKS);
    this.heads = new Int32Array(groupCount * 2);
    this.valuesFrom = spec.columns.length;
    this.valuesUntil = spec.columns.length + spec.values.length;
  }

  get words(): Float64Array {
    return this.rows.words;
  }

  get memoryBytes(): number {
    return 2048 + this.rows.memoryBytes + this.groups.memoryBytes + this.rows.size * LINKS * 4 + this.groups.size * 16;
  }

  first(group: number): number {
    return this.heads[group * 2];
  }

  next(row: number): number {
    return this.links[row * LINKS + NEXT];
  }

  filledGroups(): number[] {
    const filled: number[] = [];
    for (let group = 0; group < this.groups.size; group++) if (this.first(group) >= 0) filled.push(group);
    return filled;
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
      if (group * 2 >= this.heads.length) this.heads = grown(this.heads, group * 4);
      this.heads[group * 2] = -1;
      this.heads[group * 2 + 1] = 0;
    }
    return group;
  }

  /** Puts back a saved row. */
  restore(group: number, source: Float64Array, at: number): void {
    const row = this.rows.upsert(source, at);
    copyWords(source, at, this.rows.words, row * this.width, this.width);
    this.link(row, group);
  }

  /** Finds the row or adds it with zero values, and notes that it will change. */
  upsert(source: Float64Array, at: number): number {
    const row = this.rows.upsert(source, at);
    if (this.rows.inserted) this.link(row, this.openGroup(source, at));
    this.touch(row);
    return row;
  }

  touch(row: number): void {
    const group = this.links[row * LINKS + GROUP];
    if (this.heads[group * 2 + 1] === 1) return;
    this.heads[group * 2 + 1] = 1;
    this.dirtyGroups.push(group);
  }

  /** Adds the values at `source[from]` to a row's, and says whether any is left. */
  addValues(row: number, source: Float64Array, from: number): boolean {
    const { words } = this.rows;
    let isLeft = false;
    for (
      let to = row * this.width + this.valuesFrom, end = row * this.width + this.valuesUntil;
      to < end;
      to++, from++
    ) {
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
    const { links } = this;
    const next = links[row * LINKS + NEXT];
    const previous = links[row * LINKS + PREVIOUS];
    if (previous >= 0) links[previous * LINKS + NEXT] = next;
    else this.heads[links[row * LINKS + GROUP] * 2] = next;
    if (next >= 0) links[next * LINKS + PREVIOUS] = previous;
    links[row * LINKS + MARK] = 0;
    this.rows.remove(row);
  }

  /** Call once the dirty groups are in a run. The empty ones have nothing left to hide. */
  markSaved(): void {
    for (const group of this.dirtyGroups) {
      this.heads[group * 2 + 1] = 0;
      if (this.first(group) < 0) this.groups.remove(group);
    }
    this.dirtyGroups = [];
  }

  private link(row: number, group: number): void {
    if (row * LINKS >= this.links.length) this.links = grown(this.links, row * LINKS * 2);
    const { links, heads } = this;
    const first = heads[group * 2];
    links[row * LINKS + NEXT] = first;
    links[row * LINKS + PREVIOUS] = -1;
    links[row * LINKS + GROUP] = group;
    if (first >= 0) links[first * LINKS + PREVIOUS] = row;
    heads[group * 2] = row;
  }
}
