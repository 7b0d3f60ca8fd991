import { entriesOf } from '../runtime/maps/run.js';
import { saveCheckpoint } from './checkpoint.js';
import type { State } from './state.js';
import { WriteAttempts } from './write-attempts.js';

/** What a restart would have to do again. */
interface Debt {
  bytes: number;
  entries: number;
  applyMs: number;
}

/** A checkpoint is due at any of these. That keeps the log short, and a restart quick. */
const DUE_AFTER: Debt = { bytes: 128 << 20, entries: 50_000, applyMs: 4500 };
/** After a failure, the next try comes sooner than usual. */
const OWED_AFTER_FAILURE = 3 / 4;

/** What a checkpoint gets between two small commits. A turn that grew with them would make the next one larger still. */
const SHORT_TURN_MS = 15;
const LARGE_COMMIT_MS = 100;

/** The writes that a checkpoint held up go first, since a compaction takes a core. */
const RECLAIM_AFTER_MS = 500;
const DEAD_SHARE = 1 / 20;
const MIN_RECLAIMED_ENTRIES = 1_000_000;

/** Says when a checkpoint is due, takes it, and gives back the space that it frees. */
export class Checkpointer {
  readonly writes = new WriteAttempts();
  private debt = shareOfDue(0);
  /** The slices that the checkpoint which is due has yet to save ahead. */
  private ahead: AsyncGenerator<void> | null = null;
  private lastApplyMs = 0;
  private mayReclaim = false;
  private isReclaiming = false;

  constructor(private readonly state: State) {}

  get isDue(): boolean {
    const { bytes, entries, applyMs } = this.debt;
    return bytes >= DUE_AFTER.bytes || entries >= DUE_AFTER.entries || applyMs >= DUE_AFTER.applyMs;
  }

  get isBehindLog(): boolean {
    return this.debt.entries > 0;
  }

  owe({ bytes = 0, entries = 0, applyMs = 0 }: Partial<Debt>): void {
    this.debt.bytes += bytes;
    this.debt.entries += entries;
    this.debt.applyMs += applyMs;
    this.lastApplyMs = applyMs;
    if (this.mayReclaim && this.debt.applyMs > RECLAIM_AFTER_MS) this.reclaimSpace();
  }

  makeDue(): void {
    this.owe({ applyMs: DUE_AFTER.applyMs });
  }

  /**
   * Takes a turn at the checkpoint that is due, and returns whether there is more to do. Most of its work is to pack
   * slices that hardly change any more. Small commits need not wait for all of that, and after large ones a turn is long.
   */
  async takeTurn(): Promise<boolean> {
    this.ahead ??= this.saveSlices();
    return this.takeTurnAt(this.ahead);
  }

  /** Takes as many of `steps` as fit in a turn, and returns whether there are more. After the last, it saves. */
  async takeTurnAt(steps: AsyncGenerator<void>, { endsPurge = false } = {}): Promise<boolean> {
    const until = performance.now() + (this.lastApplyMs > LARGE_COMMIT_MS ? this.lastApplyMs * 2 : SHORT_TURN_MS);
    this.lastApplyMs = 0;
    while (!(await steps.next()).done) {
      await this.state.pager.runs.flushSoon();
      if (performance.now() > until) return true;
    }
    await this.save({ endsPurge });
    return false;
  }

  async save({ endsPurge = false } = {}): Promise<void> {
    this.ahead = null;
    this.debt = shareOfDue(OWED_AFTER_FAILURE);
    await this.writes.run(() => saveCheckpoint(this.state, endsPurge));
    this.debt = shareOfDue(0);
    this.mayReclaim = true;
    await this.state.trim();
  }

  private async *saveSlices(): AsyncGenerator<void> {
    for (const map of this.state.maps) yield* map.saveSlices();
  }

  /** The store frees deleted runs only by rewriting the live ones near them, so that waits until a share of them is dead. */
  private reclaimSpace(): void {
    this.mayReclaim = false;
    const { pager, maps } = this.state;
    const runs = maps.flatMap(({ partitions }) => [...partitions.values()]).flatMap((partition) => partition.runs);
    const liveEntries = entriesOf(runs);
    if (this.isReclaiming || pager.runs.discardedEntries < Math.max(MIN_RECLAIMED_ENTRIES, liveEntries * DEAD_SHARE))
      return;
    this.isReclaiming = true;
    // A failure leaves only dead bytes, which the next one takes.
    void pager.runs
      .deleteDead()
      .catch(() => {})
      .finally(() => {
        this.isReclaiming = false;
      });
  }
}

function shareOfDue(share: number): Debt {
  const { bytes, entries, applyMs } = DUE_AFTER;
  return { bytes: bytes * share, entries: entries * share, applyMs: applyMs * share };
}
