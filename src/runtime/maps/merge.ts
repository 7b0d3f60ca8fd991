import { compareWords, NO_KEY, type Rows } from '../rows.js';
import { type Block, Groups } from './block.js';
import type { Pager } from './pager.js';
import type { Run } from './run.js';

const MAX_PIECE = 64;

class Cursor {
  readonly groups: Groups;
  group = 0;

  constructor(
    run: Run,
    private readonly blocks: AsyncIterator<Block>,
  ) {
    this.groups = new Groups(run.shape);
  }

  get keyAt(): number {
    return this.group * this.groups.keys.width;
  }

  async nextBlock(): Promise<boolean> {
    const { done, value } = await this.blocks.next();
    if (!done) value.unpack(this.groups);
    this.group = 0;
    return !done;
  }
}

/**
 * The groups of `runs` (oldest first) whose keys start with `prefix`, in order, each from the newest run
 * that has it. What is yielded is reused for the next step.
 */
export async function* mergeRuns(
  pager: Pager,
  runs: Run[],
  prefix: Float64Array,
  keepsEmpty: boolean,
): AsyncGenerator<Groups> {
  if (runs.length === 0) return;
  const { shape } = runs[0];
  let cursors: Cursor[] = [];
  for (const run of runs.toReversed()) {
    const cursor = new Cursor(run, pager.blocksOf(run, prefix));
    if (await cursor.nextBlock()) cursors.push(cursor);
  }
  const merged = new Groups(shape);
  while (cursors.length > 0) {
    mergeUntilSpent(cursors, merged, prefix, keepsEmpty);
    if (merged.isFull) {
      yield merged;
      merged.clear();
    }
    for (const cursor of cursors) {
      const isSpent = cursor.group === cursor.groups.keys.count;
      if (isSpent && !(await cursor.nextBlock())) cursors = cursors.filter((other) => other !== cursor);
    }
  }
  if (merged.keys.count > 0) yield merged;
}

/** Stops when `merged` is full or a cursor needs its next block. */
function mergeUntilSpent(cursors: Cursor[], merged: Groups, prefix: Float64Array, keepsEmpty: boolean): void {
  const { groupWidth } = merged.shape;
  for (let isSpent = false; !isSpent && !merged.isFull; ) {
    let least = cursors[0];
    for (let i = 1; i < cursors.length; i++) {
      const other = cursors[i];
      if (compareWords(other.groups.keys.words, other.keyAt, least.groups.keys.words, least.keyAt, groupWidth) < 0)
        least = other;
    }
    const { groups, group: first } = least;
    const keys = groups.keys.words;
    // Older copies of the key are passed over. What follows is taken in one piece, up to the next key of any other run.
    let last = Math.min(groups.keys.count, first + MAX_PIECE) - 1;
    for (const cursor of cursors) {
      if (cursor === least) continue;
      const { keys: other } = cursor.groups;
      if (compareWords(other.words, cursor.keyAt, keys, least.keyAt, groupWidth) === 0) cursor.group++;
      if (cursor.group === other.count) isSpent = true;
      let reach = first;
      while (
        !isSpent &&
        reach < last &&
        compareWords(keys, (reach + 1) * other.width, other.words, cursor.keyAt, groupWidth) < 0
      )
        reach++;
      last = reach;
    }
    takeGroups(groups, first, last + 1, merged, prefix, keepsEmpty);
    least.group = last + 1;
    isSpent ||= least.group === groups.keys.count;
  }
}

function takeGroups(
  source: Groups,
  from: number,
  until: number,
  merged: Groups,
  prefix: Float64Array,
  keepsEmpty: boolean,
): void {
  const { keys, rows } = source;
  const takeRows = (first: number, end: number): void =>
    merged.rows.appendAll({
      words: rows.words.subarray(source.startOf(first) * rows.width),
      count: source.startOf(end) - source.startOf(first),
    });
  let first = from;
  for (let group = from; group < until; group++) {
    if (compareWords(keys.words, group * keys.width, prefix, 0, prefix.length) !== 0) {
      if (group > first) takeRows(first, group);
      first = group + 1;
    } else if (keepsEmpty || source.startOf(group) < source.startOf(group + 1)) {
      merged.endGroup(
        keys.words,
        group * keys.width,
        merged.rows.count + source.startOf(group + 1) - source.startOf(first),
      );
    }
  }
  if (until > first) takeRows(first, until);
}

/** The live rows of `runs`, in chunks of whole groups. Each chunk is reused for the next. */
export async function* scanRuns(pager: Pager, runs: Run[], prefix: Float64Array = NO_KEY): AsyncGenerator<Rows> {
  if (runs.length === 1 && prefix.length === 0) {
    const { rows } = new Groups(runs[0].shape);
    for await (const block of pager.blocksOf(runs[0], prefix)) {
      block.unpackRows(0, block.groupCount, rows);
      yield rows;
    }
  } else {
    for await (const { rows } of mergeRuns(pager, runs, prefix, false)) yield rows;
  }
}
