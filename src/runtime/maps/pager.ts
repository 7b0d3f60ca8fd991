/**
 * Moves blocks between the store and memory, and keeps all maps within one budget.
 * Runs are written under new numbers and never changed, so writing one early harms no checkpoint.
 */
import type { Store, StoreWrite } from '../../store/store.js';
import { Block } from './block.js';
import type { Shape } from './groups.js';
import { Run } from './run.js';

/** What the pager needs of a partition. */
export interface Resident {
  lastUsed: number;
  /** How much its table has been needed of late. The pager lets that fade. */
  demand: number;
  readonly tableBytes: number;
  readonly filterBytes: number;
  readonly runs: Run[];
  /** Saves what has changed, and frees the table. */
  evictTable(): Promise<void>;
  forgetFilter(): void;
}

const RUN_PREFIX = 0x72;
const DIRECTORY = 0xffff_ffff;
const BLOCKS_PER_READ = 32;
const BYTES_PER_WRITE = 8 << 20;
/** The rest of the budget is left for batches in flight, RocksDB's buffers and the collector's slack. */
const CACHE_SHARE = 0.6;
/** Packed rows are a tenth of the size, so they keep a share even when tables could use it. */
const BLOCK_SHARE = 0.45;
/** The most that one partition's filter may take. */
const FILTER_SHARE = 1 / 16;
const FILTER_PASSES = 16;

export function blockKey(run: number, block: number): Buffer {
  const key = Buffer.alloc(11, RUN_PREFIX);
  key.writeUIntBE(run, 1, 6);
  key.writeUInt32BE(block, 7);
  return key;
}

export class Pager {
  /** Counts passes, to tell which partitions were used longest ago. */
  clock = 1;
  nextRun = 0;
  /** The most words that one statement may put out in one pass. */
  passWords = Number.POSITIVE_INFINITY;
  /** Runs that no map needs now. The last checkpoint or an open snapshot still may. */
  garbage: number[] = [];
  /** The size of the runs discarded since the store last gave space back. */
  discardedEntries = 0;
  readonly garbageSince = new Map<number, number>();
  /** As of the last `trim`. */
  cachedBytes = 0;
  /** Each with the bytes that it was last counted as. */
  private readonly residents = new Map<Resident, number>();
  private readonly used = new Set<Resident>();
  private readonly retired: Resident[] = [];
  private readonly wanted = new Map<Run, Set<number>>();
  private readonly unwritten: (StoreWrite & { kind: 'put' })[] = [];

  constructor(
    private readonly store: Store,
    private readonly memoryBytes: number,
  ) {}

  get isRoomy(): boolean {
    return this.cachedBytes * 3 < this.memoryBytes * CACHE_SHARE;
  }

  get maxFilterBytes(): number {
    return this.memoryBytes * FILTER_SHARE;
  }

  /** Notes that a resident is in use, and so may change in size before the next `trim`. */
  use(resident: Resident): void {
    resident.lastUsed = this.clock;
    this.used.add(resident);
  }

  forget(resident: Resident): void {
    this.cachedBytes -= this.residents.get(resident) ?? 0;
    this.residents.delete(resident);
    this.used.delete(resident);
  }

  /** Has the next `trim` evict a table, whatever the budget. */
  retire(resident: Resident): void {
    this.retired.push(resident);
  }

  /** Asks for a block to be loaded by the next `fetch`. */
  request(run: Run, block: number): void {
    this.wanted.set(run, (this.wanted.get(run) ?? new Set<number>()).add(block));
  }

  /** Call when a pass breaks off, since what it asked for may be deleted before the next `fetch`. */
  forgetRequests(): void {
    this.wanted.clear();
  }

  /** Runs work that cannot be refused, or sent again in smaller parts, under another limit. */
  async withPassWords<T>(limit: number, work: () => Promise<T>): Promise<T> {
    const usual = this.passWords;
    this.passWords = limit;
    try {
      return await work();
    } finally {
      this.passWords = usual;
    }
  }

  /** Loads the requested blocks, and says whether there were any. */
  async fetch(): Promise<boolean> {
    if (this.wanted.size === 0) return false;
    const wanted = [...this.wanted].flatMap(([run, blocks]) => [...blocks].map((index) => ({ run, index })));
    this.wanted.clear();
    const values = await this.read(wanted.map(({ run, index }) => blockKey(run.id, index)));
    for (const [at, { run, index }] of wanted.entries()) run.cache(index, Block.fromBytes(values[at], run.shape));
    return true;
  }

  /** The blocks that may hold keys which start with `prefix`. A scan leaves the cache as it is. */
  async *blocksOf(run: Run, prefix: Float64Array): AsyncGenerator<Block> {
    const end = run.blocksBefore(prefix, 0, prefix.length, true);
    let from = Math.max(0, run.blocksBefore(prefix, 0, prefix.length, false) - 1);
    // The next few are read while these are used.
    for (let next = this.readBlocks(run, from, end); from < end; ) {
      const blocks = await next;
      from += BLOCKS_PER_READ;
      next = this.readBlocks(run, from, end);
      next.catch(() => {});
      yield* blocks;
    }
  }

  async openRuns(runs: { id: number; shape: Shape }[]): Promise<Run[]> {
    const directories = await this.read(runs.map(({ id }) => blockKey(id, DIRECTORY)));
    return runs.map(({ id, shape }, at) => Run.fromDirectory(id, shape, directories[at]));
  }

  /** Numbers a new run and queues its blocks for `flush`. */
  save(run: Run): void {
    run.id = this.nextRun++;
    for (const [index, block] of run.blocks.entries()) {
      if (block) this.unwritten.push({ kind: 'put', key: blockKey(run.id, index), value: block.bytes });
    }
    this.unwritten.push({ kind: 'put', key: blockKey(run.id, DIRECTORY), value: run.directory() });
  }

  discard(run: Run): void {
    this.garbage.push(run.id);
    this.discardedEntries += run.entries;
  }

  /** If the store fails, what was not written stays queued. */
  async flush(): Promise<void> {
    while (this.unwritten.length > 0) {
      let count = 0;
      for (let bytes = 0; count < this.unwritten.length && bytes < BYTES_PER_WRITE; count++) {
        bytes += this.unwritten[count].value.length;
      }
      await this.store.write('state', this.unwritten.slice(0, count));
      this.unwritten.splice(0, count);
    }
  }

  /** Evicts, oldest and then least worth keeping first, until the budget holds. Call it only between passes, since operators hold row numbers. */
  async trim(otherBytes: number): Promise<void> {
    for (const resident of this.retired.splice(0)) if (this.residents.has(resident)) await resident.evictTable();
    this.recount(this.used);
    const budget = Math.max(this.memoryBytes * CACHE_SHARE - otherBytes, this.memoryBytes * CACHE_SHARE * BLOCK_SHARE);
    if (this.cachedBytes <= budget) return;
    const residents = [...this.residents.keys()].sort((a, b) => a.lastUsed - b.lastUsed || worthOf(a) - worthOf(b));
    await this.evict(residents, budget);
    for (const resident of residents) resident.demand = Math.floor(resident.demand / 2);
    this.recount(residents);
  }

  private recount(residents: Iterable<Resident>): void {
    for (const resident of residents) {
      const bytes = resident.tableBytes + blockBytesOf(resident);
      this.cachedBytes += bytes - (this.residents.get(resident) ?? 0);
      if (bytes > 0) this.residents.set(resident, bytes);
      else this.residents.delete(resident);
    }
    this.used.clear();
    this.clock++;
  }

  private async evict(residents: Resident[], budget: number): Promise<void> {
    const total = (bytesOf: (resident: Resident) => number): number =>
      residents.reduce((sum, at) => sum + bytesOf(at), 0);
    // Going well under the budget keeps this from running on every pass.
    const target = budget * 0.9;

    let tableBytes = total((resident) => resident.tableBytes);
    const tableTarget = target - Math.min(total(blockBytesOf), target * BLOCK_SHARE);
    for (const resident of residents) {
      if (tableBytes <= tableTarget) break;
      tableBytes -= resident.tableBytes;
      await resident.evictTable();
    }
    // A block cannot leave memory before it is in the store. A failed write is tried again, and reported, before the next commit.
    try {
      await this.flush();
    } catch {
      return;
    }
    let blockBytes = total(blockBytesOf);
    for (const resident of residents) {
      if (tableBytes + blockBytes <= target) break;
      blockBytes -= blockBytesOf(resident);
      for (const run of resident.runs) run.forgetBlocks();
      // The filter of one that is still in use spares it from reading them all back.
      if (resident.lastUsed < this.clock - FILTER_PASSES) resident.forgetFilter();
      blockBytes += resident.filterBytes;
    }
  }

  private async readBlocks(run: Run, from: number, end: number): Promise<Block[]> {
    const cached = run.blocks.slice(from, Math.min(end, from + BLOCKS_PER_READ));
    const values = await this.read(cached.flatMap((block, at) => (block ? [] : [blockKey(run.id, from + at)])));
    return cached.map((block) => block ?? Block.fromBytes(values.shift() as Buffer, run.shape));
  }

  private async read(keys: Buffer[]): Promise<Buffer[]> {
    const values = keys.length > 0 ? await this.store.get('state', keys) : [];
    if (values.includes(null))
      throw new Error('The data folder is damaged: a block that the checkpoint names is missing.');
    return values as Buffer[];
  }
}

const worthOf = ({ demand, tableBytes }: Resident): number => demand / (tableBytes + 1);

function blockBytesOf({ runs, filterBytes }: Resident): number {
  let bytes = filterBytes;
  for (const run of runs) bytes += run.cachedBytes;
  return bytes;
}
