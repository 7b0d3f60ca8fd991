/** Parquet, and `--query` over any file that DuckDB reads. */
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { type DuckDBConnection, DuckDBInstance, DuckDBTypeId, quotedIdentifier, quotedString } from '@duckdb/node-api';
import bindings, { type Vector } from '@duckdb/node-bindings';
import { Refusal } from '../../rows/refusal.js';
import type { BatchBuilder } from '../batch-builder.js';
import type { Draft } from '../draft.js';
import { IGNORED } from '../slots.js';
import type { CsvShape } from './csv-shape.js';
import type { InputFile, Source } from './source.js';
import { type CellReader, doubleCells, textCells, withTail } from './vectors.js';

export type Relation = { kind: 'parquet' } | ({ isGzip: boolean } & ({ kind: 'json' } | ({ kind: 'csv' } & CsvShape)));

interface Field {
  sql: string;
  cells(vector: Vector, count: number): CellReader;
}

export function duckdbSource(
  file: InputFile,
  relation: Relation,
  query: string | undefined,
  builder: BatchBuilder,
): Source {
  async function* read(db: DuckDBConnection): AsyncGenerator<number> {
    await db.run(`SET TimeZone = 'UTC'; SET enable_progress_bar = true; SET enable_progress_bar_print = false`);
    await db.run(`CREATE VIEW file AS FROM ${await tableFunction(db, file, relation)}`);
    const rows = `(${query?.replace(/;\s*$/, '') ?? 'FROM file'}\n)`;
    const shape = await db.run(`FROM ${rows} LIMIT 0`);
    const names = shape.columnNames();
    const layout = builder.slots.ofHeader(names);
    builder.slots.check(names, layout);
    const fields = layout.flatMap((slot, index) =>
      slot === IGNORED ? [] : [fieldOf(`#${index + 1}`, shape.columnTypeId(index), builder.draft, slot)],
    );
    const result = await db.stream(`SELECT ${fields.map(({ sql }) => sql)} FROM ${rows}`);
    let rowsBefore = 0;
    for await (const { chunk, rowCount } of result) {
      append(builder, fields, chunk, rowCount, rowsBefore);
      rowsBefore += rowCount;
      yield Math.max(0, db.progress.percentage / 100);
    }
  }
  return {
    async *read() {
      const instance = await DuckDBInstance.create(':memory:', {
        autoinstall_known_extensions: 'false',
        temp_directory: join(tmpdir(), `cotrail-query-${crypto.randomUUID()}`),
      });
      const db = await instance.connect();
      try {
        yield* read(db);
      } catch (error) {
        throw error instanceof Refusal ? error : refusalOf(error as Error, relation);
      } finally {
        db.closeSync();
        instance.closeSync();
      }
    },
    place: (row) => ({ row }),
  };
}

function append(
  builder: BatchBuilder,
  fields: Field[],
  chunk: bindings.DataChunk,
  count: number,
  rowsBefore: number,
): void {
  const { draft } = builder;
  const readers = fields.map(({ cells }, index) => cells(bindings.data_chunk_get_vector(chunk, index), count));
  for (let row = 0; row < count; row++) {
    draft.begin();
    for (const read of readers) read(row);
    builder.endRow(rowsBefore + row + 1);
  }
}

/** Every cell of a text file is text, so that no id loses its zeros or its digits to a guessed type. */
async function tableFunction(db: DuckDBConnection, file: InputFile, relation: Relation): Promise<string> {
  const path = quotedString(resolve(file.path).replace(/[*?[]/g, '[$&]'));
  if (relation.kind === 'parquet') return `read_parquet(${path})`;
  const input = `${path}, compression = '${relation.isGzip ? 'gzip' : 'none'}'`;
  if (relation.kind === 'json') {
    const names = (await db.run(`FROM read_json(${input}) LIMIT 0`)).columnNames();
    return `read_json(${input}, columns = {${names.map((name) => `${quotedIdentifier(name)}: 'VARCHAR'`)}})`;
  }
  const [delimiter, mark] = [relation.dialect.delimiter, relation.dialect.escape].map((byte) => `chr(${byte})`);
  const dialect = `delim = ${delimiter}, quote = '"', escape = ${mark}, comment = '', skip = ${relation.titleLines}`;
  const rows = `read_csv(${input}, ${dialect}, all_varchar = true, null_padding = true, parallel = false)`;
  return `(SELECT trim(COLUMNS(*), ' ') FROM ${rows} WHERE trim(concat(*COLUMNS(*)), ' ') <> '')`;
}

/** Floats and times come as doubles. Everything else comes as its text, which is exact. */
function fieldOf(column: string, type: DuckDBTypeId, draft: Draft, slot: number): Field {
  const numbers = (sql: string, put: (value: number) => void): Field => ({
    sql: `${sql}::DOUBLE`,
    cells: (vector, count) => doubleCells(vector, count, draft, slot, put),
  });
  const name = DuckDBTypeId[type];
  if (name === 'DOUBLE') return numbers(column, (value) => draft.double(slot, value));
  if (name === 'FLOAT') return numbers(column, (value) => draft.float(slot, value));
  if (name.startsWith('TIMESTAMP')) {
    const local = !name.includes('TZ');
    const micros = name.endsWith('NS') ? `epoch_ns(${column}) // 1000` : `epoch_us(${column})`;
    return numbers(`floor(${micros} / 1000)`, (time) => draft.time(slot, time, local));
  }
  const sql = withTail(column, name === 'BLOB');
  return { sql, cells: (vector, count) => textCells(vector, count, draft, slot) };
}

function refusalOf({ message }: Error, { kind }: Relation): Refusal {
  const [cause] = message.split(/\n\n|\nPossible/);
  const needsCast = kind !== 'parquet' && /^Binder Error.*VARCHAR/s.test(cause);
  const cure = needsCast ? '\nEvery column of a text file is text: cast it, as in lat::DOUBLE.' : '';
  return new Refusal('invalid', cause + cure);
}
