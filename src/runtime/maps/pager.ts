/** Brings blocks from the store into memory, and keeps all maps within one budget. */
import type { Store } from '../../store/store.js';
import { Block } from './block.js';
import type { Shape } from './groups.js';
import type { BlockSource } from './merge.js';
import { Packer } from './packer.js';
import { Run } from './run.js';
import { blockKey, DIRECTORY } from './run-keys.js';
import { RunStore } from './run-store.js';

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

type Chore = () => Promise<void> | void;

const BLOCKS_PER_READ = 32;
/** The rest of the budget is left for batches in flight, RocksDB's buffers and the collector's slack. */
const CACHE_SHARE = 0.6;
/** Packed rows are a tenth of the size, so they keep a share even when tables could use it. */
const BLOCK_SHARE = 0.45;
/** The most that one partition's filter may take. */
const FILTER_SHARE = 1 / 16;
const RECENT_PASSES = 16;
const PACKER_SHARE = 1 / 8;

export class Pager implements BlockSource {
  readonly packer: Packer;
  readonly runs: RunStore;
  /** Counts passes, to tell which partitions were used longest ago. */
  clock = 1;
  /** The most words that one statement may put out in one pass. */
  passWords = Number.POSITIVE_INFINITY;
  /** As of the last `trim`. */
  cachedBytes = 0;
  /** Each with the bytes that it was last counted as. */
  private readonly residents = new Map<Resident, number>();
  private readonly used = new Set<Resident>();
  private readonly chores = new Map<Resident, Chore[]>();
  private readonly wanted = new Map<Run, Set<number>>();

  constructor(
    store: Store,
    readonly memoryBytes: number,
  ) {
    this.runs = new RunStore(store);
    this.packer = new Packer(this, memoryBytes * PACKER_SHARE);
  }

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
    this.chores.delete(resident);
  }

  /** For a change to a resident that has to wait until no operator holds its rows. */
  atNextTrim(resident: Resident, chore: Chore): void {
    this.chores.getOrInsert(resident, []).push(chore);
  }

  /** Calls `take` at the first trim after the packer has made a run, or has failed to. */
  whenMade(resident: Resident, making: Promise<Run>, take: (run: Run | null) => void): void {
    void making.catch(() => null).then((run) => this.atNextTrim(resident, () => take(run)));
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
    const values = await this.runs.read(wanted.map(({ run, index }) => blockKey(run.id, index)));
    for (const [at, { run, index }] of wanted.entries()) run.cache(index, Block.fromBytes(values[at], run.shape));
    return true;
  }

  /** A scan leaves the cache as it is. */
  async *blocksOf(run: Run, prefix: Float64Array): AsyncGenerator<Block> {
    const end = run.blocksBefore(prefix, 0, prefix.length, true);
    let from = Math.max(0, run.blocksBefore(prefix, 0, prefix.length, false) - 1);
    // The next few are read while these are used.
    for (let next = this.readBlocks(run, from, end); from < end;) {
      const blocks = await next;
      from += BLOCKS_PER_READ;
      next = this.readBlocks(run, from, end);
      next.catch(() => {});
      yield* blocks;
    }
  }

  async openRuns(ids: number[], shape: Shape): Promise<Run[]> {
    const directories = await this.runs.read(ids.map((id) => blockKey(id, DIRECTORY)));
    return ids.map((id, at) => Run.fromDirectory(id, shape, directories[at]));
  }

  /** Evicts, oldest and then least worth keeping first, until the budget holds. Call it only between passes, since operators hold row numbers. */
  async trim(otherBytes: number): Promise<void> {
    for (const [resident, chores] of this.chores) {
      this.chores.delete(resident);
      for (const chore of chores) await chore();
    }
    await this.runs.flushSoon();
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
    const total = (some: Resident[], bytesOf: (resident: Resident) => number): number =>
      some.reduce((sum, at) => sum + bytesOf(at), 0);
    // Going well under the budget keeps this from running on every pass.
    const target = budget * 0.9;
    const isInUse = ({ lastUsed }: Resident): boolean => lastUsed >= this.clock - RECENT_PASSES;
    const roomBeside = (some: Resident[]): number => target - Math.min(total(some, blockBytesOf), target * BLOCK_SHARE);

    let tableBytes = total(residents, (resident) => resident.tableBytes);
    // A table in use would be read back at once, so it does not give way to blocks that lie idle.
    const [idleRoom, usedRoom] = [roomBeside(residents), roomBeside(residents.filter(isInUse))];
    for (const resident of residents) {
      if (tableBytes <= (isInUse(resident) ? usedRoom : idleRoom)) break;
      tableBytes -= resident.tableBytes;
      await resident.evictTable();
    }
    // A block cannot leave memory before it is in the store. A failed write is tried again, and reported, before the next commit.
    try {
      await this.runs.flush();
    } catch {
      return;
    }
    let blockBytes = total(residents, blockBytesOf);
    for (const resident of residents) {
      if (tableBytes + blockBytes <= target) break;
      blockBytes -= blockBytesOf(resident);
      for (const run of resident.runs) run.forgetBlocks();
      // The filter of one that is still in use spares it from reading them all back.
      if (!isInUse(resident)) resident.forgetFilter();
      blockBytes += resident.filterBytes;
    }
  }

  private async readBlocks(run: Run, from: number, end: number): Promise<Block[]> {
    const cached = run.blocks.slice(from, Math.min(end, from + BLOCKS_PER_READ));
    const values = await this.runs.read(cached.flatMap((block, at) => (block ? [] : [blockKey(run.id, from + at)])));
    return cached.map((block) => block ?? Block.fromBytes(values.shift() as Buffer, run.shape));
  }
}

const worthOf = ({ demand, tableBytes }: Resident): number => demand / (tableBytes + 1);

function blockBytesOf({ runs, filterBytes }: Resident): number {
  let bytes = filterBytes;
  for (const run of runs) bytes += run.cachedBytes;
  return bytes;
}
