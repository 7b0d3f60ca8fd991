/** Every way in. Each method hands its changes to the engine before it first waits, so they apply in call order. */
import { Erasures } from '../collisions/erasures.js';
import { CATCHING_UP } from '../collisions/list-feed.js';
import { builtInTable, LOCATIONS, WATCHES } from '../collisions/schema.js';
import type { Change, EngineApi } from '../engine/api.js';
import type { Counts } from '../engine/status.js';
import { batchOf } from '../formats/objects.js';
import type { Batch } from '../rows/batch.js';
import { isInCalendar } from '../rows/calendar.js';
import { Refusal } from '../rows/refusal.js';
import type { Idempotent, WatchSettings, WriteOptions } from './api.js';
import { Audit } from './audit.js';
import { checkDrops, textsInNewViews } from './definitions.js';
import { Idempotency } from './idempotency.js';
import { note } from './note-ring.js';
import type { Purger } from './purger.js';
import { type Gate, Screening } from './screening.js';

export class Writer {
  readonly audit: Audit;
  private readonly erasures: Erasures;
  private readonly keys: Idempotency;
  private readonly gate: Gate;
  private readonly behind = new Set<string>();
  /** The last change of `catchingUp`, unless it failed. */
  private marking: { wanted: boolean; written: Promise<unknown> } | null;

  constructor(
    private readonly engine: EngineApi,
    watched: ReadonlySet<string>,
    private readonly purger: Purger,
    private readonly now: () => number,
  ) {
    this.erasures = new Erasures(engine.notes);
    this.audit = new Audit(engine, this.erasures, now);
    this.keys = new Idempotency(engine, now);
    this.gate = { erasures: this.erasures, watched, watchesOnTheirWay: 0 };
    this.marking = { wanted: engine.notes.has(CATCHING_UP), written: Promise.resolve() };
  }

  /** The records of an erased object count as expired. */
  write(batches: Batch[], options: WriteOptions): Promise<Counts> {
    return this.keys.once(options, (remember) =>
      this.screened(options, async (screening) => {
        const admitted = batches.map((batch) => screening.admit(batch));
        const rows = admitted.reduce((total, batch) => total + batch.count, 0);
        const dropped = batches.reduce((total, batch) => total + batch.count, 0) - rows;
        const { accepted, expired, waiting } = await this.engine.write([
          ...admitted.map((batch): Change => ({ kind: 'rows', batch, history: options.history })),
          ...notesOf(options),
          ...remember({ accepted: rows, expired: dropped, waiting: 0 }),
        ]);
        return { accepted, expired: expired + dropped, waiting };
      }),
    );
  }

  async sql(sql: string, options: WriteOptions): Promise<void> {
    await this.keys.once(options, (remember) =>
      this.screened(options, async (screening) => {
        let before = this.engine.catalog;
        await this.engine.transact(async () => {
          before = this.engine.catalog;
          const screen = (batch: Batch): Batch => screening.admitFromSql(batch);
          const cleanUp = await checkDrops(this.engine, sql);
          return [{ kind: 'sql', sql, screen }, ...cleanUp, ...notesOf(options), ...remember(true)];
        });
        for (const text of textsInNewViews(before, this.engine.catalog)) screening.objects.query.add(text);
        return true;
      }),
    );
  }

  async moveClock(table: string, time: number): Promise<void> {
    if (!isInCalendar(time)) throw new Refusal('invalid', `${time} is not a time in epoch milliseconds`);
    await this.engine.write([{ kind: 'clock', table, time }]);
  }

  /** True if the watch is new. */
  async watch(no: string, { maxMismatches, label }: WatchSettings, options: Idempotent): Promise<boolean> {
    const wasWatched = await this.changeWatch(no, options, (stored) => ({
      no,
      max_mismatches: maxMismatches ?? stored?.max_mismatches,
      label: label === undefined ? stored?.label : label,
    }));
    return !wasWatched;
  }

  unwatch(no: string, options: Idempotent): Promise<boolean> {
    return this.changeWatch(no, options, (stored) => stored && { no, _op: 'delete' });
  }

  async erase(no: string, options: Idempotent): Promise<void> {
    await this.keys.once(options, async (remember) => {
      const erasure = this.erasures.add(no, this.now());
      const decided = this.engine.transact(async (reader) => {
        const changes = [erasure.note, this.purger.owe(), ...this.audit.pseudonymise(no), ...remember(true)];
        for (const table of [WATCHES, LOCATIONS] as const) {
          const rows = (await reader.select(table, { no })).map((row) => ({ ...row, _op: 'delete' }));
          if (rows.length > 0) changes.push({ kind: 'rows', batch: this.batchOf(table, rows) });
        }
        return changes;
      });
      await decided.catch((error) => {
        erasure.undo();
        throw error;
      });
      return true;
    });
  }

  async setBehind(source: string, behind: boolean): Promise<void> {
    if (behind) this.behind.add(source);
    else this.behind.delete(source);
    await this.markLists();
  }

  /** Brings the lists' `catchingUp` in line with what the sources have said. */
  async markLists(): Promise<void> {
    const wanted = this.behind.size > 0;
    if (this.marking?.wanted !== wanted) {
      const written = this.engine.write([note(CATCHING_UP, wanted ? 'true' : null)]);
      this.marking = { wanted, written };
      written.catch(() => {
        this.marking = null;
      });
    }
    await this.marking.written;
  }

  /** Resolves to whether the object was watched before. */
  private changeWatch(
    no: string,
    options: Idempotent,
    rowFor: (stored: Record<string, unknown> | undefined) => object | undefined,
  ): Promise<boolean> {
    return this.keys.once(options, (remember) =>
      this.screened({}, async (screening) => {
        let wasWatched = false;
        await this.engine.transact(async (reader) => {
          const [stored] = await reader.select(WATCHES, { no });
          const row = rowFor(stored);
          wasWatched = stored !== undefined;
          const rows: Change[] = row ? [{ kind: 'rows', batch: screening.admit(this.batchOf(WATCHES, [row])) }] : [];
          return [...rows, ...remember(wasWatched)];
        });
        return wasWatched;
      }),
    );
  }

  private async screened<Result>(
    { caller }: WriteOptions,
    write: (screening: Screening) => Promise<Result>,
  ): Promise<Result> {
    const screening = new Screening(this.gate);
    const result = await write(screening).finally(() => screening.end());
    if (caller) await this.audit.record(screening.auditEvents(caller));
    return result;
  }

  /** Stored times have been checked against the wall clock once, and it may have been set back since. */
  private batchOf(table: typeof LOCATIONS | typeof WATCHES, rows: object[]): Batch {
    return batchOf(builtInTable(this.engine.catalog, table), rows, () => Infinity);
  }
}

const notesOf = ({ notes = {}, expectedNotes }: WriteOptions): Change[] =>
  Object.entries(notes).map(([key, value]) => ({ kind: 'note', key, value, expected: expectedNotes?.[key] }));
