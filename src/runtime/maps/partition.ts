/**
 * One slice of a map, or the whole of an unsliced one: sorted runs on disk, and over them a table of the
 * groups that are in use. A late row loads and rewrites its own group, never the slice.
 */
import type { MapSpec } from '../../compiler/program.js';
import { compareWords, NO_KEY, type Rows } from '../rows.js';
import type { Scalars } from '../scalars.js';
import type { Groups, Shape } from './block.js';
import { GroupTable } from './group-table.js';
import { mergeRuns } from './merge.js';
import type { Pager, Resident } from './pager.js';
import { Run } from './run.js';
import { sortByKey } from './sort.js';

/** In place of a group or a row: there is none. */
export const NONE = -1;
/** In place of a group or a row: its block has been requested from the pager. */
export const ON_DISK = -2;

const MAX_RUNS = 6;
const GROUPS_WORTH_A_RUN = 64;

export class Partition implements Resident {
  lastUsed = 0;
  /** Oldest first. */
  runs: Run[] = [];
  loaded: GroupTable | null = null;
  /** Whether the table has every group, so that a key which is not in it is nowhere. */
  isComplete = true;
  readonly shape: Shape;

  constructor(
    private readonly spec: MapSpec,
    private readonly pager: Pager,
    private readonly scalars: Scalars,
    /** Scratch space, shared by the map's partitions. */
    private readonly scratch: Groups,
  ) {
    this.shape = scratch.shape;
  }

  get tableBytes(): number {
    return this.loaded?.memoryBytes ?? 0;
  }

  /** If there is none yet, it takes `empty`. */
  table(empty?: GroupTable): GroupTable {
    this.use();
    if (this.loaded) return this.loaded;
    this.loaded = empty ?? new GroupTable(this.spec, this.scalars);
    return this.loaded;
  }

  /** Brings the group with the key at `source[at]` into the table, and returns its number, NONE or ON_DISK. */
  open(source: Float64Array, at: number): number {
    const group = this.table().groups.find(source, at);
    return group >= 0 || this.isComplete ? group : this.load(source, at);
  }

  /** Fills `rows` with a group as the runs have it. Returns false if it has had to request blocks instead. */
  readSaved(source: Float64Array, at: number, rows: Rows): boolean {
    let waits = false;
    rows.count = 0;
    this.use();
    for (let index = this.runs.length - 1; index >= 0; index--) {
      const run = this.runs[index];
      const number = run.blocksBefore(source, at, this.shape.groupWidth, true) - 1;
      if (number < 0) continue;
      const block = run.blocks[number];
      if (!block) {
        this.pager.request(run, number);
        waits = true;
        continue;
      }
      const group = block.findGroup(source, at);
      if (group < 0) continue;
      if (!waits) block.unpackRows(group, group + 1, rows);
      break;
    }
    return !waits;
  }

  /** The runs that hold the partition as it is now. Later changes do not reach them. */
  freeze(prefix: Float64Array = NO_KEY): Run[] {
    const table = this.loaded;
    if (!table?.dirtyGroups.length) return [...this.runs];
    const { words, width } = table.groups;
    const groups = table.dirtyGroups.filter(
      (group) => compareWords(words, group * width, prefix, 0, prefix.length) === 0,
    );
    return [...this.runs, this.pack(table, groups)];
  }

  /** Spares later readers from packing the same changes again, as long as that does not pile up runs. */
  sealIfLarge(): void {
    if (this.runs.length < MAX_RUNS && (this.loaded?.dirtyGroups.length ?? 0) >= GROUPS_WORTH_A_RUN) this.seal();
  }

  /** Moves what has changed into a run. */
  private seal(): void {
    const table = this.loaded;
    if (!table?.dirtyGroups.length) return;
    const replacesAll = this.isComplete && table.dirtyGroups.length * 4 >= table.groups.count;
    const groups = replacesAll ? table.filledGroups() : table.dirtyGroups;
    this.replaceRuns(replacesAll ? 0 : this.runs.length, this.pack(table, groups));
    table.markSaved();
  }

  /** With `merges` at 'all', nothing that was deleted stays in any run. */
  async save(merges: 'all' | 'similar' = 'similar'): Promise<void> {
    this.seal();
    // Each run stays at least twice the size of those after it, so a row is rewritten O(log n) times.
    let from = this.runs.length - 1;
    for (let entries = 0; from > 0; from--) {
      entries += this.runs[from].entries;
      if (merges === 'similar' && from < MAX_RUNS && entries * 2 < this.runs[from - 1].entries) break;
    }
    if (from >= this.runs.length - 1) return;
    const merged = new Run(this.shape);
    for await (const groups of mergeRuns(this.pager, this.runs.slice(from), NO_KEY, from > 0)) merged.append(groups);
    this.replaceRuns(from, merged);
  }

  async evictTable(): Promise<void> {
    await this.save();
    if (this.loaded) this.use();
    this.loaded = null;
    this.isComplete = this.runs.length === 0;
  }

  drop(): void {
    this.replaceRuns(0, new Run(this.shape));
    this.loaded = null;
    this.pager.forget(this);
  }

  private use(): void {
    if (this.lastUsed !== this.pager.clock) this.pager.use(this);
  }

  private load(source: Float64Array, at: number): number {
    const saved = this.scratch.rows;
    if (!this.readSaved(source, at, saved)) return ON_DISK;
    const table = this.table();
    const group = table.openGroup(source, at);
    const { words, width, end } = saved;
    for (let from = 0; from < end; from += width) table.restore(group, words, from);
    return group;
  }

  private pack(table: GroupTable, groups: number[]): Run {
    const { words: keys, width: stride } = table.groups;
    const { words } = table;
    const sorted = sortByKey(groups, keys, stride, this.shape.groupWidth);
    const { rows, ends } = table.rowsOf(sorted);
    const run = new Run(this.shape);
    const block = this.scratch;
    block.clear();
    for (let index = 0, first = 0; index < sorted.length; index++) {
      block.rows.count = ends[index] - first;
      block.endGroup(keys, sorted[index] * stride, block.rows.count);
      if (!block.isFull && index + 1 < sorted.length) continue;
      block.rows.gather(words, rows.subarray(first, ends[index]), this.shape.groupWidth);
      run.append(block);
      block.clear();
      first = ends[index];
    }
    return run;
  }

  private replaceRuns(from: number, run: Run): void {
    for (const old of this.runs.splice(from)) this.pager.discard(old);
    if (run.blockCount === 0) return;
    this.pager.save(run);
    this.use();
    this.runs.push(run);
  }
}
