/** DuckDB, in memory and on every core, running the example's own SQL after each batch. Loading is off the clock. */
import { DuckDBInstance } from '@duckdb/node-api';
import { NULL, type TableColumn, type TableSchema } from '../../dist/rows/types.js';
import { typeName } from '../../dist/rows/values.js';
import type { Cell } from './answers.js';
import { type Example, sqlOf } from './example.js';
import type { Peer } from './peer.js';

function valueOfWord({ name, type }: TableColumn): string {
  if (type.kind === 'text') return `(SELECT text FROM texts WHERE word = ${name})`;
  if (type.kind === 'date' || type.kind === 'timestamp') return `epoch_ms(${name}::BIGINT)::${typeName(type)}`;
  return `(${name} / 1e${type.kind === 'decimal' ? type.scale : 0})::${typeName(type)}`;
}

/** Turns the words that wait in a table's staging table into its rows. */
function selectStaged({ name, columns, window }: TableSchema): string {
  const values = columns.map((column) => `${valueOfWord(column)} AS ${column.name}`);
  if (window) {
    const time = columns[window.timeColumn].name;
    values.push(`epoch_ms(${time}::BIGINT // ${window.sliceMs} * ${window.sliceMs}) AS slice`);
  }
  return `SELECT serial, ${values.join(', ')} FROM ${name}_added`;
}

export async function openDuckDb(example: Example, tables: readonly TableSchema[]): Promise<Peer> {
  const instance = await DuckDBInstance.create();
  const db = await instance.connect();
  const append = async (table: string, rows: (string | number)[][]): Promise<void> => {
    const appender = await db.createAppender(table);
    for (const row of rows) {
      for (const cell of row) {
        if (cell === NULL) appender.appendNull();
        else if (typeof cell === 'string') appender.appendVarchar(cell);
        else appender.appendDouble(cell);
      }
      appender.endRow();
    }
    appender.closeSync();
  };
  await db.run('CREATE TABLE texts (word DOUBLE, text TEXT); CREATE TABLE removed (serial DOUBLE)');
  await append('texts', [...example.texts.entries()]);
  for (const table of tables) {
    const words = table.columns.map(({ name }) => `${name} DOUBLE`).join(', ');
    await db.run(`CREATE TABLE ${table.name}_added (serial DOUBLE, ${words})`);
    await db.run(`CREATE TABLE ${table.name} AS ${selectStaged(table)}`);
  }
  for (const [view] of sqlOf(example).matchAll(/VIEW \w+ AS[^;]+/g)) await db.run(`CREATE ${view}`);

  return {
    async load(step) {
      for (const table of tables) {
        const own = step.filter((change) => change.table === table.name);
        const added = own.flatMap(({ added }) => (added ? [[added.serial, ...added.words]] : []));
        const removed = own.flatMap(({ removed }) => (removed ? [[removed.serial]] : []));
        await append(`${table.name}_added`, added);
        await append('removed', removed);
        await db.run(`
          INSERT INTO ${table.name} ${selectStaged(table)};
          DELETE FROM ${table.name} WHERE serial IN (FROM removed);
          TRUNCATE ${table.name}_added; TRUNCATE removed`);
      }
    },
    async refresh() {
      await db.run(`CREATE OR REPLACE TABLE answer AS FROM ${example.view}`);
    },
    async finish() {
      const rows = (await db.runAndReadAll('FROM answer')).getRowsJS();
      db.closeSync();
      instance.closeSync();
      return rows.map((row) =>
        row.map((cell): Cell => (cell === null || typeof cell === 'string' ? cell : Number(cell))),
      );
    },
  };
}
