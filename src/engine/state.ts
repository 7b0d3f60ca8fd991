import { compile } from '../compiler/compile.js';
import type { Batch } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import { DAY_MS } from '../rows/time-zone.js';
import { Dataflow } from '../runtime/dataflow.js';
import { Dictionary } from '../runtime/dictionary.js';
import { Holds } from '../runtime/holds.js';
import { Linker } from '../runtime/linker.js';
import { Pager } from '../runtime/maps/pager.js';
import type { StoredMap } from '../runtime/maps/stored-map.js';
import type { Rows } from '../runtime/rows.js';
import { createScalars } from '../runtime/scalars.js';
import type { Catalog } from '../sql/plan.js';
import { EMPTY_CATALOG } from '../sql/request.js';
import type { Store } from '../store/store.js';
import { Admission, type Admitted, admit } from './admission.js';
import { Notes } from './notes.js';
import type { Counts } from './status.js';
import { Table } from './table.js';

/** Small enough that a pass's buffers stay near the processor, and large enough to spread its fixed costs. */
export const ROWS_PER_PASS = 16_384;

/** A catalog, with its tables and its running materialized views. */
export interface Relations {
  catalog: Catalog;
  tables: Map<string, Table>;
  views: Map<string, Dataflow>;
}

/** Told of each change that reaches the views. */
export interface Observer {
  changed(table: Table, rows: Rows): void;
}

/** All that the log is a history of. Given the same entries, it always comes to the same rows. */
export class State implements Relations {
  position = 0;
  catalog = EMPTY_CATALOG;
  tables = new Map<string, Table>();
  views = new Map<string, Dataflow>();
  notes = new Notes();
  readonly dictionary = new Dictionary();
  readonly scalars = createScalars(this.dictionary);
  readonly pager: Pager;
  readonly observers = new Set<Observer>();
  readonly holds = new Holds();
  /** Views that are being filled, and are in no catalog yet. */
  unfinished: Dataflow[] = [];

  constructor(
    readonly store: Store,
    memoryBytes: number,
    private readonly maxJoined?: number,
  ) {
    this.pager = new Pager(store, memoryBytes);
  }

  get maps(): StoredMap[] {
    return [...this.tables.values(), ...this.views.values()].flatMap(({ maps }) => maps);
  }

  table(name: string): Table {
    const table = this.tables.get(name);
    if (!table) throw new Refusal('not-found', `There is no table named ${name}.`);
    return table;
  }

  view(name: string): Dataflow {
    const view = this.views.get(name);
    if (!view) throw new Refusal('not-found', `There is no materialized view named ${name}.`);
    return view;
  }

  linker(): Linker {
    return new Linker(this.dictionary, this.scalars);
  }

  /** The relations of `catalog`: those that run already, and new, empty ones. It changes nothing. */
  prepare(catalog: Catalog): Relations {
    const tables = new Map<string, Table>();
    for (const schema of catalog.tables) {
      const isKept = this.catalog.tables.includes(schema);
      tables.set(schema.name, isKept ? this.table(schema.name) : new Table(schema, this.pager, this.linker()));
    }
    const mapOf = (table: string): StoredMap => (tables.get(table) as Table).map;
    // All are compiled before any is linked, so that a refusal leaves no literal in the dictionary.
    const compiled = catalog.views
      .filter(({ materialized }) => materialized)
      .map((schema) => ({
        schema,
        program: this.catalog.views.includes(schema) ? null : compile(schema, catalog, this.maxJoined),
      }));
    const views = new Map<string, Dataflow>();
    for (const { schema, program } of compiled) {
      views.set(
        schema.name,
        program ? new Dataflow(program, this.linker(), this.pager, mapOf) : this.view(schema.name),
      );
    }
    return { catalog, tables, views };
  }

  /** Switches to prepared relations, and frees the state of those that are gone. */
  async install({ catalog, tables, views }: Relations): Promise<void> {
    for (const [name, view] of this.views) if (views.get(name) !== view) view.drop();
    for (const [name, table] of this.tables) {
      if (tables.get(name) === table) continue;
      for (const slice of [...table.sliceRows.keys()]) await table.drop(slice);
      for (const map of table.maps) map.dropAll();
    }
    Object.assign(this, { catalog, tables, views });
  }

  async applyRows(batch: Batch, now: number, isHistory: boolean): Promise<Counts> {
    const table = this.table(batch.table);
    const { schema } = table;
    const { window } = schema;
    const waitsBefore = isHistory ? Number.NEGATIVE_INFINITY : now - DAY_MS;
    const arrival = {
      clock: table.clock,
      streak: table.streak,
      oldest: table.slices[0] ?? Number.POSITIVE_INFINITY,
      waitsBefore,
    };
    const arrive = async ({ clock, streak, ...counts }: Admitted): Promise<Counts> => {
      table.streak = streak;
      await this.moveClock(table, clock);
      return counts;
    };
    // Expiring first spares the rows that would not last the batch. But a row that can move may be saved by it.
    const admission = window && table.locator && new Admission(schema, window, batch, arrival);
    let counts = { accepted: batch.count, expired: 0, waiting: 0 };
    if (window && !admission) counts = await arrive(admit(schema, window, batch, arrival));
    for await (const _ of table.apply(batch, ROWS_PER_PASS, admission)) {
      if (table.changes.count * 2 > ROWS_PER_PASS) await this.propagate(false);
    }
    if (admission) counts = await arrive(admission.result());
    for (const name of ['accepted', 'expired', 'waiting'] as const) table.counts[name] += counts[name];
    return counts;
  }

  async moveClock(table: Table, clock: number | null): Promise<void> {
    if (clock === null || (table.clock !== null && clock <= table.clock)) return;
    const seen = new Set(table.slices);
    table.clock = clock;
    const from = table.window?.from ?? Number.NEGATIVE_INFINITY;
    for (const slice of new Set([...table.sliceRows.keys(), ...table.map.partitions.keys()])) {
      if (slice >= from) continue;
      await this.propagate(false);
      if (seen.has(slice)) for (const view of this.views.values()) await view.expire(table.schema.name, slice);
      await table.drop(slice);
    }
    for (const slice of table.slices) if (!seen.has(slice)) await table.reveal(slice);
  }

  /** Runs every view over the tables' pending changes. */
  async propagate(settles: boolean): Promise<void> {
    for (const view of this.views.values()) await view.propagate((name) => this.tables.get(name)?.changes, settles);
    for (const table of this.tables.values()) {
      if (table.changes.count > 0) for (const observer of this.observers) observer.changed(table, table.changes);
      table.changes.clear();
    }
    await this.trim();
  }

  trim(): Promise<void> {
    return this.pager.trim(this.dictionary.memoryBytes);
  }
}
