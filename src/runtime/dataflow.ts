import { type MapSpec, mapsOf, type Program, type Stage } from '../compiler/program.js';
import type { Linker } from './linker.js';
import type { Pager } from './maps/pager.js';
import { StoredMap } from './maps/stored-map.js';
import { Netter } from './net.js';
import { Aggregate } from './operators/aggregate.js';
import { Distinct } from './operators/distinct.js';
import { type Operator, StoredOperator, type Wiring } from './operators/operator.js';
import { Ranking } from './operators/ranking.js';
import { Source, Unit } from './operators/source.js';
import { Store } from './operators/store.js';
import { Sum } from './operators/sum.js';
import { Top } from './operators/top.js';
import { Rows } from './rows.js';

const WORDS_PER_STEP = 1 << 17;

/** Rows of one map, and how they become rows of the view. */
export interface Part {
  map: StoredMap;
  /** For each of the view's columns, its offset in the map if it is stored there as it is. */
  offsets: (number | undefined)[];
  read(stored: Rows, out: Rows): void;
}

/** A running program: it pushes each pass of table changes through the stages, in order. */
export class Dataflow implements Wiring {
  /** The maps that the view owns. */
  readonly maps: StoredMap[];
  readonly parts: Part[];
  /** While this is set, the view's changes gather in `changes`. */
  isFollowed = false;
  readonly changes: Rows;
  private readonly mapsBySpec = new Map<MapSpec, StoredMap>();
  private readonly operators = new Map<Stage, Operator>();
  private readonly projections: Sum[];
  private readonly readByStages = new Set<Stage>();
  private readonly expiredRows = new Map<Stage, Promise<Rows>>();
  /** Space for each stage's rows in a step of expiry. */
  private readonly expiring = new Map<Stage, Rows>();
  private readonly netters = new Map<string, Netter>();
  private readonly changeNetter: Netter;
  private readonly nettedRows = new Map<string, Rows>();
  private rowsPerStep = 64;
  /** In words, in the last pass. */
  private largestOutput = 0;
  private readonly none = new Rows(1, 0);

  constructor(
    readonly program: Program,
    readonly linker: Linker,
    readonly pager: Pager,
    tableMap: (table: string) => StoredMap,
  ) {
    this.maps = program.stages.flatMap(mapsOf).map((spec) => new StoredMap(spec, pager, linker.scalars));
    for (const map of this.maps) this.mapsBySpec.set(map.spec, map);
    for (const stage of program.stages) {
      if (stage.kind === 'source') this.mapsBySpec.set(stage.map, tableMap(stage.table.name));
      if (stage.kind === 'sum') for (const { input } of stage.triggers) this.readByStages.add(input);
      this.operators.set(stage, this.create(stage));
    }
    this.changes = new Rows(program.columns.length + 1);
    this.changeNetter = new Netter(program.columns);
    this.projections = program.parts.map(({ projection }) => new Sum(projection, this));
    this.parts = program.parts.map((part, index) => this.partOf(part, this.projections[index]));
  }

  map(spec: MapSpec): StoredMap {
    return this.mapsBySpec.get(spec) as StoredMap;
  }

  operator(stage: Stage): Operator {
    return this.operators.get(stage) as Operator;
  }

  isRead(stage: Stage): boolean {
    return this.isFollowed || this.readByStages.has(stage);
  }

  netted(stage: Stage, offsets: number[]): Rows {
    const name = `${stage.name} ${offsets.toSorted()}`;
    const netter = this.netters.get(name) ?? new Netter(stage.columns, offsets);
    const rows = this.nettedRows.get(name) ?? netter.net(this.operator(stage).output);
    this.netters.set(name, netter);
    this.nettedRows.set(name, rows);
    return rows;
  }

  netChanges(): Rows {
    const { parts } = this.program;
    // A ranking emits once a commit, and only the rows that differ.
    const [{ stored }] = parts;
    const isWhole = stored.columns.every((_, offset) => this.parts[0].offsets.includes(offset));
    const isNet = parts.length === 1 && stored.kind === 'ranking' && isWhole;
    return isNet ? this.changes : this.changeNetter.net(this.changes);
  }

  expired(stage: Stage): Promise<Rows> {
    const operator = this.operator(stage);
    const rows =
      this.expiredRows.get(stage) ?? (operator instanceof Sum ? operator.expired() : Promise.resolve(this.none));
    this.expiredRows.set(stage, rows);
    return rows;
  }

  /** Call once, on a new view. */
  begin(): void {
    for (const operator of this.operators.values()) {
      if (operator instanceof Unit) operator.output.copy(Float64Array.of(1), 0);
    }
  }

  /** One pass. `changesOf` gives a table's changes, which its map has already taken. */
  async propagate(changesOf: (table: string) => Rows | undefined, settles: boolean): Promise<void> {
    for (const [stage, operator] of this.operators) {
      if (stage.kind === 'source') operator.output = changesOf(stage.table.name) ?? this.none;
      await operator.run(settles);
    }
    if (this.isFollowed) this.project(({ stored }) => this.operator(stored).output);
    this.largestOutput = 0;
    for (const [stage, { output }] of this.operators) {
      this.largestOutput = Math.max(this.largestOutput, output.end);
      if (stage.kind !== 'source') output.clear();
    }
    this.nettedRows.clear();
  }

  /**
   * Takes a slice's share out of every sum over slices, and drops it. No change may be pending.
   * The table's rows for it are in the table's map, or else in `stored`.
   */
  expire(table: string, slice: number, stored?: () => AsyncIterable<Rows>): Promise<void> {
    return this.pager.withPassWords(Number.POSITIVE_INFINITY, async () => {
      const step = new Map<Stage, Rows>();
      // Retracting nothing shows which stages' rows are asked for.
      for (const stage of await this.retract(table, step)) {
        const operator = this.operator(stage);
        if (!(operator instanceof StoredOperator)) continue;
        const chunks = stage.kind === 'source' && stored ? stored() : operator.map.scan(slice);
        const gone = this.expiring.get(stage) ?? new Rows(stage.columns.length + 1);
        this.expiring.set(stage, gone);
        gone.clear();
        step.set(stage, gone);
        for await (const { words, width, end } of chunks) {
          for (let at = 0; at < end; at += width) {
            operator.present(words, at, -1, gone);
            if (this.program.expiresInSteps && gone.count >= this.rowsPerStep) await this.expireStep(table, step);
          }
        }
      }
      await this.retract(table, step);
      for (const operator of this.operators.values()) await operator.dropped?.(table);
      for (const map of this.maps) if (map.spec.sliceOf === table) map.drop(slice);
      await this.propagate(() => undefined, false);
    });
  }

  async *purge(): AsyncGenerator<void> {
    for (const operator of this.operators.values()) if (operator.purge) yield* operator.purge();
  }

  drop(): void {
    for (const map of this.maps) map.dropAll();
    this.linker.release();
  }

  /** Empties `gone`, and sizes the next step by how far its rows multiplied. */
  private async expireStep(table: string, gone: Map<Stage, Rows>): Promise<void> {
    await this.retract(table, gone);
    for (const rows of gone.values()) rows.clear();
    await this.propagate(() => undefined, false);
    this.rowsPerStep = Math.ceil(
      this.rowsPerStep * Math.min(4, WORDS_PER_STEP / Math.max(this.largestOutput, this.rowsPerStep * 16)),
    );
    await this.pager.trim(this.linker.dictionary.memoryBytes);
  }

  /** Returns the stages whose expired rows were asked for. */
  private async retract(table: string, gone: Map<Stage, Rows>): Promise<Stage[]> {
    for (const [stage, rows] of gone) this.expiredRows.set(stage, Promise.resolve(rows));
    for (const operator of this.operators.values()) await operator.expire?.(table);
    if (this.isFollowed) {
      for (const { stored } of this.program.parts) if (stored.sliceOf === table) await this.expired(stored);
      this.project(({ stored }) => gone.get(stored) ?? this.none);
    }
    const asked = [...this.expiredRows.keys()];
    this.expiredRows.clear();
    return asked;
  }

  private project(rowsOf: (part: Program['parts'][number]) => Rows): void {
    this.linker.dictionary.transiently(() => {
      for (const [index, part] of this.program.parts.entries())
        this.projections[index].project(rowsOf(part), this.changes);
    });
  }

  private partOf({ stored, projection }: Program['parts'][number], sum: Sum): Part {
    const operator = this.operator(stored) as StoredOperator;
    const [{ binds, statements }] = projection.triggers;
    const offsets = statements[0].columns.map((column) =>
      column.kind === 'column' ? binds.find(({ variable }) => variable === column.index)?.offset : undefined,
    );
    const read = (rows: Rows, out: Rows): void => {
      const presented = new Rows(stored.columns.length + 1, rows.count);
      operator.presentAll(rows, 1, presented);
      this.linker.dictionary.transiently(() => sum.project(presented, out));
    };
    return { map: operator.map, offsets, read };
  }

  private create(stage: Stage): Operator {
    switch (stage.kind) {
      case 'source':
        return new Source(this.map(stage.map), stage.columns.length);
      case 'unit':
        return new Unit();
      case 'sum':
        return new Sum(stage, this);
      case 'store':
        return new Store(stage, this);
      case 'distinct':
        return new Distinct(stage, this);
      case 'aggregate':
        return new Aggregate(stage, this);
      case 'top':
        return new Top(stage, this);
      case 'ranking':
        return new Ranking(stage, this);
    }
  }
}
