/** What the packer's thread does. Jobs and results are plain data. */
import { NO_KEY } from '../rows.js';
import type { Shape } from './groups.js';
import { type BlockSource, mergeRuns } from './merge.js';
import { type LooseGroups, packGroups } from './pack-table.js';
import { type PackedRun, Run } from './run.js';

const IN_MEMORY: BlockSource = {
  async *blocksOf({ blocks }) {
    for (const block of blocks) if (block) yield block;
  },
};

export async function packedRun(source: BlockSource, run: Run): Promise<PackedRun> {
  const blocks: Uint8Array[] = [];
  for await (const { bytes } of source.blocksOf(run, NO_KEY)) blocks.push(bytes);
  return { directory: run.directory(), blocks };
}

export const JOBS = {
  pack: (loose: LooseGroups): Promise<PackedRun> => packedRun(IN_MEMORY, packGroups(loose)),

  async merge(shape: Shape, packed: PackedRun[], keepsEmpty: boolean): Promise<PackedRun> {
    const runs = packed.map((run) => Run.fromPacked(shape, run));
    return packedRun(IN_MEMORY, await mergeRuns(IN_MEMORY, runs, keepsEmpty));
  },
};
