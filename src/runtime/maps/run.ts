import { compareWords, Rows } from '../rows.js';
import { Block } from './block.js';
import type { Groups, Shape } from './groups.js';

/** A run as plain data. */
export interface PackedRun {
  directory: Uint8Array;
  blocks: Uint8Array[];
}

export const entriesOf = (runs: Run[]): number => runs.reduce((sum, { entries }) => sum + entries, 0);

/** An immutable, sorted sequence of blocks. Only the first key of each block has to stay in memory. */
export class Run {
  /** Its number in the store; -1 for a run that lives in memory alone. */
  id = -1;
  blocks: (Block | undefined)[] = [];
  cachedBytes = 0;
  /** Rows and groups together: the measure by which runs are merged. */
  entries = 0;
  private readonly firstKeys: Rows;

  constructor(readonly shape: Shape) {
    this.firstKeys = new Rows(shape.groupWidth, 1);
  }

  /** The inverse of `directory`. */
  static fromDirectory(id: number, shape: Shape, bytes: Uint8Array): Run {
    const words = new Float64Array(new Uint8Array(bytes).buffer);
    const run = new Run(shape);
    run.id = id;
    run.entries = words[0];
    run.firstKeys.count = words[1];
    run.firstKeys.words = words.subarray(2);
    run.forgetBlocks();
    return run;
  }

  static fromPacked(shape: Shape, { directory, blocks }: PackedRun): Run {
    const run = Run.fromDirectory(-1, shape, directory);
    for (const [index, bytes] of blocks.entries()) run.cache(index, Block.fromBytes(bytes, shape));
    return run;
  }

  get blockCount(): number {
    return this.firstKeys.count;
  }

  get firstKey(): Float64Array {
    return this.firstKeys.words.subarray(0, this.shape.groupWidth);
  }

  directory(): Buffer {
    const words = new Float64Array(2 + this.firstKeys.end);
    words.set([this.entries, this.blockCount]);
    words.set(this.firstKeys.words.subarray(0, this.firstKeys.end), 2);
    return Buffer.from(words.buffer);
  }

  /** Packs `groups`, whose keys follow all those here. */
  append(groups: Groups): void {
    if (groups.keys.count === 0) return;
    this.firstKeys.copy(groups.keys.words, 0);
    this.entries += groups.entries;
    this.cache(this.blockCount - 1, Block.of(groups));
  }

  cache(index: number, block: Block): void {
    this.blocks[index] = block;
    this.cachedBytes += block.memoryBytes;
  }

  forgetBlocks(): void {
    this.blocks = new Array(this.blockCount).fill(undefined);
    this.cachedBytes = 0;
  }

  /** How many blocks start before the `width` words at `source[at]`, or at them too if `orAt`. */
  blocksBefore(source: Float64Array, at: number, width: number, orAt: boolean): number {
    const { words, width: stride } = this.firstKeys;
    let low = 0;
    for (let high = this.blockCount; low < high;) {
      const middle = (low + high) >>> 1;
      if (compareWords(words, middle * stride, source, at, width) < (orAt ? 1 : 0)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
