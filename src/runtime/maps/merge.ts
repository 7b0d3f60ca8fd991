import { compareWords, NO_KEY, Rows } from '../rows.js';
import { BLOCK_ENTRIES, type Block } from './block.js';
import { Groups } from './groups.js';
import { Run } from './run.js';

export interface BlockSource {
  /** The blocks that may hold keys which start with `prefix`. */
  blocksOf(run: Run, prefix: Float64Array): AsyncGenerator<Block>;
}

/** A scan's steps are larger than blocks, which spreads the cost of each. */
const SCANNED_ENTRIES = 2 * BLOCK_ENTRIES;

/** A place in one run: its keys are unpacked a block at a time, and its rows only as they are taken. */
class Cursor {
  readonly keys: Rows;
  /** Where the current group's key starts, and where the last that has the prefix ends. */
  at = 0;
  end = 0;
  private block!: Block;

  constructor(
    private readonly groupWidth: number,
    private readonly blocks: AsyncIterator<Block>,
    private readonly prefix: Float64Array,
  ) {
    this.keys = new Rows(groupWidth + 2);
  }

  get isSpent(): boolean {
    return this.at === this.end;
  }

  get isPatch(): boolean {
    return this.keys.words[this.at + this.groupWidth] === 1;
  }

  /** The number of the current group's first row. */
  get row(): number {
    return this.at === 0 ? 0 : this.keys.words[this.at - 1] | 0;
  }

  compareTo(other: Cursor): number {
    return compareWords(this.keys.words, this.at, other.keys.words, other.at, this.groupWidth);
  }

  step(): void {
    this.at += this.keys.width;
  }

  /** Adds the rows from `first` up to the current group's to `merged`. */
  takeRows(first: number, merged: Groups): void {
    this.block.appendCells(first, this.row, merged);
  }

  /** Returns false at the end of the run. */
  async refill(): Promise<boolean> {
    const { keys, prefix } = this;
    while (this.isSpent) {
      const { done, value } = await this.blocks.next();
      if (done) return false;
      this.block = value;
      value.unpackKeys(keys);
      const lacksPrefix = (at: number): boolean => compareWords(keys.words, at, prefix, 0, prefix.length) !== 0;
      for (this.at = 0, this.end = keys.end; !this.isSpent && lacksPrefix(this.at);) this.step();
      while (!this.isSpent && lacksPrefix(this.end - keys.width)) this.end -= keys.width;
    }
    return true;
  }
}

interface Merge {
  prefix: Float64Array;
  /** Whether there are older runs than these, from which a deleted group must still be hidden. */
  keepsEmpty: boolean;
  entries: number;
}

/** The groups of `runs` (oldest first), in order, each put together from its copies. What is yielded is reused. */
async function* merge(
  source: BlockSource,
  runs: Run[],
  { prefix, keepsEmpty, entries }: Merge,
): AsyncGenerator<Groups> {
  if (runs.length === 0) return;
  const { shape } = runs[0];
  const merged = new Groups(shape);
  let cursors = runs.toReversed().map((run) => new Cursor(shape.groupWidth, source.blocksOf(run, prefix), prefix));
  for (;;) {
    for (const cursor of cursors) {
      if (cursor.isSpent && !(await cursor.refill())) cursors = cursors.filter((other) => other !== cursor);
    }
    if (cursors.length === 0) break;
    mergeUntilSpent(cursors, merged, keepsEmpty, entries);
    if (merged.entries < entries) continue;
    yield merged;
    merged.clear();
  }
  if (merged.entries > 0) yield merged;
}

/** Stops when `merged` is full or a cursor needs its next block. The cursors are newest first. */
function mergeUntilSpent(cursors: Cursor[], merged: Groups, keepsEmpty: boolean, entries: number): void {
  for (let isSpent = false; !isSpent && merged.entries < entries;) {
    let least = cursors[0];
    let second: Cursor | null = null;
    for (let i = 1; i < cursors.length; i++) {
      const other = cursors[i];
      if (second && other.compareTo(second) >= 0) continue;
      const leads = other.compareTo(least) < 0;
      second = leads ? least : other;
      if (leads) least = other;
    }
    isSpent =
      second && least.compareTo(second) === 0
        ? takeCopies(cursors, least, merged, keepsEmpty)
        : takeStretch(least, second, merged, keepsEmpty, entries);
  }
}

/** Takes the groups that come before `limit`'s, in one piece. Returns whether the cursor is spent. */
function takeStretch(
  cursor: Cursor,
  limit: Cursor | null,
  merged: Groups,
  keepsEmpty: boolean,
  entries: number,
): boolean {
  const first = cursor.row;
  do {
    const { at, isPatch, row } = cursor;
    cursor.step();
    const end = merged.rowCount + cursor.row - first;
    if (cursor.row > row || (keepsEmpty && !isPatch))
      merged.endGroup(cursor.keys.words, at, keepsEmpty && isPatch, end);
  } while (!cursor.isSpent && merged.entries + cursor.row - first < entries && (!limit || cursor.compareTo(limit) < 0));
  cursor.takeRows(first, merged);
  return cursor.isSpent;
}

/** Takes a group that several runs have: its patches, down to the newest whole copy. Returns whether any cursor is spent. */
function takeCopies(cursors: Cursor[], newest: Cursor, merged: Groups, keepsEmpty: boolean): boolean {
  const { groupWidth } = merged.shape;
  const { keys, at } = newest;
  const before = merged.rowCount;
  let isPatch = true;
  let isSpent = false;
  for (const cursor of cursors) {
    if (compareWords(cursor.keys.words, cursor.at, keys.words, at, groupWidth) !== 0) continue;
    const { row, isPatch: addsToOlder } = cursor;
    cursor.step();
    if (isPatch) cursor.takeRows(row, merged);
    isPatch &&= addsToOlder;
    isSpent ||= cursor.isSpent;
  }
  if (keepsEmpty || merged.rowCount > before) merged.endGroup(keys.words, at, keepsEmpty && isPatch, merged.rowCount);
  return isSpent;
}

/** One run in place of `runs`. */
export async function mergeRuns(source: BlockSource, runs: Run[], keepsEmpty: boolean): Promise<Run> {
  const merged = new Run(runs[0].shape);
  for await (const groups of merge(source, runs, { prefix: NO_KEY, keepsEmpty, entries: BLOCK_ENTRIES }))
    merged.append(groups);
  return merged;
}

/** The live groups of `runs` whose keys start with `prefix`. */
export const scanGroups = (source: BlockSource, runs: Run[], prefix: Float64Array = NO_KEY): AsyncGenerator<Groups> =>
  merge(source, runs, { prefix, keepsEmpty: false, entries: SCANNED_ENTRIES });

/** The live rows of `runs`, in chunks of whole groups. Each chunk is reused for the next. */
export async function* scanRuns(source: BlockSource, runs: Run[], prefix: Float64Array = NO_KEY): AsyncGenerator<Rows> {
  const rows = new Rows(runs[0]?.shape.width ?? 0);
  for await (const groups of scanGroups(source, runs, prefix)) yield groups.toRows(rows);
}
