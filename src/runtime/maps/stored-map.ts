import { type MapSpec, widthOf } from '../../compiler/program.js';
import { compareWords, NO_KEY, Rows } from '../rows.js';
import type { Scalars } from '../scalars.js';
import { Groups } from './block.js';
import { GroupTable } from './group-table.js';
import { scanRuns } from './merge.js';
import type { Pager } from './pager.js';
import { NONE, ON_DISK, Partition } from './partition.js';
import type { Run } from './run.js';

/** For each partition, its slice and then the numbers of its runs. */
export type SavedMap = number[][];

/** How many slices of a feed stay unpacked, to take its late rows: more while the cache has room to spare. */
const WHOLE_SLICES = { roomy: 32, tight: 12 };

/** A map of the trigger program. Rows and keys are given as words and the offset at which they start. */
export class StoredMap {
  /** By slice; an unsliced map has one, at 0. */
  readonly partitions = new Map<number, Partition>();
  private readonly isSliced: boolean;
  private readonly scratch: Groups;
  private recentSlice = Number.NaN;
  private recent: Partition | undefined;
  /** The latest slices, oldest first. */
  private wholeSlices: Partition[] = [];
  private retired: { partition: Partition; table: GroupTable } | null = null;
  private newestSlice = Number.NEGATIVE_INFINITY;

  constructor(
    readonly spec: MapSpec,
    readonly pager: Pager,
    private readonly scalars: Scalars,
  ) {
    this.isSliced = spec.sliceOf !== null;
    this.scratch = new Groups({ width: widthOf(spec), groupWidth: spec.groupWidth });
  }

  partitionOf(source: Float64Array, at: number): Partition | undefined {
    const slice = this.isSliced ? source[at] : 0;
    if (slice !== this.recentSlice) {
      this.recentSlice = slice;
      this.recent = this.partitions.get(slice);
    }
    return this.recent;
  }

  /** The table in which to change a row. Its group must have been loaded in this pass. */
  tableOf(source: Float64Array, at: number): GroupTable {
    const partition = this.partitionOf(source, at);
    if (partition) return partition.table();
    const slice = this.recentSlice;
    const newest = slice > this.newestSlice ? this.partitions.get(this.newestSlice)?.loaded : null;
    const empty = newest ? this.tableForNewSlice(newest) : undefined;
    return this.create(slice).table(empty);
  }

  /** See `GroupTable.warm`. Rows near each other are mostly of one slice, so it goes by the first. */
  warm(source: Float64Array, at: number, stride: number, end: number): number {
    return this.partitionOf(source, at)?.loaded?.warm(source, at, stride, end) ?? at + stride;
  }

  /** The first row of a group, NONE or ON_DISK. */
  firstRow(source: Float64Array, at: number): number {
    const partition = this.partitionOf(source, at);
    if (!partition) return NONE;
    const group = partition.open(source, at);
    return group < 0 ? group : partition.table().first(group);
  }

  /** Loads the group of each of `rows`. */
  async load(rows: Rows): Promise<void> {
    for (let pending = this.openAll(rows); pending; pending = this.openAll(pending)) await this.pager.fetch();
  }

  /** `map[key] += values`, for each of `rows`. */
  async add(rows: Rows): Promise<void> {
    await this.load(rows);
    this.addLoaded(rows);
  }

  /** The rows whose keys start with `prefix`, which names the slice and is a whole key or no longer than a group's. */
  async *select(prefix: Float64Array): AsyncGenerator<Rows> {
    const partition = this.partitionOf(prefix, 0);
    if (!partition) return;
    if (prefix.length < this.spec.groupWidth) return yield* scanRuns(this.pager, partition.freeze(prefix), prefix);
    while (this.firstRow(prefix, 0) === ON_DISK) await this.pager.fetch();
    const table = partition.table();
    const rows = new Rows(table.width);
    if (prefix.length === this.spec.keyWidth) {
      const row = table.find(prefix, 0);
      if (row >= 0) rows.copy(table.words, row * table.width);
    } else {
      for (let row = this.firstRow(prefix, 0); row >= 0; row = table.next(row))
        rows.copy(table.words, row * table.width);
    }
    yield rows;
  }

  /** One partition's rows, in chunks that are reused. */
  scan(slice = 0): AsyncGenerator<Rows> {
    return scanRuns(this.pager, this.freeze(slice));
  }

  /** The key of each group of an unsliced map that has never left memory. */
  groupKeys(): Rows {
    const table = this.tableOf(NO_KEY, 0);
    const keys = new Rows(this.spec.groupWidth);
    for (const group of table.filledGroups()) keys.copy(table.groups.words, group * table.groups.width);
    return keys;
  }

  freeze(slice: number): Run[] {
    return this.partitions.get(slice)?.freeze() ?? [];
  }

  drop(slice: number): void {
    this.partitions.get(slice)?.drop();
    this.partitions.delete(slice);
    this.recentSlice = Number.NaN;
  }

  dropAll(): void {
    for (const slice of this.partitions.keys()) this.drop(slice);
  }

  async save(merges: 'all' | 'similar'): Promise<SavedMap> {
    const saved: SavedMap = [];
    for (const [slice, partition] of this.partitions) {
      const isIdle = this.isSliced && !partition.loaded?.dirtyGroups.length;
      if (isIdle) await partition.evictTable();
      await partition.save(merges);
      if (partition.runs.length === 0) this.drop(slice);
      else saved.push([slice, ...partition.runs.map(({ id }) => id)]);
    }
    return saved;
  }

  async restore(saved: SavedMap): Promise<void> {
    await Promise.all(
      saved.map(async ([slice, ...ids]) => {
        const partition = this.create(slice);
        partition.isComplete = false;
        partition.runs = await this.pager.openRuns(ids.map((id) => ({ id, shape: partition.shape })));
      }),
    );
  }

  /**
   * Each new slice retires an old one, which spreads a checkpoint's work. It also takes over the table of the
   * one retired before, which has about the right size already and is cheaper than fresh pages.
   */
  private tableForNewSlice(newest: GroupTable): GroupTable {
    const { retired } = this;
    const spare =
      retired && retired.partition.loaded !== retired.table && !retired.partition.isComplete ? retired.table : null;
    spare?.clear();
    const whole = this.wholeSlices.filter(({ isComplete, loaded }) => isComplete && loaded);
    const kept = this.pager.isRoomy ? WHOLE_SLICES.roomy : WHOLE_SLICES.tight;
    const surplus = whole.splice(0, Math.min(2, whole.length + 1 - kept));
    const [oldest] = surplus;
    this.wholeSlices = whole;
    this.retired = oldest?.loaded ? { partition: oldest, table: oldest.loaded } : null;
    for (const partition of surplus) this.pager.retire(partition);
    return spare ?? new GroupTable(this.spec, this.scalars, newest);
  }

  private create(slice: number): Partition {
    const partition = new Partition(this.spec, this.pager, this.scalars, this.scratch);
    this.partitions.set(slice, partition);
    if (slice > this.newestSlice) this.wholeSlices.push(partition);
    this.newestSlice = Math.max(this.newestSlice, slice);
    this.recentSlice = Number.NaN;
    return partition;
  }

  /** Returns the rows whose groups are still on disk, if there are any. */
  private openAll({ words, width, count }: Rows): Rows | null {
    let pending: Rows | null = null;
    for (let row = 0, at = 0; row < count; row++, at += width) {
      const partition = this.partitionOf(words, at);
      if (!partition || partition.isComplete) continue;
      const isAsBefore = row > 0 && compareWords(words, at, words, at - width, this.spec.groupWidth) === 0;
      if (isAsBefore || partition.open(words, at) !== ON_DISK) continue;
      pending ??= new Rows(width);
      pending.copy(words, at);
    }
    return pending;
  }

  private addLoaded({ words, width, end }: Rows): void {
    for (let at = 0, warmed = 0; at < end; at += width) {
      if (at >= warmed) warmed = this.warm(words, at, width, end);
      this.tableOf(words, at).add(words, at);
    }
  }
}
