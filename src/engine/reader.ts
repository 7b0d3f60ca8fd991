/** Reading tables and views: lookups between commits, and snapshots that outlast them. */
import { Refusal } from '../rows/refusal.js';
import type { Column, TableSchema, Value } from '../rows/types.js';
import { toValue, toWord } from '../rows/values.js';
import type { Part } from '../runtime/dataflow.js';
import type { Groups } from '../runtime/maps/groups.js';
import { scanGroups } from '../runtime/maps/merge.js';
import type { Run } from '../runtime/maps/run.js';
import { Rows } from '../runtime/rows.js';
import { sliceAt } from './admission.js';
import type { Chunk, Reader, Snapshot, Words } from './api.js';
import { entitiesOf } from './entities.js';
import type { State } from './state.js';
import type { Table } from './table.js';

interface Readable {
  columns: Column[];
  parts: Part[];
}

export function wordsOf({ dictionary: { pool } }: State): Words {
  const text = (id: number): string => pool.text(id);
  return {
    get textCount() {
      return pool.size;
    },
    text,
    findText: (wanted) => pool.find(wanted),
    compareText: (a, b) => pool.compare(a, b),
    value: (type, word) => toValue(type, word, text),
  };
}

export function readerOf(state: State): Reader {
  return {
    position: state.position,
    select: (relation, equals) => select(state, relation, equals),
    snapshot: async (relations) => snapshotOf(state, relations),
  };
}

/** Copies out the columns at `offsets`, and the weight, which is last. */
export function chunkOf({ words, width, count }: Rows, offsets: number[]): Chunk {
  const cells = new Float64Array(count * (offsets.length + 1));
  const columns = [...offsets, width - 1].map((offset, index) => {
    const column = cells.subarray(index * count, (index + 1) * count);
    for (let row = 0, at = offset; row < count; row++, at += width) column[row] = words[at];
    return column;
  });
  return { count, columns: columns.slice(0, -1), weights: columns[offsets.length] };
}

/** The rows, with their weights, that have the given word in each given column. A table's include those that wait. */
export async function* rowsWhere(
  state: State,
  relation: string,
  equals: Map<number, number>,
): AsyncGenerator<Float64Array> {
  const { columns, parts } = readable(state, relation);
  const out = new Rows(columns.length + 1);
  const tests = [...equals];
  for (const part of parts) {
    const { map } = part;
    const prefixes = prefixesOf(part, withSlice(state.tables.get(relation)?.schema, equals));
    if (prefixes.width >= map.spec.groupWidth) await map.load(prefixes, 'group');
    for (let index = 0; index < prefixes.count; index++) {
      for await (const stored of map.select(
        prefixes.words.slice(index * prefixes.width, (index + 1) * prefixes.width),
      )) {
        out.clear();
        part.read(stored, out);
        for (let at = 0; at < out.end; at += out.width) {
          if (tests.every(([column, word]) => out.words[at + column] === word))
            yield out.words.slice(at, at + out.width);
        }
      }
    }
  }
  await state.trim();
}

/** A table's slice follows from its time. */
function withSlice(table: TableSchema | undefined, equals: Map<number, number>): Map<number, number> {
  const time = table?.window && equals.get(table.window.timeColumn);
  return table?.window && typeof time === 'number'
    ? new Map(equals).set(table.columns.length, sliceAt(time, table.window))
    : equals;
}

/** As much of the map's key as is given, for each slice that may match. */
function prefixesOf({ map, offsets }: Part, equals: Map<number, number>): Rows {
  const given = new Map([...equals].map(([column, word]) => [offsets[column], word]));
  const slices = map.spec.sliceOf === null || given.has(0) ? [given.get(0) ?? 0] : [...map.partitions.keys()];
  let width = map.spec.sliceOf === null ? 0 : 1;
  while (width < map.spec.keyWidth && given.has(width)) width++;
  if (width < map.spec.keyWidth) width = Math.min(width, map.spec.groupWidth);
  const prefixes = new Rows(width);
  for (const slice of slices) {
    prefixes.copy(
      Float64Array.from({ length: width }, (_, offset) => given.get(offset) ?? slice),
      0,
    );
  }
  return prefixes;
}

async function select(state: State, relation: string, equals: Record<string, Value>): Promise<Record<string, Value>[]> {
  const { columns, parts } = readable(state, relation);
  const { dictionary } = state;
  const { value } = wordsOf(state);
  const wanted = Object.entries(equals).map(([name, given]): [number, number] => {
    const column = columns.findIndex((other) => other.name === name);
    if (column < 0) throw new Refusal('invalid', `${relation} has no column named ${name}.`);
    // Asking for a text must not store it, since it may have been erased. A computed one has no number until it is made.
    const isStored = parts.every(({ offsets }) => offsets[column] !== undefined);
    const numberOf = (text: string): number => (isStored ? dictionary.pool.find(text) : dictionary.internText(text));
    return [column, toWord(columns[column].type, given, numberOf)];
  });
  const rows: Record<string, Value>[] = [];
  for await (const words of rowsWhere(state, relation, new Map(wanted))) {
    const row = Object.fromEntries(columns.map(({ name, type }, column) => [name, value(type, words[column])]));
    for (let copies = words[columns.length]; copies > 0; copies--) rows.push(row);
  }
  return rows;
}

function snapshotOf(state: State, relations: string[]): Snapshot {
  const frozen = new Map(relations.map((name) => [name, freeze(state, name)]));
  const { tables } = state;
  const windows = new Map([...state.tables].map(([name, table]) => [name, table.window]));
  const frozenOf = (name: string): ReturnType<typeof freeze> => {
    const relation = frozen.get(name);
    if (!relation) throw new Error(`the snapshot was not taken of ${name}`);
    return relation;
  };
  return {
    position: state.position,
    catalog: state.catalog,
    words: wordsOf(state),
    window: (table) => windows.get(table) ?? null,
    slices: (table) => frozenOf(table).map(({ slice }) => slice),
    async *scan(relation, only) {
      for (const { slice, runs, toChunk } of frozenOf(relation)) {
        if (only && slice !== only.slice) continue;
        for await (const groups of scanGroups(state.pager, runs)) yield toChunk(groups);
      }
    },
    entities(table, slice, entity) {
      const runs = frozenOf(table).find((other) => other.slice === slice)?.runs ?? [];
      const { offsets } = tables.get(table) as Table;
      return entitiesOf(state.pager, runs, offsets, entity === undefined ? null : Float64Array.of(slice, entity));
    },
    release: state.holds.take(),
  };
}

function freeze(state: State, name: string): { slice: number; runs: Run[]; toChunk: (groups: Groups) => Chunk }[] {
  const { columns, parts } = readable(state, name);
  const table = state.tables.get(name);
  return parts.flatMap((part) => {
    for (const partition of part.map.partitions.values()) partition.sealIfLarge();
    const toChunk = (groups: Groups): Chunk => {
      const { rowCount: count, shape } = groups;
      if (table) {
        const stored = table.offsets.slice(0, columns.length).map((offset) => groups.column(offset));
        return { count, columns: stored, weights: groups.column(shape.width - 1) };
      }
      const rows = new Rows(columns.length + 1, count);
      part.read(groups.toRows(new Rows(shape.width, count)), rows);
      return chunkOf(rows, [...columns.keys()]);
    };
    return (table?.slices ?? [...part.map.partitions.keys()]).map((slice) => ({
      slice,
      runs: part.map.freeze(slice),
      toChunk,
    }));
  });
}

function readable(state: State, name: string): Readable {
  const table = state.tables.get(name);
  if (table) return { columns: table.schema.columns, parts: [table] };
  const { program, parts } = state.view(name);
  return { columns: program.columns, parts };
}
