/**
 * One slice of a map, or the whole of an unsliced one: sorted runs on disk, and over them a table of the groups
 * that are in use. A row that no run has is added without loading its group, and is saved as a patch. A change
 * to a saved row loads and rewrites its own group, never the slice.
 */
import { isFlat, type MapSpec } from '../../compiler/program.js';
import { compareWords, NO_KEY, Rows } from '../rows.js';
import { FlatTable } from './flat-table.js';
import { type GroupTable, LOADED, SEARCHED } from './group-table.js';
import type { Groups, Shape } from './groups.js';
import { KeyFilter } from './key-filter.js';
import { mergeRuns, scanRuns } from './merge.js';
import { firstToMerge, MAX_RUNS } from './merge-policy.js';
import { NestedTable } from './nested-table.js';
import { packTable } from './pack-table.js';
import type { Pager, Resident } from './pager.js';
import { SPAN } from './probe.js';
import { entriesOf, Run } from './run.js';

/** In place of a group or a row: there is none. */
export const NONE = -1;
/** In place of a group or a row: its block has been requested from the pager. */
export const ON_DISK = -2;

/** What has to be in the table before a change: its whole group, or only its own row if there is one. */
export type Need = 'group' | 'row';

/** Space that a map's partitions share. */
export interface Scratch {
  groups: Groups;
  saved: Rows;
}

const GROUPS_WORTH_A_RUN = 64;
/** A group this small is loaded, since a patch would save nothing. */
const MAX_UNPATCHED_ROWS = 4;
/** Putting this many keys in a filter costs about as much as searching the runs for one. */
const KEYS_PER_SEARCH = 16;
const MIN_FILTERED_ENTRIES = 256;
/** Without the table, a change that has to read its group back costs about this many that can be patches. */
const READ_BACK_COST = 16;
/** A partition of up to this many entries is loaded whole, once it has been read in place for a quarter as many groups. */
const MAX_RELOADED_ENTRIES = 1 << 16;
const ENTRIES_PER_READ = 4;
/** A larger slice is not worth rewriting for its few late rows. */
const MAX_RESTING_ENTRIES = 1 << 21;

const SPAN_GROUPS = new Int32Array(SPAN);
const SPAN_ABSENT = new Int32Array(SPAN);
const NO_ROWS = new Rows(0, 0);

/** It starts with room for as many rows as `like` has. */
export const newTable = (spec: MapSpec, like?: GroupTable): GroupTable =>
  isFlat(spec) ? new FlatTable(spec, like) : new NestedTable(spec, like);

export class Partition implements Resident {
  lastUsed = 0;
  demand = 0;
  /** Oldest first. */
  runs: Run[] = [];
  loaded: GroupTable | null = null;
  /** Whether the table has every group, so that a key which is not in it is nowhere. */
  isComplete = true;
  /** How many checkpoints have ended since its table was last used. */
  idleFor = 0;
  readonly shape: Shape;
  private isMerging = false;
  private filter: KeyFilter | null = null;
  /** How many rows have been looked for in the runs or the filter. */
  private searches = 0;
  /** How many groups statements have looked for since the table was last whole. */
  private reads = 0;
  /** How long it must be idle before its runs are made one. */
  private patience = 1;

  constructor(
    private readonly spec: MapSpec,
    private readonly pager: Pager,
    private readonly scratch: Scratch,
  ) {
    this.shape = scratch.groups.shape;
  }

  get tableBytes(): number {
    return this.loaded?.memoryBytes ?? 0;
  }

  get filterBytes(): number {
    return this.filter?.memoryBytes ?? 0;
  }

  /** If there is none yet, it takes `empty`. */
  table(empty?: GroupTable): GroupTable {
    this.use();
    this.idleFor = 0;
    if (this.loaded) return this.loaded;
    this.loaded = empty ?? newTable(this.spec);
    return this.loaded;
  }

  /** Brings the group with the key at `source[at]` into the table, and returns its number, NONE or ON_DISK. */
  open(source: Float64Array, at: number): number {
    const table = this.table();
    const group = table.groups.find(source, at);
    if (this.isComplete || (group >= 0 && table.states[group] & LOADED)) return group;
    if (!this.readSaved(source, at, this.scratch.saved)) return ON_DISK;
    table.openGroups(source, at, 0, 1, SPAN_GROUPS);
    this.reload(table, SPAN_GROUPS[0]);
    return SPAN_GROUPS[0];
  }

  /** Notes that `count` rows are about to change. */
  expect(count: number, need: Need): void {
    this.demand += need === 'group' || isFlat(this.spec) ? count * READ_BACK_COST : count;
  }

  /** Notes that a statement looks for a group. Most that are looked for may not exist, which only a whole table shows at once. */
  noteRead(): void {
    this.demand += READ_BACK_COST;
    this.use();
    if (this.isComplete || ++this.reads % SPAN !== 0) return;
    if (entriesOf(this.runs) <= Math.min(this.reads * ENTRIES_PER_READ, MAX_RELOADED_ENTRIES))
      this.pager.atNextTrim(this, () => this.loadAll());
  }

  /** Makes up to `SPAN` rows of an incomplete partition ready to change. Those that wait for a block go to `pending`. */
  prepare({ words, width }: Rows, from: number, count: number, need: Need, pending: Rows): void {
    const table = this.table();
    const { saved } = this.scratch;
    const seeksRows = isFlat(this.spec) || need === 'row';
    table.openGroups(words, from, width, count, SPAN_GROUPS);
    const filter = seeksRows ? this.filter : null;
    filter?.test(words, from, width, count, SPAN_ABSENT);
    for (let index = 0, at = from; index < count; index++, at += width) {
      const group = SPAN_GROUPS[index];
      const state = table.states[group];
      if (state & LOADED) continue;
      if (seeksRows) this.searches++;
      if (filter && SPAN_ABSENT[index] !== 0) {
        if (isFlat(this.spec)) table.load(group, NO_ROWS);
      } else if (!this.readSaved(words, at, saved)) pending.copy(words, at);
      // A group is searched only once, so that many rows for a large one do not read it many times.
      else if (!seeksRows || state & SEARCHED || saved.count <= MAX_UNPATCHED_ROWS || this.hasKey(saved, words, at))
        this.reload(table, group);
      else table.states[group] |= SEARCHED;
    }
  }

  /** Whether so many rows have been looked for that a filter would have been cheaper. */
  get wantsFilter(): boolean {
    if (this.filter) return false;
    const entries = entriesOf(this.runs);
    const hasRoom = KeyFilter.fits(entries, this.pager.maxFilterBytes);
    return hasRoom && entries >= MIN_FILTERED_ENTRIES && this.searches * KEYS_PER_SEARCH > entries;
  }

  async buildFilter(): Promise<void> {
    const filter = new KeyFilter(this.spec.keyWidth, this.shape.width, entriesOf(this.runs), this.pager.maxFilterBytes);
    for (const run of this.runs) for await (const block of this.pager.blocksOf(run, NO_KEY)) filter.add(block);
    this.filter = filter;
    this.use();
  }

  forgetFilter(): void {
    this.filter = null;
    this.searches = 0;
  }

  /**
   * For a slice that the feed has left behind. As one run it is quicker to search and to scan. Each time it takes
   * longer to be trusted, so that stray late rows do not have it rewritten again and again.
   */
  async rest(): Promise<void> {
    this.seal();
    const isTrusted = this.idleFor >= this.patience && !this.isMerging;
    if (this.runs.length > 1 && isTrusted && entriesOf(this.runs) <= MAX_RESTING_ENTRIES) {
      this.patience *= 4;
      await this.mergeSoon(0);
    }
    await this.evictTable();
    this.forgetFilter();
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
      if (!waits) block.appendRows(group, group + 1, rows);
      if (!block.isPatch(group)) break;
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
    return [...this.runs, packTable(table, groups, this.isComplete, this.scratch.groups)];
  }

  /** Spares later readers from packing the same changes again, as long as that does not pile up runs. */
  sealIfLarge(): void {
    if (this.runs.length < MAX_RUNS && (this.loaded?.dirtyGroups.length ?? 0) >= GROUPS_WORTH_A_RUN) this.seal();
  }

  /** With `merges` at 'all', nothing that was deleted stays in any run. */
  async save(merges: 'all' | 'similar' = 'similar'): Promise<void> {
    this.seal();
    if (merges === 'all') await this.mergeNow(0);
    else await this.mergeSoon(firstToMerge(this.runs));
  }

  async evictTable(): Promise<void> {
    await this.save();
    if (this.loaded) this.use();
    this.loaded = null;
    this.isComplete = this.runs.length === 0;
  }

  drop(): void {
    this.replaceRuns(this.runs, new Run(this.shape));
    this.loaded = null;
    this.pager.forget(this);
  }

  /** Moves what has changed into a run. */
  private seal(): void {
    const table = this.loaded;
    if (!table?.dirtyGroups.length) return;
    const { dirtyGroups, states } = table;
    const replacesAll = this.isComplete && dirtyGroups.length * 2 >= table.groups.count;
    const run = packTable(
      table,
      replacesAll ? table.filledGroups() : dirtyGroups,
      this.isComplete,
      this.scratch.groups,
    );
    for (const block of run.blocks) if (block) this.filter?.add(block);
    if (this.filter?.isFull) this.filter = null;
    this.replaceRuns(replacesAll ? this.runs : [], run);
    // A group that is not loaded may hold only rows that no run has. A slice is likely to need as much room again.
    if (this.isComplete || dirtyGroups.every((group) => states[group] & LOADED)) table.markSaved();
    else if (this.spec.sliceOf === null) this.loaded = null;
    else table.clear();
    this.use();
  }

  private async loadAll(): Promise<void> {
    for await (const { words, width, end } of scanRuns(this.pager, this.runs)) {
      for (let at = 0; at < end; at += width) while (this.open(words, at) === ON_DISK) await this.pager.fetch();
    }
    this.forgetFilter();
    this.isComplete = true;
    this.reads = 0;
  }

  private reload(table: GroupTable, group: number): void {
    table.load(group, this.scratch.saved);
    this.demand += this.scratch.saved.count;
  }

  private hasKey({ words, width, end }: Rows, key: Float64Array, keyAt: number): boolean {
    const { groupWidth, keyWidth } = this.spec;
    for (let at = groupWidth; at < end; at += width) {
      if (compareWords(words, at, key, keyAt + groupWidth, keyWidth - groupWidth) === 0) return true;
    }
    return false;
  }

  private use(): void {
    if (this.lastUsed !== this.pager.clock) this.pager.use(this);
  }

  private async mergeNow(from: number): Promise<void> {
    const runs = this.runs.slice(from);
    if (runs.length > 1) this.replaceRuns(runs, await mergeRuns(this.pager, runs, from > 0));
  }

  /** Commits wait for it only if the merger has fallen behind. A merge that fails or is overtaken changes nothing. */
  private async mergeSoon(from: number): Promise<void> {
    if (from >= this.runs.length - 1) return;
    if (this.runs.length > MAX_RUNS) return this.mergeNow(from);
    if (this.isMerging) return;
    const runs = this.runs.slice(from);
    if (!this.pager.merger.hasRoomFor(runs)) return this.mergeNow(from);
    const finish = (merged?: Run): void =>
      this.pager.atNextTrim(this, () => {
        this.isMerging = false;
        if (merged && runs.every((run) => this.runs.includes(run))) this.replaceRuns(runs, merged);
      });
    this.isMerging = true;
    this.pager.merger.merge(runs, from > 0).then(finish, () => finish());
  }

  /** `old` are neighbours. If there are none, `run` is the newest. */
  private replaceRuns(old: Run[], run: Run): void {
    for (const each of old) this.pager.runs.discard(each);
    const from = old.length > 0 ? this.runs.indexOf(old[0]) : this.runs.length;
    this.runs.splice(from, old.length, ...(run.blockCount > 0 ? [run] : []));
    if (run.blockCount > 0) this.pager.runs.save(run);
    this.use();
  }
}
