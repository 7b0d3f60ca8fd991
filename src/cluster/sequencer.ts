/**
 * Stands in for the engine under the leader's `Writer`. It holds all that is global: the clock, the watches and the
 * notes. Records it admits by the engine's own rule, and then only passes on to the shards.
 */
import { builtInTable, LOCATIONS, WATCHES } from '../collisions/schema.js';
import type { Watch } from '../collisions/types.js';
import { admit, type Streak, sliceAt, windowAt } from '../engine/admission.js';
import type { Change, Reader, Receipt } from '../engine/api.js';
import { type Circumstances, checkChange, notesSetBy } from '../engine/changes.js';
import { type Counts, sumOf, type Window } from '../engine/status.js';
import { ABSENT, type Batch, Op } from '../rows/batch.js';
import { textAt } from '../rows/text-at.js';
import { DAY_MS } from '../rows/time-zone.js';
import { NULL, type TableSchema, type TableWindow } from '../rows/types.js';
import type { WriteTarget } from '../service/write-target.js';
import type { Catalog } from '../sql/plan.js';
import type { Ledger } from './ledger.js';
import { ShardLogs } from './shard-logs.js';

const WATCH = 'watch/';
const CLOCK = 'clock';
const SLICES = 'slices';

interface ClockFacts {
  clock: number | null;
  streak: Streak;
  counts: Counts;
}

export class Sequencer implements WriteTarget {
  readonly notes: ReadonlyMap<string, string>;
  readonly watched: Set<string>;
  readonly logs: ShardLogs;
  /** Since the last barrier: the watches that were written, and whether anything was that a barrier would show. */
  readonly changedWatches = new Set<string>();
  hasNews = false;
  facts: ClockFacts;
  private readonly table: TableSchema;
  private readonly slicing: TableWindow;
  /** The slices that have had a record. That they may have lost it again only makes a doubtful record wait. */
  private readonly slices: Set<number>;

  constructor(
    readonly catalog: Catalog,
    private readonly ledger: Ledger,
    shards: number,
  ) {
    this.notes = ledger.notes;
    this.table = builtInTable(catalog, LOCATIONS);
    this.slicing = this.table.window as TableWindow;
    this.watched = new Set(ledger.under(WATCH).map(([key]) => key.slice(WATCH.length)));
    this.logs = new ShardLogs(shards, this.watched);
    this.facts = ledger.read(CLOCK, { clock: null, streak: {}, counts: sumOf([]) });
    this.slices = new Set(ledger.read<number[]>(SLICES, []));
  }

  get window(): Window | null {
    return this.facts.clock === null ? null : windowAt(this.facts.clock, this.slicing);
  }

  watchOf(no: string): Watch | null {
    return this.ledger.read<Watch | null>(WATCH + no, null);
  }

  async write(changes: Change[]): Promise<Receipt> {
    const circumstances: Circumstances = {
      table: (name) => (name === LOCATIONS ? this.table : builtInTable(this.catalog, WATCHES)),
      note: (key) => this.notes.get(key) ?? null,
      now: Date.now(),
    };
    for (const change of changes) checkChange(change, circumstances);
    const counts: Counts[] = [];
    for (const change of changes) {
      counts.push(change.kind === 'rows' ? this.applyRows(change.batch, change.history) : sumOf([]));
      if (change.kind === 'clock') this.facts.clock = Math.max(this.facts.clock ?? -Infinity, change.time);
      if (change.kind !== 'note') this.hasNews = true;
    }
    for (const [key, value] of notesSetBy(changes, counts)) this.ledger.set(key, value);
    this.ledger.write(CLOCK, this.facts);
    return { position: 0, ...sumOf(counts) };
  }

  /** Records are not to be found here. An erasure removes them by an entry in the shards' logs. */
  async transact(decide: (reader: Pick<Reader, 'select'>) => Promise<Change[]>): Promise<Receipt> {
    const select: Reader['select'] = async (table, { no }) => {
      const watch = table === WATCHES ? this.watchOf(no as string) : null;
      return watch ? [{ no, max_mismatches: watch.maxMismatches, label: watch.label }] : [];
    };
    return this.write(await decide({ select }));
  }

  private applyRows(batch: Batch, isHistory = false): Counts {
    if (batch.table === LOCATIONS) return this.applyRecords(batch, isHistory);
    for (let row = 0; row < batch.count; row++) this.applyWatch(batch, row);
    return { accepted: batch.count, expired: 0, waiting: 0 };
  }

  private applyRecords(batch: Batch, isHistory: boolean): Counts {
    const before = this.window;
    let oldest = Infinity;
    for (const slice of this.slices) {
      if (before && slice < before.from) this.slices.delete(slice);
      else if (before && slice < before.until) oldest = Math.min(oldest, slice);
    }
    const arrival = { ...this.facts, oldest, waitsBefore: isHistory ? -Infinity : Date.now() - DAY_MS };
    const { clock, streak, ...counts } = admit(this.table, this.slicing, batch, arrival);
    this.facts = { clock, streak, counts: sumOf([this.facts.counts, counts]) };
    const from = this.window?.from ?? -Infinity;
    this.noteSlices(batch, from);
    this.logs.appendRecords(batch, clock, from);
    return counts;
  }

  private noteSlices({ count, columns: [, ct], ops }: Batch, from: number): void {
    const { slices, slicing } = this;
    const known = slices.size;
    for (let row = 0, slice = -Infinity; row < count; row++) {
      const time = ct[row];
      if ((time >= slice && time < slice + slicing.sliceMs) || time < from || (ops && ops[row] !== Op.upsert)) continue;
      slice = sliceAt(time, slicing);
      slices.add(slice);
    }
    if (slices.size > known) this.ledger.write(SLICES, [...slices]);
  }

  private applyWatch(batch: Batch, row: number): void {
    const [no, op] = [textAt(batch, 0, row).toString(), batch.ops?.[row] ?? Op.upsert];
    const [, bound, label] = batch.columns.map((column) => column[row]);
    const stored = this.watchOf(no);
    if (op !== Op.upsert && !stored) return;
    const watch: Watch = { no, maxMismatches: 0, label: null, ...stored };
    if (bound !== ABSENT) watch.maxMismatches = bound;
    if (label !== ABSENT) watch.label = label === NULL ? null : textAt(batch, 2, row).toString();
    this.ledger.write(WATCH + no, op === Op.delete ? null : watch);
    if (op === Op.delete) this.watched.delete(no);
    else this.watched.add(no);
    this.changedWatches.add(no);
  }
}
