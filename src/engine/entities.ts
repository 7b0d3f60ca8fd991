/** A slice's rows, read where they lie. Most readers need little of most rows, so nothing is unpacked until it is asked for. */
import type { Block } from '../runtime/maps/block.js';
import { Groups } from '../runtime/maps/groups.js';
import { scanGroups } from '../runtime/maps/merge.js';
import type { Pager } from '../runtime/maps/pager.js';
import type { Run } from '../runtime/maps/run.js';
import { NO_KEY, type Rows } from '../runtime/rows.js';
import type { Entities } from './api.js';

/** A group's key is its slice and its entity. */
const GROUP_WIDTH = 2;

/** The same object stands for one part after another. */
class Part implements Entities {
  count = 0;
  words = new Float64Array(0);
  starts = new Int32Array(0);
  ends = new Int32Array(0);
  private groups!: Groups;
  /** If set, it has the cells that `groups` has only room for. */
  private block: Block | null = null;

  constructor(private readonly offsets: number[]) {}

  column(column: number, from: number, until: number): Float64Array {
    const offset = this.offsets[column];
    const cells = this.groups.cells[offset - GROUP_WIDTH];
    this.block?.unpackCells(offset, from, until, cells, from);
    return cells;
  }

  show(groups: Groups, block: Block | null): this {
    this.groups = groups;
    this.block = block;
    this.list(groups.keys);
    return this;
  }

  private list({ words: keys, width, count, end }: Rows): void {
    if (count > this.words.length) {
      this.words = new Float64Array(count * 2);
      this.starts = new Int32Array(count * 2);
      this.ends = new Int32Array(count * 2);
    }
    const { words, starts, ends } = this;
    let listed = 0;
    for (let at = 0, start = 0; at < end; at += width) {
      const until = keys[at + width - 1] | 0;
      words[listed] = keys[at + GROUP_WIDTH - 1];
      starts[listed] = start;
      ends[listed] = until;
      if (until > start) listed++;
      start = until;
    }
    this.count = listed;
  }
}

/** `offsets` places the table's columns in its map. With a `key`, only that group is read. */
export async function* entitiesOf(
  pager: Pager,
  runs: Run[],
  offsets: number[],
  key: Float64Array | null,
): AsyncGenerator<Entities> {
  const part = new Part(offsets);
  if (key || runs.length !== 1) {
    for await (const groups of scanGroups(pager, runs, key ?? NO_KEY)) yield part.show(groups, null);
    return;
  }
  const groups = new Groups(runs[0].shape);
  for await (const block of pager.blocksOf(runs[0], NO_KEY)) {
    groups.clear();
    block.unpackKeys(groups.keys);
    groups.addRows(groups.keys.words[groups.keys.end - 1]);
    yield part.show(groups, block);
  }
}
