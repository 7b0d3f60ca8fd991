/**
 * The plan while it is being built. It differs from a `Plan` in three ways: columns are variables,
 * a subquery may read variables of the queries around it, and an outer join is still one operator.
 */
import type { TableSchema } from '../rows/types.js';
import {
  BIGINT,
  type Extent,
  extentAbove,
  extentOf,
  idsOf,
  orNull,
  TIMESTAMP,
  type Variable,
  variable,
  variableFor,
  variablesOf,
} from './expression.js';
import { and, asTest, conjunctsOf } from './logic.js';
import type { AggregateCall, Expression } from './plan.js';

export interface Ordering {
  column: Variable;
  descending: boolean;
  nullsFirst: boolean;
}

export type Operation =
  | { kind: 'table'; table: TableSchema }
  | { kind: 'unit' }
  | { kind: 'filter'; input: Relation; predicate: Expression }
  | { kind: 'project'; input: Relation; values: Expression[] }
  | { kind: 'product'; left: Relation; right: Relation }
  /** `anti` is the rows of the left that match no row of the right. */
  | { kind: 'leftJoin' | 'anti'; left: Relation; right: Relation; on: Expression }
  | { kind: 'union'; inputs: Relation[] }
  | { kind: 'negate'; input: Relation }
  | { kind: 'aggregate'; input: Relation; keys: Expression[]; calls: AggregateCall[] }
  | { kind: 'top'; input: Relation; partition: Variable[]; order: Ordering[]; limit: number | null };

export type Relation = Operation &
  Extent & {
    columns: Variable[];
    /** The variables that it reads from the queries around it. */
    free: ReadonlyMap<number, Variable>;
  };

export function inputsOf(operation: Operation): Relation[] {
  if ('input' in operation) return [operation.input];
  if ('left' in operation) return [operation.left, operation.right];
  return 'inputs' in operation ? operation.inputs : [];
}

export function expressionsOf(operation: Operation): Expression[] {
  if (operation.kind === 'filter') return [operation.predicate];
  if (operation.kind === 'project') return operation.values;
  if ('on' in operation) return [operation.on];
  if (operation.kind !== 'aggregate') return [];
  const operands = operation.calls.flatMap((call) => [call.argument, call.filter]);
  return [...operation.keys, ...operands.filter((operand) => operand !== null)];
}

export function relation(operation: Operation, columns: Variable[]): Relation {
  const inputs = inputsOf(operation);
  const expressions = expressionsOf(operation);
  // An outer join is lowered to a union that repeats its inputs.
  const parts = 'on' in operation ? [...inputs, ...inputs, operation.left] : inputs;
  const extent = extentAbove([...parts, ...expressions.map(extentOf)], 1 + columns.length);
  const free = variablesOf(expressions);
  for (const input of inputs) for (const column of input.columns) free.delete(column.index);
  for (const input of inputs) for (const [id, column] of input.free) free.set(id, column);
  return { ...operation, columns, free, ...extent };
}

export const UNIT = relation({ kind: 'unit' }, []);

export const SLICE = 'slice';

export function scan(table: TableSchema): Relation {
  const slice = table.window ? [{ name: SLICE, type: TIMESTAMP, nullable: false }] : [];
  return relation({ kind: 'table', table }, [...table.columns, ...slice].map(variable));
}

export function filter(input: Relation, condition: Expression): Relation {
  const predicate = asTest(condition);
  if (conjunctsOf(predicate).length === 0) return input;
  if (input.kind === 'filter') return filter(input.input, and([input.predicate, predicate]));
  return relation({ kind: 'filter', input, predicate }, input.columns);
}

export const project = (
  input: Relation,
  values: Expression[],
  columns = values.map((value) => variableFor(value)),
): Relation => relation({ kind: 'project', input, values }, columns);

/** The input's columns, then more. */
export const extend = (input: Relation, values: Expression[], columns: Variable[]): Relation =>
  values.length === 0 ? input : project(input, [...input.columns, ...values], [...input.columns, ...columns]);

/** Filters rise above it, so that a join of any number of inputs is one filter over products. */
export function product(left: Relation, right: Relation): Relation {
  if (left.kind === 'unit') return right;
  if (right.kind === 'unit') return left;
  if (left.kind === 'filter') return filter(product(left.input, right), left.predicate);
  if (right.kind === 'filter') return filter(product(left, right.input), right.predicate);
  return relation({ kind: 'product', left, right }, [...left.columns, ...right.columns]);
}

export function outerJoin(kind: 'leftJoin' | 'anti', left: Relation, right: Relation, on: Expression): Relation {
  const columns = kind === 'anti' ? left.columns : [...left.columns, ...right.columns.map(orNull)];
  return relation({ kind, left, right, on: asTest(on) }, columns);
}

/** The inputs' columns must have the same types. */
export function union(inputs: Relation[], columns?: Variable[]): Relation {
  const merged = (column: Variable, i: number): Variable =>
    variable({ ...column, nullable: inputs.some((input) => input.columns[i].nullable) });
  const flat = inputs.flatMap((input) => (input.kind === 'union' ? input.inputs : input));
  return relation({ kind: 'union', inputs: flat }, columns ?? inputs[0].columns.map(merged));
}

export const negate = (input: Relation): Relation => relation({ kind: 'negate', input }, input.columns);

export const aggregate = (input: Relation, keys: Expression[], calls: AggregateCall[], columns: Variable[]): Relation =>
  relation({ kind: 'aggregate', input, keys, calls }, columns);

export const distinct = (
  input: Relation,
  keys: Expression[],
  columns = keys.map((key) => variableFor(key)),
): Relation => aggregate(input, keys, [], columns);

export const rowNumber = (): Variable => variable({ name: 'row_number', type: BIGINT, nullable: false });

export const top = (
  input: Relation,
  partition: Variable[],
  order: Ordering[],
  limit: number | null,
  rank = rowNumber(),
): Relation => relation({ kind: 'top', input, partition, order, limit }, [...input.columns, rank]);

/** Those of its free variables that are columns of `outer`. */
export function correlation(inner: Relation, outer: Relation): Variable[] {
  const provided = idsOf(outer.columns);
  return [...inner.free.values()].filter((column) => provided.has(column.index));
}

export const mapCalls = (calls: AggregateCall[], change: (value: Expression) => Expression): AggregateCall[] =>
  calls.map(({ fn, argument, filter }) => ({
    fn,
    argument: argument && change(argument),
    filter: filter && change(filter),
  }));
