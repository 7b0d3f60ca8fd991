import { isFlat, type MapSpec, widthOf } from '../../compiler/program.js';
import { NO_KEY, Rows } from '../rows.js';
import type { Scalars } from '../scalars.js';
import type { GroupTable, Span } from './group-table.js';
import { scanRuns } from './merge.js';
import type { Pager } from './pager.js';
import { type Need, NONE, newTable, ON_DISK, Partition } from './partition.js';
import { SPAN } from './probe.js';
import type { Run } from './run.js';

/** For each partition, its slice and then the numbers of its runs. */
export type SavedMap = number[][];

export const runsIn = (saved: SavedMap): number[] => saved.flatMap(([, ...runs]) => runs);

/** How many slices of a feed stay unpacked, to take its late rows: more while the cache has room to spare. */
const WHOLE_SLICES = { roomy: 32, tight: 12 };

/** A map of the trigger program. Rows and keys are given as words and the offset at which they start. */
export class StoredMap {
  /** By slice; an unsliced map has one, at 0. */
  readonly partitions = new Map<number, Partition>();
  private readonly isSliced: boolean;
  private readonly savedGroup: Rows;
  private readonly spanGroups = new Int32Array(SPAN);
  private readonly spanRows = new Int32Array(SPAN);
  private recentSlice = Number.NaN;
  private recent: Partition | undefined;
  /** The latest slices, oldest first. */
  private wholeSlices: Partition[] = [];
  private retired: { partition: Partition; table: GroupTable } | null = null;
  /** Where the feed is. A stray row far ahead holds this only until its slice has been idle for a checkpoint. */
  private newestSlice = Number.NEGATIVE_INFINITY;

  constructor(
    readonly spec: MapSpec,
    readonly pager: Pager,
    private readonly scalars: Scalars,
  ) {
    this.isSliced = spec.sliceOf !== null;
    this.savedGroup = new Rows(widthOf(spec));
  }

  partitionOf(source: Float64Array, at: number): Partition | undefined {
    const slice = this.isSliced ? source[at] : 0;
    if (slice !== this.recentSlice) {
      this.recentSlice = slice;
      this.recent = this.partitions.get(slice);
    }
    return this.recent;
  }

  /** The table in which to change a row. It must have been loaded in this pass. */
  tableOf(source: Float64Array, at: number): GroupTable {
    const partition = this.partitionOf(source, at);
    if (partition) return partition.table();
    const slice = this.recentSlice;
    const newest = this.partitions.get(this.newestSlice)?.loaded;
    if (newest && slice < this.newestSlice) return this.create(slice).table();
    const empty = newest ? this.tableForNewSlice(newest) : undefined;
    const created = this.create(slice);
    this.wholeSlices.push(created);
    this.newestSlice = slice;
    return created.table(empty);
  }

  /** The number of the group with the key at `source[at]`, NONE or ON_DISK. */
  open(source: Float64Array, at: number): number {
    return this.partitionOf(source, at)?.open(source, at) ?? NONE;
  }

  /** Brings into memory what the runs have of each of `rows`. */
  async load(rows: Rows, need: Need): Promise<void> {
    for (let pending = rows; pending.count > 0; await this.pager.fetch()) {
      const missed = new Rows(rows.width, 0);
      for (let row = 0, count = 0; row < pending.count; row += count) {
        const at = row * rows.width;
        count = this.spanFrom(pending, row);
        const partition = this.partitionOf(pending.words, at);
        partition?.expect(count, need);
        if (!partition || partition.isComplete) continue;
        if (partition.wantsFilter) await partition.buildFilter();
        partition.prepare(pending, at, count, need, missed);
      }
      pending = missed;
    }
  }

  /** Finds the row of each change, which must have been loaded, or adds it with zero values. No row moves during a `visit`. */
  locate(changes: Rows, visit: (span: Span) => void): void {
    const { words, width } = changes;
    for (let row = 0, count = 0; row < changes.count; row += count) {
      const at = row * width;
      count = this.spanFrom(changes, row);
      const table = this.tableOf(words, at);
      const span = { table, at, count, groups: this.spanGroups, rows: this.spanRows };
      table.locate(words, width, span);
      visit(span);
    }
  }

  /** `map[key] += values`, for each of `changes`, which are laid out as the map's rows. */
  async add(changes: Rows): Promise<void> {
    if (this.spec.isSet && !isFlat(this.spec)) await this.load(removalsIn(changes), 'group');
    else await this.load(changes, 'row');
    this.locate(changes, (span) => {
      this.addValues(span, changes, this.spec.columns.length);
      span.table.removeEmpty(span);
    });
  }

  /** Adds the values that each change has from `offset` on to its row's. */
  addValues({ table, at, count, rows }: Span, { words: source, width: stride }: Rows, offset: number): void {
    const { words } = table;
    const { columns, values } = this.spec;
    for (let value = 0; value < values.length; value++) {
      const own = columns.length + value;
      for (let index = 0, from = at + offset + value; index < count; index++, from += stride) {
        const to = rows[index] + own;
        const sum = words[to] + source[from];
        if (Math.abs(sum) <= Number.MAX_SAFE_INTEGER) words[to] = sum;
        else words[to] = this.scalars.add(words[to], source[from]);
      }
    }
  }

  /** The rows whose keys start with `prefix`, which names the slice and is a whole key or no longer than a group's. */
  async *select(prefix: Float64Array): AsyncGenerator<Rows> {
    const partition = this.partitionOf(prefix, 0);
    if (!partition) return;
    if (prefix.length < this.spec.groupWidth) return yield* scanRuns(this.pager, partition.freeze(prefix), prefix);
    while (partition.open(prefix, 0) === ON_DISK) await this.pager.fetch();
    const table = partition.table();
    const isWholeKey = prefix.length === this.spec.keyWidth;
    const found = isWholeKey
      ? [table.find(prefix, 0)].filter((row) => row >= 0)
      : table.rowsOf(partition.open(prefix, 0));
    const rows = new Rows(table.width, found.length);
    for (const row of found) table.copyRow(row, prefix, 0, rows.words, rows.append());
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

  /** For a map that its owner divides into partitions, and fills with runs. */
  overlay(partition: number, run: Run): Promise<void> {
    return (this.partitions.get(partition) ?? this.create(partition)).overlay(run);
  }

  drop(slice: number): void {
    this.partitions.get(slice)?.drop();
    this.partitions.delete(slice);
    this.recentSlice = Number.NaN;
  }

  dropAll(): void {
    for (const slice of this.partitions.keys()) this.drop(slice);
  }

  async save(): Promise<SavedMap> {
    const saved: SavedMap = [];
    for (const [slice, partition] of this.partitions) {
      await this.saveOne(partition);
      partition.idleFor++;
      if (partition.runs.length === 0) this.drop(slice);
      else saved.push([slice, ...partition.runs.map(({ id }) => id)]);
    }
    return saved;
  }

  /** Saves one slice at each step, which leaves `save` only what changes after that. Commits may run between steps. */
  async *saveSlices(): AsyncGenerator<void> {
    if (this.isSliced) for (const partition of this.partitions.values()) yield this.saveOne(partition);
  }

  /** Purges one partition at each step. Commits may run between steps. */
  async *purge(): AsyncGenerator<void> {
    for (const partition of this.partitions.values()) yield partition.purge();
  }

  async restore(saved: SavedMap): Promise<void> {
    const shape = { width: widthOf(this.spec), groupWidth: this.spec.groupWidth };
    const runs = await this.pager.openRuns(runsIn(saved), shape);
    for (const [slice, ...ids] of saved) this.create(slice).restore(runs.splice(0, ids.length));
  }

  /**
   * Each new slice has the last but one packed, and retires an old one, which spreads a checkpoint's work. It also
   * takes over the table of the one retired before, which has about the right size already and is cheaper than fresh pages.
   */
  private tableForNewSlice(newest: GroupTable): GroupTable {
    const { retired } = this;
    const spare =
      retired && retired.partition.loaded !== retired.table && !retired.partition.isComplete ? retired.table : null;
    spare?.clear();
    this.wholeSlices = this.wholeSlices.filter(({ isComplete, loaded }) => isComplete && loaded);
    const settled = this.wholeSlices.at(-2);
    if (settled) this.pager.atNextTrim(settled, () => settled.sealBehind());
    const kept = this.pager.isRoomy ? WHOLE_SLICES.roomy : WHOLE_SLICES.tight;
    const oldest = this.wholeSlices.length >= kept ? this.wholeSlices.shift() : undefined;
    this.retired = oldest?.loaded ? { partition: oldest, table: oldest.loaded } : null;
    if (oldest) this.pager.atNextTrim(oldest, () => oldest.evictTable());
    const table = spare ?? newTable(this.spec, newest);
    table.before = new WeakRef(newest);
    return table;
  }

  private async saveOne(partition: Partition): Promise<void> {
    if (this.isSliced && partition.idleFor > 0) await partition.rest();
    else await partition.save();
  }

  private create(slice: number): Partition {
    const partition = new Partition(this.spec, this.pager, this.savedGroup);
    this.partitions.set(slice, partition);
    this.recentSlice = Number.NaN;
    return partition;
  }

  /** How many of the rows from `first` on can be looked up together. */
  private spanFrom({ words, width, count: total }: Rows, first: number): number {
    const most = Math.min(SPAN, total - first);
    if (!this.isSliced) return most;
    let count = 1;
    while (count < most && words[(first + count) * width] === words[first * width]) count++;
    return count;
  }
}

function removalsIn({ words, width, end }: Rows): Rows {
  const removals = new Rows(width, 0);
  for (let at = 0; at < end; at += width) if (words[at + width - 1] < 0) removals.copy(words, at);
  return removals;
}
