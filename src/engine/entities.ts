/** A slice's rows, read where they lie. Most readers need little of most rows, so a slice of one run is never unpacked. */
import { type Cells, PlainCells } from '../rows/cells.js';
import type { Block } from '../runtime/maps/block.js';
import type { Groups } from '../runtime/maps/groups.js';
import { scanGroups } from '../runtime/maps/merge.js';
import { PackedColumn } from '../runtime/maps/packing.js';
import type { Pager } from '../runtime/maps/pager.js';
import type { Run } from '../runtime/maps/run.js';
import { NO_KEY } from '../runtime/rows.js';
import type { Entities } from './api.js';

/** A group's key is its slice and its entity. */
const GROUP_WIDTH = 2;
const ENTITY = 1;

/** The same object stands for one part after another. */
class Part implements Entities {
  count = 0;
  words = new Float64Array(0);
  starts = new Int32Array(0);
  ends = new Int32Array(0);
  /** The map's columns after the group's. */
  private cells: Cells[] = [];
  private readonly readers: PackedColumn[];

  constructor(private readonly offsets: number[]) {
    this.readers = offsets.map(() => new PackedColumn());
  }

  column(column: number): Cells {
    return this.cells[this.offsets[column] - GROUP_WIDTH];
  }

  showGroups({ keys, cells }: Groups): this {
    this.makeRoom(keys.count);
    for (let group = 0, at = 0; group < keys.count; group++, at += keys.width) {
      this.words[group] = keys.words[at + ENTITY];
      this.ends[group] = keys.words[at + keys.width - 1];
    }
    this.cells = cells.map((words) => new PlainCells(words));
    return this.listFilled(keys.count);
  }

  showBlock(block: Block): this {
    this.makeRoom(block.groupCount);
    block.unpackKeyColumn(ENTITY, this.words);
    block.unpackEnds(this.ends);
    for (let offset = GROUP_WIDTH; offset < this.readers.length; offset++)
      block.cells(offset, this.readers[offset - GROUP_WIDTH]);
    this.cells = this.readers;
    return this.listFilled(block.groupCount);
  }

  private makeRoom(groups: number): void {
    if (groups <= this.words.length) return;
    this.words = new Float64Array(groups * 2);
    this.starts = new Int32Array(groups * 2);
    this.ends = new Int32Array(groups * 2);
  }

  /** A group with no rows records a deletion. */
  private listFilled(groups: number): this {
    const { words, starts, ends } = this;
    let listed = 0;
    for (let group = 0, start = 0; group < groups; group++) {
      const end = ends[group];
      if (end === start) continue;
      words[listed] = words[group];
      starts[listed] = start;
      ends[listed++] = end;
      start = end;
    }
    this.count = listed;
    return this;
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
  if (key || runs.length !== 1)
    for await (const groups of scanGroups(pager, runs, key ?? NO_KEY)) yield part.showGroups(groups);
  else for await (const block of pager.blocksOf(runs[0], NO_KEY)) yield part.showBlock(block);
}
