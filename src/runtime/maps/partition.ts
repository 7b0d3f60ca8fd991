/**
 * One slice of a map, or the whole of an unsliced one: sorted runs on disk, and over them a table of the groups
 * that are in use. A row that no run has is added without loading its group, and is saved as a patch. A change
 * to a saved row loads and rewrites its own group, never the slice.
 */
import { isFlat, type MapSpec } from '../../compiler/program.js';
import { compareWords, NO_KEY, Rows } from '../rows.js';
import { FlatTable } from './flat-table.js';
import { type GroupTable, LOADED, SEARCHED } from './group-table.js';
import { KeyFilter } from './key-filter.js';
import { scanRuns } from './merge.js';
import { firstToMerge, MAX_RUNS } from './merge-policy.js';
import { NestedTable } from './nested-table.js';
import { type LooseGroups, looseGroups, packGroups } from './pack-table.js';
import type { Pager, Resident } from './pager.js';
import { SPAN } from './probe.js';
import type { Run } from './run.js';
import { RunStack } from './run-stack.js';

/** In place of a group or a row: there is none. */
export const NONE = -1;
/** In place of a group or a row: its block has been requested from the pager. */
export const ON_DISK = -2;

/** What has to be in the table before a change: its whole group, or only its own row if there is one. */
export type Need = 'group' | 'row';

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
  loaded: GroupTable | null = null;
  /** Whether the table has every group, so that a key which is not in it is nowhere. */
  isComplete = true;
  /** How many checkpoints have ended since its table was last used. */
  idleFor = 0;
  private readonly stack: RunStack;
  /** The run that the packer is making of the table, unless the table has been sealed since. */
  private packing: Promise<Run> | null = null;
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
    /** Room for one group, which a map's partitions share. */
    private readonly saved: Rows,
  ) {
    this.stack = new RunStack(this, pager);
  }

  /** Oldest first. */
  get runs(): Run[] {
    return this.stack.runs;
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
    if (!this.readSaved(source, at, this.saved)) return ON_DISK;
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
    if (this.stack.entries <= Math.min(this.reads * ENTRIES_PER_READ, MAX_RELOADED_ENTRIES))
      this.pager.atNextTrim(this, () => this.loadAll());
  }

  /** Makes up to `SPAN` rows of an incomplete partition ready to change. Those that wait for a block go to `pending`. */
  prepare({ words, width }: Rows, from: number, count: number, need: Need, pending: Rows): void {
    const table = this.table();
    const { saved } = this;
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
    const entries = this.stack.entries;
    const hasRoom = KeyFilter.fits(entries, this.pager.maxFilterBytes);
    return hasRoom && entries >= MIN_FILTERED_ENTRIES && this.searches * KEYS_PER_SEARCH > entries;
  }

  async buildFilter(): Promise<void> {
    const filter = new KeyFilter(this.spec.keyWidth, this.saved.width, this.stack.entries, this.pager.maxFilterBytes);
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
    const isTrusted = this.idleFor >= this.patience && !this.stack.isMerging;
    if (this.runs.length > 1 && isTrusted && this.stack.entries <= MAX_RESTING_ENTRIES) {
      this.patience *= 4;
      await this.stack.mergeSoon(0);
    }
    await this.evictTable();
    this.forgetFilter();
  }

  /** Fills `rows` with a group as the runs have it. Returns false if it has had to request blocks instead. */
  readSaved(source: Float64Array, at: number, rows: Rows): boolean {
    this.use();
    return this.stack.read(source, at, rows);
  }

  /** The runs that hold the partition as it is now. Later changes do not reach them. */
  freeze(prefix: Float64Array = NO_KEY): Run[] {
    const table = this.loaded;
    if (!table?.dirtyGroups.length) return [...this.runs];
    const { words, width } = table.groups;
    const groups = table.dirtyGroups.filter(
      (group) => compareWords(words, group * width, prefix, 0, prefix.length) === 0,
    );
    return [...this.runs, packGroups(looseGroups(table, groups, this.isComplete))];
  }

  /** Spares later readers from packing the same changes again, as long as that does not pile up runs. */
  sealIfLarge(): void {
    if (this.runs.length < MAX_RUNS && (this.loaded?.dirtyGroups.length ?? 0) >= GROUPS_WORTH_A_RUN) this.seal();
  }

  /** Has the packer seal a whole table. The groups that change before its run comes back stay dirty. */
  sealBehind(): void {
    const table = this.loaded;
    if (!table?.dirtyGroups.length || !this.isComplete) return;
    const { loose, replacesAll } = this.unsaved(table);
    const packing = this.pager.packer.pack(loose);
    if (!packing) return;
    this.packing = packing;
    table.markSent();
    this.pager.whenMade(this, packing, (run) => {
      if (!run || this.packing !== packing) return;
      this.packing = null;
      this.stack.replace(replacesAll ? this.runs : [], run);
      table.markSaved('sent');
    });
  }

  async save(): Promise<void> {
    this.seal();
    await this.stack.mergeSoon(firstToMerge(this.runs));
  }

  /** Saves it as one run, so that nothing which was deleted stays. */
  async purge(): Promise<void> {
    this.seal();
    await this.stack.mergeNow(0);
  }

  async evictTable(): Promise<void> {
    await this.save();
    if (this.loaded) this.use();
    this.loaded = null;
    this.isComplete = this.runs.length === 0;
  }

  restore(runs: Run[]): void {
    this.stack.runs = runs;
    this.isComplete = false;
  }

  /** For a partition that has no table. */
  async overlay(run: Run): Promise<void> {
    this.stack.replace([], run);
    this.isComplete = false;
    await this.save();
  }

  drop(): void {
    this.stack.replace(this.runs);
    this.packing = null;
    this.loaded = null;
    this.pager.forget(this);
  }

  /** Moves what has changed into a run. */
  private seal(): void {
    const table = this.loaded;
    if (!table?.dirtyGroups.length) return;
    const { dirtyGroups, states } = table;
    const { loose, replacesAll } = this.unsaved(table);
    const run = packGroups(loose);
    this.packing = null;
    for (const block of run.blocks) if (block) this.filter?.add(block);
    if (this.filter?.isFull) this.filter = null;
    this.stack.replace(replacesAll ? this.runs : [], run);
    // A group that is not loaded may hold only rows that no run has. A slice is likely to need as much room again.
    if (this.isComplete || dirtyGroups.every((group) => states[group] & LOADED)) table.markSaved();
    else if (this.spec.sliceOf === null) this.loaded = null;
    else table.clear();
  }

  private unsaved(table: GroupTable): { loose: LooseGroups; replacesAll: boolean } {
    const replacesAll = this.isComplete && table.dirtyGroups.length * 2 >= table.groups.count;
    const groups = replacesAll ? table.filledGroups() : table.dirtyGroups;
    return { loose: looseGroups(table, groups, this.isComplete), replacesAll };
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
    table.load(group, this.saved);
    this.demand += this.saved.count;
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
}
