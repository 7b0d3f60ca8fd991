/**
 * The compiler's output: stages in dependency order, and the maps that they keep.
 * A stage emits changes as rows of words: its columns, then a weight, then any further sums.
 */
import type { Column, TableSchema } from '../rows/types.js';
import type { Expression, SortKey } from '../sql/plan.js';
import type { Measure } from './calculus.js';
import { BIGINT, type Variable } from './expression.js';

/** A row of a map is its `columns`, its `values` and its `state`, in that order. */
export interface MapSpec {
  name: string;
  columns: Column[];
  /** The leading columns that a lookup gives. Rows that share them are stored and loaded together. */
  groupWidth: number;
  /** The leading columns that identify a row. */
  keyWidth: number;
  /** Names of exact sums, the count first. A row goes when they are all zero. */
  values: string[];
  /** Words that the owning stage keeps for itself. */
  state: Column[];
  /** If set, the first column is a slice of this table, and the map is stored and dropped slice by slice. */
  sliceOf: string | null;
  /** Its only value is a count, of 0 or 1. So a row that is added is not there yet. */
  isSet?: boolean;
}

export const widthOf = (map: MapSpec): number => map.columns.length + map.values.length + map.state.length;

/** What each word of a row holds. */
export const columnsOfWords = ({ columns, values, state }: MapSpec): Column[] => [
  ...columns,
  ...values.map((name) => ({ name, type: BIGINT, nullable: false })),
  ...state,
];

/** Whether each group has one row at most. */
export const isFlat = (map: MapSpec): boolean => map.groupWidth === map.keyWidth;

/** One loop of a statement, over a group of a map. */
export interface Step {
  map: MapSpec;
  /** The variable that gives each group column. A null slice means every slice. */
  lookup: (Variable | null)[];
  binds: { variable: Variable; offset: number }[];
  conditions: Expression[];
  /** If set, the loop is one step: the sums of the rows whose last key column is on one side of a value. */
  range: Range | null;
}

export interface Range {
  /** The rows with `column < limit`, or with `limit < column` if `above`. */
  limit: Expression;
  above: boolean;
  inclusive: boolean;
}

/** The change's weight times the factors, times the word at one offset of each step's row (null for 1). */
export interface Summand {
  factors: Expression[];
  offsets: (number | null)[];
}

/** `target[columns] += values`, for each changed row and each match of the steps. */
export interface Statement {
  /** Null for the stage's output. */
  target: MapSpec | null;
  sign: 1 | -1;
  conditions: Expression[];
  steps: Step[];
  columns: Expression[];
  values: (Summand | null)[];
  /** Whether an expiring slice of the input runs through it as deletes. */
  onExpiry: boolean;
  /** If set, this runs first, into a map that lasts one batch. The statement then runs once for each of that map's groups. */
  gather?: Statement;
}

export interface Trigger {
  input: Stage;
  binds: { variable: Variable; offset: number }[];
  computed: { variable: Variable; value: Expression }[];
  /** Whether to net the change on the bound columns first, so that a change to any other costs nothing. */
  nets: boolean;
  statements: Statement[];
  names: Record<Variable, string>;
}

export interface StageShape {
  name: string;
  columns: Column[];
  /** As in a map. A stage that is sliced does not emit what expires; a consumer that needs it asks. */
  sliceOf: string | null;
}

export type Stage = StageShape &
  (
    | { kind: 'source'; table: TableSchema; map: MapSpec }
    | { kind: 'unit' }
    /** Triggers run in order, so each sees the earlier inputs as they are now and the later ones as they were. */
    | { kind: 'sum'; valueCount: number; triggers: Trigger[]; maps: MapSpec[] }
    | { kind: 'store' | 'distinct'; input: Stage; map: MapSpec }
    /** `multisets` has, for each argument, the map of its values if a measure needs one. */
    | { kind: 'aggregate'; input: Stage; map: MapSpec; measures: Measure[]; multisets: (MapSpec | null)[] }
    /** `map` holds the output: the partition, the rank, the rest. `rows` may be the input's own map. */
    | { kind: 'top'; input: Stage; map: MapSpec; rows: MapSpec; order: SortKey[]; limit: number | null }
    | Ranking
  );

/** A 0/1 map over (slice, key), held as one ring of bits for each key. */
export interface BitRows {
  input: Stage;
  map: MapSpec;
  sliceMs: number;
  slices: number;
}

/** A top-N among the pairs whose count of shared slices, less a stored sum, is within a bound. */
export interface Ranking {
  kind: 'ranking';
  /** Changes to `pairs`: the partition, the member, their sums, and last the sum to subtract. */
  input: Stage;
  pairs: MapSpec;
  /** The rows of `pairs` that have been put aside to save memory. */
  reserve: MapSpec;
  partitionBits: BitRows;
  memberBits: BitRows;
  /** One row for each partition: its key, its bound, and columns for the output. */
  settings: { input: Stage; map: MapSpec } | { bound: number };
  /** Further tests, over a row of `pairs` followed by its count. */
  filters: Expression[];
  /** Counts the slices that a pair may have lost. */
  losses: MapSpec;
  order: SortKey[];
  limit: number;
  /** Where each output column after the partition and the rank comes from. */
  outputs: ({ from: 'pair' | 'settings'; offset: number } | { from: 'count' })[];
  map: MapSpec;
}

export type StageOf<Kind extends Stage['kind']> = Stage & { kind: Kind };

/** A stage, and the offset in its rows of each column of the relation that it computes. */
export interface Stream {
  stage: Stage;
  offsets: number[];
}

/** A view's rows are those of its parts. A part projects a stage's own map, so they are not stored twice. */
export interface Program {
  view: string;
  columns: Column[];
  key: number[] | null;
  stages: Stage[];
  /** Whether an expiring slice may go through the stages a part at a time. */
  expiresInSteps: boolean;
  parts: { stored: Stage & { map: MapSpec }; projection: StageOf<'sum'> }[];
}

/** The maps that a stage owns. */
export function mapsOf(stage: Stage): MapSpec[] {
  switch (stage.kind) {
    case 'source':
    case 'unit':
      return [];
    case 'sum':
      return [
        ...stage.maps,
        ...stage.triggers.flatMap(({ statements }) => statements.flatMap(({ gather }) => gather?.target ?? [])),
      ];
    case 'aggregate':
      return [stage.map, ...stage.multisets.filter((map) => map !== null)];
    case 'top':
      return stage.input.kind === 'sum' ? [stage.map, stage.rows] : [stage.map];
    case 'ranking': {
      const settings = 'map' in stage.settings ? [stage.settings.map] : [];
      const { map, pairs, reserve, partitionBits, memberBits, losses } = stage;
      return [map, pairs, reserve, partitionBits.map, memberBits.map, losses, ...settings];
    }
    default:
      return [stage.map];
  }
}

/** A map of counted rows, keyed by all its columns unless `overrides` says otherwise. */
export function countingMap(name: string, shape: Omit<StageShape, 'name'>, overrides: Partial<MapSpec> = {}): MapSpec {
  const { columns, sliceOf } = shape;
  const width = columns.length;
  return { name, columns, sliceOf, groupWidth: width, keyWidth: width, values: ['count'], state: [], ...overrides };
}

export const RANK: Column = { name: 'rank', type: BIGINT, nullable: false };

/** The output of a top-N. With one row to a partition, the rank need not be part of the key. */
export function rankedMap(
  name: string,
  shape: Omit<StageShape, 'name'>,
  groupWidth: number,
  limit: number | null,
): MapSpec {
  return countingMap(name, shape, { groupWidth, keyWidth: limit === 1 ? groupWidth : groupWidth + 1 });
}

export const valueNames = (values: unknown[]): string[] =>
  values.map((_, index) => (index === 0 ? 'count' : `sum${index}`));
