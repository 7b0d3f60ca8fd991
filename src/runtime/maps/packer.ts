/** Makes runs on another core, while commits go on. Nothing depends on it: what it does not take, the engine does itself. */
import { Worker } from 'node:worker_threads';
import { bytesOf } from '../rows.js';
import { callsTo, type Remote } from '../threads.js';
import { type BlockSource, mergeRuns } from './merge.js';
import type { LooseGroups } from './pack-table.js';
import { type JOBS, packedRun } from './packer-jobs.js';
import { entriesOf, Run } from './run.js';

/** By way of the package's root, so that it is found from the sources too. */
const WORKER = new URL('../../../dist/runtime/maps/packer-worker.js', import.meta.url);
/** Fewer entries, or words, are done sooner than they are sent. */
const MIN_SENT = 4096;
/** With its copies, in a merge. */
const BYTES_PER_ENTRY = 16;

let thread: Remote<typeof JOBS> | null = null;

function callThread(): Remote<typeof JOBS> {
  if (thread) return thread;
  const worker = new Worker(WORKER, { execArgv: [] });
  const forget = (): void => {
    thread = null;
  };
  thread = callsTo<typeof JOBS, never>(worker, () => {}, forget);
  worker.unref();
  return thread;
}

export class Packer {
  private mergingEntries = 0;
  /** Where tables are copied for the thread. It is filled from its start, and emptied when no copy is in use. */
  private shared: Float64Array | null = null;
  private sharedWords = 0;
  private copiesInUse = 0;

  /** Merges may hold `maxBytes` at a time, and copies of tables half that. */
  constructor(
    private readonly source: BlockSource,
    private readonly maxBytes: number,
  ) {}

  /** Null if the groups are too few, or too many. They may change as soon as this returns. */
  pack({ heads, words, ...layout }: LooseGroups): Promise<Run> | null {
    const length = heads.length + words.length;
    const room = Math.floor(this.maxBytes / 16);
    if (length < MIN_SENT || this.sharedWords + length > room) return null;
    this.shared ??= new Float64Array(new SharedArrayBuffer(room * 8));
    const copy = { ...layout, heads: this.copy(heads, this.shared), words: this.copy(words, this.shared) };
    this.copiesInUse++;
    return callThread()('pack', [copy])
      .then((packed) => Run.fromPacked(layout.shape, packed))
      .finally(() => {
        if (--this.copiesInUse === 0) this.sharedWords = 0;
      });
  }

  /** Null if there is no room for the runs. */
  merge(runs: Run[], keepsEmpty: boolean): Promise<Run> | null {
    const entries = entriesOf(runs);
    if (entries < MIN_SENT) return mergeRuns(this.source, runs, keepsEmpty);
    if ((this.mergingEntries + entries) * BYTES_PER_ENTRY > this.maxBytes) return null;
    const [{ shape }] = runs;
    this.mergingEntries += entries;
    return Promise.all(runs.map((run) => packedRun(this.source, run)))
      .then((packed) => callThread()('merge', [shape, packed, keepsEmpty]))
      .then((packed) => Run.fromPacked(shape, packed))
      .finally(() => {
        this.mergingEntries -= entries;
      });
  }

  private copy(words: Float64Array, shared: Float64Array): Float64Array {
    const copy = shared.subarray(this.sharedWords, this.sharedWords + words.length);
    this.sharedWords += words.length;
    // Into shared memory, `set` goes a word at a time.
    bytesOf(copy).fill(bytesOf(words));
    return copy;
  }
}
