/** Reads of materialized views, on the engine's thread. */
import type { Chunk, EngineApi, Words } from '../engine/api.js';
import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import type { Column, Value } from '../rows/types.js';
import type { Catalog, ViewSchema } from '../sql/plan.js';
import type { Row, ViewQuery } from './api.js';
import { columnNamed, type Filter, filtersOf, sorterOf, summingOf } from './view-query.js';

/** What an ordered read, or a subscriber's snapshot, may hold in memory. */
export const MAX_HELD_ROWS = 1_000_000;
const PAGE_ROWS = 4096;

export interface Page {
  version: number;
  rows: Row[];
}

export function materializedView(catalog: Catalog, name: string): ViewSchema {
  const view = catalog.views.find((candidate) => candidate.name === name);
  if (view?.materialized) return view;
  const cause = view ? 'is a plain view, which has no rows of its own' : 'is not a materialized view';
  throw new Refusal('not-found', `${quoted(name)} ${cause}`);
}

/** The rows whose weight has this sign, each as often as its weight says. */
export function* rowsOf(
  chunk: Chunk,
  columns: Column[],
  words: Words,
  sign: 1 | -1,
  filters: Filter[] = [],
): Iterable<Row> {
  const cell = (column: number, row: number): Value => words.value(columns[column].type, chunk.columns[column][row]);
  const filtered = filters.map((filter) => columns.findIndex(({ name }) => name === filter.column));
  // Assigning to a copy of this is safe even for a column named __proto__.
  const blank: Row = Object.fromEntries(columns.map(({ name }) => [name, null]));
  for (let row = 0; row < chunk.count; row++) {
    const copies = chunk.weights[row] * sign;
    if (copies <= 0 || !filters.every((filter, at) => filter.passes(cell(filtered[at], row)))) continue;
    const values = { ...blank };
    for (let column = 0; column < columns.length; column++) values[columns[column].name] = cell(column, row);
    for (let copy = 0; copy < copies; copy++) yield values;
  }
}

/** At least one page, so that an empty answer has a version too. */
export async function* viewPages(engine: EngineApi, view: string, query: ViewQuery): AsyncGenerator<Page> {
  const { columns } = materializedView(engine.catalog, view).plan;
  const { order = [], limit = Infinity } = query;
  const sort = order.length > 0 ? sorterOf(columns, order) : null;
  let [version, room] = [0, limit];
  let held: Row[] = [];
  for await (const found of matches(engine, view, filtersOf(columns, query))) {
    version = found.version;
    for (const row of found.rows) {
      if (held.length >= room && !sort) break;
      held.push(row);
      if (!sort && held.length === PAGE_ROWS) {
        room -= held.length;
        yield { version, rows: held.splice(0) };
      } else if (sort && held.length > 2 * limit + PAGE_ROWS) held = sort(held).slice(0, limit);
      else if (held.length > MAX_HELD_ROWS) {
        throw new Refusal('too-large', `over ${MAX_HELD_ROWS} rows cannot be ordered: add a filter or a smaller limit`);
      }
    }
    if (held.length >= room && !sort) break;
  }
  if (sort) held = sort(held).slice(0, limit);
  for (let first = 0; first === 0 || first < held.length; first += PAGE_ROWS) {
    yield { version, rows: held.slice(first, first + PAGE_ROWS) };
  }
}

export async function viewSum(
  engine: EngineApi,
  view: string,
  column: string,
  query: ViewQuery,
): Promise<{ version: number; sum: Value }> {
  const { integer, shown } = summingOf(columnNamed(materializedView(engine.catalog, view).plan.columns, column));
  let [version, total] = [0, 0n];
  for await (const page of viewPages(engine, view, query.limit === undefined ? { filters: query.filters } : query)) {
    version = page.version;
    for (const { [column]: value } of page.rows) if (value !== null) total += integer(value);
  }
  return { version, sum: shown(total) };
}

/** By lookup if a filter is an equality, or else from a snapshot, while commits go on. It yields at least once. */
async function* matches(
  engine: EngineApi,
  view: string,
  filters: Filter[],
): AsyncIterable<{ version: number; rows: Iterable<Row> }> {
  const equals = filters.flatMap(({ column, equals }) => (equals === undefined ? [] : [[column, equals]]));
  if (equals.length > 0) {
    const passes = (row: Row): boolean => filters.every((filter) => filter.passes(row[filter.column]));
    yield await engine.read(async (reader) => ({
      version: reader.position,
      rows: (await reader.select(view, Object.fromEntries(equals))).filter(passes),
    }));
    return;
  }
  const snapshot = await engine.read((reader) => reader.snapshot([view]));
  try {
    const { position: version, words, catalog } = snapshot;
    const { columns } = materializedView(catalog, view).plan;
    yield { version, rows: [] };
    for await (const chunk of snapshot.scan(view)) yield { version, rows: rowsOf(chunk, columns, words, 1, filters) };
  } finally {
    snapshot.release();
  }
}
