/** Every way in. Each method hands its changes to the engine before it first waits, so they apply in call order. */
import { Erasures } from '../collisions/erasures.js';
import { CATCHING_UP } from '../collisions/list-feed.js';
import { builtInTable, LOCATIONS, WATCHES } from '../collisions/schema.js';
import type { Change } from '../engine/api.js';
import { type Counts, sumOf } from '../engine/status.js';
import { batchOf } from '../formats/objects.js';
import type { Batch } from '../rows/batch.js';
import { isInCalendar } from '../rows/calendar.js';
import { Refusal } from '../rows/refusal.js';
import type { Catalog } from '../sql/plan.js';
import type { Attributed, WatchSettings, WriteOptions } from './api.js';
import { Audit } from './audit.js';
import { checkDrops, textsInNewViews } from './definitions.js';
import { Idempotency, type Remember } from './idempotency.js';
import { note } from './note-ring.js';
import type { Purger } from './purger.js';
import { type Gate, Screening } from './screening.js';
import type { WriteTarget } from './write-target.js';

export class Writer {
  readonly audit: Audit;
  private readonly erasures: Erasures;
  private readonly keys: Idempotency;
  private readonly gate: Gate;
  private readonly behind = new Set<string>();
  /** The last change of `catchingUp`, unless it failed. */
  private marking: { wanted: boolean; written: Promise<unknown> } | null;

  constructor(
    private readonly engine: WriteTarget,
    watched: ReadonlySet<string>,
    private readonly purger: Pick<Purger, 'owe'>,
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
    const write = (remember: Remember<Counts>): Promise<Counts> =>
      this.screened(async (screening) => {
        const admitted = batches.map((batch) => screening.admit(batch));
        const dropped = { accepted: 0, expired: rowsIn(batches) - rowsIn(admitted), waiting: 0 };
        const receipt = await this.engine.write([
          ...admitted.map((batch): Change => ({ kind: 'rows', batch, history: options.history })),
          ...remember(dropped, admitted.length),
          ...notesOf(options),
          ...this.auditNotes(screening, options),
        ]);
        return sumOf([dropped, receipt]);
      });
    return this.keys.once(options, write, (dropped, counts) => sumOf([dropped, counts]));
  }

  async sql(sql: string, options: WriteOptions): Promise<void> {
    await this.keys.once(options, (remember) =>
      this.screened(async (screening) => {
        const screen = (batch: Batch): Batch => screening.admitFromSql(batch);
        const notesAfter = (catalog: Catalog): Change[] => {
          for (const text of textsInNewViews(this.engine.catalog, catalog)) screening.objects.query.add(text);
          return [...notesOf(options), ...remember(true), ...this.auditNotes(screening, options)];
        };
        await this.engine.transact(async () => [
          ...(await checkDrops(this.engine, sql)),
          { kind: 'sql', sql, screen, notesAfter },
        ]);
        return true;
      }),
    );
  }

  async moveClock(table: string, time: number): Promise<void> {
    if (!isInCalendar(time)) throw new Refusal('invalid', `${time} is not a time in epoch milliseconds`);
    await this.engine.write([{ kind: 'clock', table, time }]);
  }

  /** True if the watch is new. */
  async watch(no: string, { maxMismatches, label }: WatchSettings, options: Attributed): Promise<boolean> {
    const wasWatched = await this.changeWatch(no, options, (stored) => ({
      no,
      max_mismatches: maxMismatches ?? stored?.max_mismatches,
      label: label === undefined ? stored?.label : label,
    }));
    return !wasWatched;
  }

  unwatch(no: string, options: Attributed): Promise<boolean> {
    return this.changeWatch(no, options, (stored) => stored && { no, _op: 'delete' });
  }

  async erase(no: string, options: Attributed): Promise<void> {
    await this.keys.once(options, async (remember) => {
      const erasure = this.erasures.add(no, this.now());
      const decided = this.engine.transact(async (reader) => {
        const changes = [erasure.note, this.purger.owe(), ...this.audit.pseudonymise(no), ...remember(true)];
        const { caller } = options;
        if (caller) changes.push(...this.audit.notesOf([{ ...caller, action: 'erase', objects: [no] }]));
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
    options: Attributed,
    rowFor: (stored: Record<string, unknown> | undefined) => object | undefined,
  ): Promise<boolean> {
    return this.keys.once(options, (remember) =>
      this.screened(async (screening) => {
        let wasWatched = false;
        await this.engine.transact(async (reader) => {
          const [stored] = await reader.select(WATCHES, { no });
          const row = rowFor(stored);
          wasWatched = stored !== undefined;
          const rows: Change[] = row ? [{ kind: 'rows', batch: screening.admit(this.batchOf(WATCHES, [row])) }] : [];
          return [...rows, ...remember(wasWatched), ...this.auditNotes(screening, options)];
        });
        return wasWatched;
      }),
    );
  }

  private screened<Result>(write: (screening: Screening) => Promise<Result>): Promise<Result> {
    const screening = new Screening(this.gate);
    return write(screening).finally(() => screening.end());
  }

  private auditNotes(screening: Screening, { caller }: Attributed): Change[] {
    return caller ? this.audit.notesOf(screening.auditEvents(caller)) : [];
  }

  /** Stored times have been checked against the wall clock once, and it may have been set back since. */
  private batchOf(table: typeof LOCATIONS | typeof WATCHES, rows: object[]): Batch {
    return batchOf(builtInTable(this.engine.catalog, table), rows, () => Infinity);
  }
}

const rowsIn = (batches: Batch[]): number => batches.reduce((rows, { count }) => rows + count, 0);

const notesOf = ({ notes = {}, expectedNotes }: WriteOptions): Change[] =>
  Object.entries(notes).map(([key, value]) => ({ kind: 'note', key, value, expected: expectedNotes?.[key] }));
