/** Runs never change, so they can be merged on another core while commits go on reading them. */
import { Worker } from 'node:worker_threads';
import { NO_KEY } from '../rows.js';
import { callsTo, type Remote } from '../threads.js';
import type { Shape } from './groups.js';
import { type BlockSource, mergeRuns } from './merge.js';
import { entriesOf, type PackedRun, Run } from './run.js';

/** By way of the package's root, so that it is found from the sources too. */
const WORKER = new URL('../../../dist/runtime/maps/merge-worker.js', import.meta.url);
/** Fewer are merged sooner than they are sent. */
const MIN_SENT_ENTRIES = 4096;

export interface MergeJob {
  shape: Shape;
  runs: PackedRun[];
  keepsEmpty: boolean;
}

const IN_MEMORY: BlockSource = {
  async *blocksOf({ blocks }) {
    for (const block of blocks) if (block) yield block;
  },
};

export async function mergePacked({ shape, runs, keepsEmpty }: MergeJob): Promise<PackedRun> {
  const merged = await mergeRuns(
    IN_MEMORY,
    runs.map((run) => Run.fromPacked(shape, run)),
    keepsEmpty,
  );
  return pack(IN_MEMORY, merged);
}

async function pack(source: BlockSource, run: Run): Promise<PackedRun> {
  const blocks: Uint8Array[] = [];
  for await (const { bytes } of source.blocksOf(run, NO_KEY)) blocks.push(bytes);
  return { directory: run.directory(), blocks };
}

let thread: Remote<{ merge: typeof mergePacked }> | null = null;

function startThread(): NonNullable<typeof thread> {
  const worker = new Worker(WORKER, { execArgv: [] });
  const call = callsTo<{ merge: typeof mergePacked }, never>(
    worker,
    () => {},
    () => {
      thread = null;
    },
  );
  // No merge is worth keeping the process alive for.
  worker.unref();
  return call;
}

export class Merger {
  private entriesInHand = 0;

  /** A merge holds its runs in memory, so only `maxEntries` are taken at a time. */
  constructor(
    private readonly source: BlockSource,
    private readonly maxEntries: number,
  ) {}

  hasRoomFor(runs: Run[]): boolean {
    return this.entriesInHand + entriesOf(runs) <= this.maxEntries;
  }

  async merge(runs: Run[], keepsEmpty: boolean): Promise<Run> {
    const entries = entriesOf(runs);
    if (entries < MIN_SENT_ENTRIES) return mergeRuns(this.source, runs, keepsEmpty);
    const [{ shape }] = runs;
    this.entriesInHand += entries;
    try {
      const job = { shape, keepsEmpty, runs: await Promise.all(runs.map((run) => pack(this.source, run))) };
      thread ??= startThread();
      return Run.fromPacked(shape, await thread('merge', [job]));
    } finally {
      this.entriesInHand -= entries;
    }
  }
}
