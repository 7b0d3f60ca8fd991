/** Chooses a stage, its maps and their layout for each relation that a view needs. */
import type { Column } from '../rows/types.js';
import type { Measure, Relation, RelationOf, Slicing, Term } from './calculus.js';
import { BIGINT, variableOf } from './expression.js';
import {
  countingMap,
  type MapSpec,
  RANK,
  rankedMap,
  type Stage,
  type StageOf,
  type Stream,
  valueNames,
} from './program.js';
import { rankingStream } from './ranking-stage.js';
import { complement } from './rules/complement.js';
import { asDeferredBound } from './rules/deferred-bound.js';
import { sliceFirst } from './rules/slices.js';
import { layoutOf } from './table-layout.js';
import { triggersOf } from './triggers.js';

export class StageBuilder {
  /** In dependency order. */
  readonly stages: Stage[] = [];
  private readonly streams = new Map<Relation, Stream>();

  constructor(private readonly maxJoined: number) {}

  add<T extends Stage>(stage: T): T {
    this.stages.push(stage);
    return stage;
  }

  streamOf(relation: Relation): Stream {
    const stream = this.streams.get(relation) ?? this.build(relation);
    this.streams.set(relation, stream);
    return stream;
  }

  /** Makes `stage`, which holds the columns in `order`, the one that computes `relation`. */
  adopt(relation: Relation, stage: Stage, order: number[]): Relation {
    this.streams.set(relation, { stage, offsets: inverse(order) });
    return relation;
  }

  /** A linear stage that emits the terms' columns in `order`, under `names`. */
  sum(name: string, terms: Term[], order: number[], names: string[], slicing: Slicing | null): StageOf<'sum'> {
    const compiled = terms
      .map((term) => ({ ...term, columns: order.map((column) => term.columns[column]) }))
      .flatMap((term) => Object.values(complement(term) ?? { term }))
      .map((term) => triggersOf(term, (atom) => this.streamOf(atom.relation), this.maxJoined));
    const columns = order.map((column) => ({
      name: names[column] ?? 'argument',
      type: terms[0].columns[column].type,
      nullable: terms.some((term) => term.columns[column].nullable),
    }));
    return this.add({
      kind: 'sum',
      name,
      columns,
      sliceOf: slicing?.table.name ?? null,
      valueCount: terms[0].values.length,
      triggers: compiled.flatMap(({ triggers }) => triggers),
      maps: compiled.flatMap(({ maps }) => maps),
    });
  }

  private build(relation: Relation): Stream {
    const { name, slicing } = relation;
    switch (relation.kind) {
      case 'unit':
        return { stage: this.add({ kind: 'unit', name, columns: [], sliceOf: null }), offsets: [] };
      case 'table': {
        const { map, offsets } = layoutOf(relation.table);
        const { columns, sliceOf } = map;
        return { stage: this.add({ kind: 'source', name, columns, sliceOf, table: relation.table, map }), offsets };
      }
      case 'sum': {
        const order = sliceFirst(slicing, [...relation.columns.keys()]);
        return {
          stage: this.sum(name, relation.terms, order, namesIn(relation.columns), slicing),
          offsets: inverse(order),
        };
      }
      case 'aggregate':
        return this.aggregate(relation);
      case 'top': {
        const deferred = asDeferredBound(relation);
        return deferred ? rankingStream(this, relation, deferred) : this.top(relation);
      }
    }
  }

  private aggregate(relation: RelationOf<'aggregate'>): Stream {
    const { name, terms, keyCount, measures, slicing } = relation;
    const keyNames = namesIn(relation.columns.slice(0, keyCount));
    const leading = sliceFirst(slicing, measures.length === 0 ? entityColumnOf(terms[0]) : []);
    const inOrder = (count: number): number[] => [...new Set([...leading, ...Array(count).keys()])];
    const input = this.sum(`${name}_input`, terms, inOrder(terms[0].columns.length), keyNames, slicing);
    const order = inOrder(relation.columns.length);
    const shape = { name, columns: order.map((column) => relation.columns[column]), sliceOf: input.sliceOf };
    const keys = { columns: shape.columns.slice(0, keyCount), sliceOf: input.sliceOf };
    const offsets = inverse(order);
    if (measures.length === 0) {
      const map = countingMap(name, keys, { groupWidth: slicing ? Math.min(2, keyCount) : keyCount });
      return { stage: this.add({ kind: 'distinct', ...shape, input, map }), offsets };
    }

    const values = valueNames(terms[0].values);
    const state = measures.flatMap((measure, index) => stateOf(measure, relation.columns[keyCount + index]));
    const multisets = input.columns.slice(keyCount).map((column, argument) => {
      const isNeeded = measures.some((by) => by.fn !== 'floatSum' && 'argument' in by && by.argument === argument);
      const columns = [...keys.columns, column];
      return isNeeded ? countingMap(`${name}_values`, { ...keys, columns }, { groupWidth: keyCount }) : null;
    });
    const map = countingMap(name, keys, { values, state });
    return { stage: this.add({ kind: 'aggregate', ...shape, input, map, measures, multisets }), offsets };
  }

  private top(relation: RelationOf<'top'>): Stream {
    const { name, partition, limit } = relation;
    const { stage: input, offsets, rows } = this.tableGroupedAs(relation) ?? this.rowsGroupedAs(relation);
    const width = partition.length;
    const visible = relation.order.map((key) => ({ ...key, column: offsets[key.column] }));
    const hidden = [...input.columns.keys()].filter((column) => column >= width && !offsets.includes(column));
    const order = [...visible, ...hidden.map((column) => ({ column, descending: false, nullsFirst: false }))];
    const shape = { columns: input.columns.toSpliced(width, 0, RANK), sliceOf: input.sliceOf };
    const stage = this.add({
      kind: 'top',
      name,
      ...shape,
      input,
      rows,
      order,
      limit,
      map: rankedMap(name, shape, width, limit),
    });
    return { stage, offsets: [...offsets.map((offset) => (offset < width ? offset : offset + 1)), width] };
  }

  private rowsGroupedAs({ name, terms, columns, partition, slicing }: RelationOf<'top'>): Stream & { rows: MapSpec } {
    const order = [...new Set([...sliceFirst(slicing, partition), ...terms[0].columns.keys()])];
    const stage = this.sum(`${name}_input`, terms, order, namesIn(columns), slicing);
    return {
      stage,
      offsets: inverse(order),
      rows: countingMap(`${name}_rows`, stage, { groupWidth: partition.length }),
    };
  }

  /** A table that is stored by the partition's columns already holds the rows that a top-N must keep. */
  private tableGroupedAs({ terms, partition }: RelationOf<'top'>): (Stream & { rows: MapSpec }) | null {
    const [{ atoms, conditions, columns }] = terms;
    if (terms.length > 1 || atoms.length > 1 || conditions.length > 0 || atoms[0].relation.kind !== 'table')
      return null;
    const { stage, offsets: stored } = this.streamOf(atoms[0].relation);
    const offsets = columns.map((column) => stored[atoms[0].variables.indexOf(variableOf(column) ?? -1)] ?? -1);
    if (stage.kind !== 'source' || offsets.includes(-1) || new Set(offsets).size < offsets.length) return null;
    const { groupWidth } = stage.map;
    const isGrouped = partition.length === groupWidth && partition.every((column) => offsets[column] < groupWidth);
    return isGrouped ? { stage, offsets, rows: stage.map } : null;
  }
}

/** The column, if any, by which the term's windowed table groups its rows. Grouping alike keeps related rows together. */
function entityColumnOf({ atoms: [{ relation, variables }], columns }: Term): number[] {
  if (relation.kind !== 'table' || !relation.slicing) return [];
  const entity = variables[layoutOf(relation.table).offsets.indexOf(1)];
  return [...columns.keys()].filter((column) => variableOf(columns[column]) === entity).slice(0, 1);
}

function stateOf(measure: Measure, column: Column): Column[] {
  if (measure.fn !== 'floatSum') return 'argument' in measure ? [column] : [];
  const part = (suffix: string): Column => ({ ...column, name: `${column.name}_${suffix}` });
  return [part('high'), part('low'), { ...part('rest'), type: BIGINT }];
}

const namesIn = (columns: Column[]): string[] => columns.map(({ name }) => name);

const inverse = (order: number[]): number[] => order.map((_, column) => order.indexOf(column));
