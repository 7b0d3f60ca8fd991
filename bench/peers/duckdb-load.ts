import { type DuckDBConnection, DuckDBDataChunk, DuckDBInstance, INTEGER } from '@duckdb/node-api';
import bindings from '@duckdb/node-bindings';
import { withFolder } from '../cotrail.js';
import { FIRST_SECOND, SLICE_SECONDS } from '../scenario.js';

const CHUNK_ROWS = 2048;

/** The rows of `arrived`, with the time as a slice and a second within it. */
export const ARRIVED = `(
  SELECT object, ((time - ${FIRST_SECOND}) // ${SLICE_SECONDS})::SMALLINT AS slice,
         (time % ${SLICE_SECONDS})::SMALLINT AS second, place FROM arrived)`;

/** A database in memory, on every core, with an empty table `arrived`. */
export const withDuckDb = <Result>(use: (db: DuckDBConnection) => Promise<Result>): Promise<Result> =>
  withFolder(async (folder) => {
    const instance = await DuckDBInstance.create(':memory:', { temp_directory: folder });
    const db = await instance.connect();
    await db.run('CREATE TABLE arrived (object INT, time INT, place INT)');
    return use(db).finally(() => {
      db.closeSync();
      instance.closeSync();
    });
  });

/** A vector at a time: the appender's call for each value would take minutes on Deep. */
export async function append(db: DuckDBConnection, triples: Uint32Array): Promise<void> {
  const appender = await db.createAppender('arrived');
  const chunk = DuckDBDataChunk.create([INTEGER, INTEGER, INTEGER]);
  const values = new Int32Array(CHUNK_ROWS);
  for (let from = 0; from < triples.length; from += CHUNK_ROWS * 3) {
    const rows = Math.min(CHUNK_ROWS, (triples.length - from) / 3);
    chunk.rowCount = rows;
    for (let column = 0; column < 3; column++) {
      for (let row = 0; row < rows; row++) values[row] = triples[from + row * 3 + column];
      bindings.copy_data_to_vector(bindings.data_chunk_get_vector(chunk.chunk, column), 0, values.buffer, 0, rows * 4);
    }
    appender.appendDataChunk(chunk);
  }
  appender.closeSync();
}
