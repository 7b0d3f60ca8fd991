/** Lays out the stage for a top-N with a deferred bound. */
import type { Column } from '../rows/types.js';
import type { RelationOf, Slicing, Term } from './calculus.js';
import { substitute, type Variable } from './expression.js';
import {
  type BitRows,
  countingMap,
  RANK,
  type Ranking,
  rankedMap,
  type Stage,
  type StageOf,
  type Stream,
  valueNames,
  widthOf,
} from './program.js';
import type { DeferredBound } from './rules/deferred-bound.js';

export const BITS_PER_WORD = 32;

interface Builder {
  add<T extends Stage>(stage: T): T;
  sum(name: string, terms: Term[], order: number[], names: string[], slicing: Slicing | null): StageOf<'sum'>;
}

export function rankingStream(builder: Builder, top: RelationOf<'top'>, match: DeferredBound): Stream {
  const { name } = top;
  const { scores, shared, partition, member, extras, count, limit } = match;
  const keys = [...partition, ...member];
  const columnOf = (variable: Variable): Column =>
    top.columns[match.columns.indexOf(variable)] ?? scores.columns[match.scoreVariables.indexOf(variable)];
  const namesOf = (variables: Variable[]): string[] => variables.map((variable) => columnOf(variable).name);
  const feed = (suffix: string, terms: Term[], names: string[], slicing: Slicing | null = null): StageOf<'sum'> =>
    builder.sum(`${name}_${suffix}`, terms, [...names.keys()], names, slicing);

  const keyedBy = (term: Term, variables: Variable[]): Term['columns'] =>
    keys.map((key) => term.columns[variables.indexOf(key)]);
  const sums = valueNames(scores.terms[0].values);
  const pairTerms = [
    ...scores.terms.map((term) => ({
      ...term,
      columns: keyedBy(term, match.scoreVariables),
      values: [...term.values, null],
    })),
    ...(shared.subtracted ? [shared.subtracted] : []).map((term) => ({
      ...term,
      columns: keyedBy(term, match.countKeys),
      values: [...sums.map(() => null), ...term.values],
    })),
  ];
  const input = feed('pairs', pairTerms, namesOf(keys));
  const state = [{ ...RANK, name: 'floor' }];
  const pairs = countingMap(input.name, input, { groupWidth: partition.length, values: [...sums, 'equal'], state });
  const pairOffsetOf = (variable: Variable): number => {
    const measure = scores.measures[match.scoreVariables.indexOf(variable) - scores.keyCount];
    return measure && 'value' in measure ? keys.length + measure.value : keys.indexOf(variable);
  };

  const [partitionBits, memberBits] = [partition, member].map((variables, side): BitRows => {
    const { table } = shared;
    const { sliceMs = 0, slices = 0 } = table.window ?? {};
    const suffix = `${side === 0 ? 'partition' : 'member'}_bits`;
    const stage = feed(suffix, [shared.sides[side].term], ['slice', ...namesOf(variables)], { table, column: 0 });
    const values = Array.from({ length: Math.ceil(slices / BITS_PER_WORD) }, () => 'bits');
    const map = countingMap(stage.name, { columns: stage.columns.slice(1), sliceOf: null }, { values });
    return { input: stage, map, sliceMs, slices };
  });

  const settingsOf = (term: Term): Ranking['settings'] => {
    const stage = feed('settings', [term], [...namesOf(partition), 'bound', ...namesOf(extras)]);
    return { input: stage, map: countingMap(stage.name, stage, { groupWidth: partition.length }) };
  };
  const shown = [...new Set(match.columns)].filter((variable) => !partition.includes(variable));
  const outputs = shown.map((variable): Ranking['outputs'][number] => {
    if (variable === count) return { from: 'count' };
    if (extras.includes(variable)) return { from: 'settings', offset: partition.length + 1 + extras.indexOf(variable) };
    return { from: 'pair', offset: pairOffsetOf(variable) };
  });

  const shape = { columns: [...partition.map(columnOf), RANK, ...shown.map(columnOf)], sliceOf: null };
  const settings = typeof match.settings === 'number' ? { bound: match.settings } : settingsOf(match.settings);
  const stage = builder.add({
    kind: 'ranking',
    name,
    ...shape,
    ...{ input, pairs, partitionBits, memberBits, settings, outputs, limit },
    filters: match.filters.map((filter) =>
      substitute(filter, (column) => ({
        ...column,
        index: column.index === count ? widthOf(pairs) : pairOffsetOf(column.index),
      })),
    ),
    reserve: { ...pairs, name: `${name}_reserve`, groupWidth: pairs.keyWidth },
    losses: countingMap(`${name}_losses`, { columns: [], sliceOf: null }),
    order: match.order.map((key) => ({ ...key, column: pairOffsetOf(key.column) })),
    map: rankedMap(name, shape, partition.length, limit),
  });
  const offsetOf = (variable: Variable): number =>
    partition.includes(variable) ? partition.indexOf(variable) : partition.length + 1 + shown.indexOf(variable);
  return { stage, offsets: [...match.columns.map(offsetOf), partition.length] };
}
