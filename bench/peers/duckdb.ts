/** One object's top 20 on DuckDB, in memory, from the window's records as sorted integer columns. */
import { DuckDBInstance } from '@duckdb/node-api';
import type { TopRow } from '../../dist/index.js';
import { placeCount, sliceCount, slices } from '../../dist/workload/workload.js';
import { FIRST_SECOND, firstKeptSlice, MAX_MISMATCHES, ranked, type Scenario, SLICE_SECONDS } from '../scenario.js';

export async function loadDuckDb(
  scenario: Scenario,
): Promise<{ top(object: number): Promise<TopRow[]>; close(): void }> {
  const instance = await DuckDBInstance.create();
  const db = await instance.connect();
  const [places, seconds] = [placeCount(scenario.objects), sliceCount(scenario.days) * SLICE_SECONDS];
  // One number for each record keeps the load short.
  await db.run('CREATE TABLE packed (record DOUBLE)');
  const appender = await db.createAppender('packed');
  for (const triples of slices(scenario)) {
    for (let at = 0; at < triples.length; at += 3) {
      const second = triples[at + 1] - FIRST_SECOND;
      if (second < firstKeptSlice(scenario) * SLICE_SECONDS) continue;
      appender.appendDouble((triples[at] * seconds + second) * places + triples[at + 2]);
      appender.endRow();
    }
  }
  appender.closeSync();
  await db.run(`
    CREATE TABLE records AS
    SELECT (r // ${places * seconds})::INT AS object, (r // ${places} % ${seconds} // ${SLICE_SECONDS})::INT AS slice,
           (r % ${places})::INT AS place, (r % ${places * SLICE_SECONDS})::INT AS second_and_place
    FROM (SELECT DISTINCT record::BIGINT AS r FROM packed) ORDER BY r;
    DROP TABLE packed`);
  const sql = (object: number): string => `
    WITH own AS (SELECT * FROM records WHERE object = ${object}),
    collisions AS (
      SELECT object, count(DISTINCT slice)::INT AS collisions
      FROM records SEMI JOIN own USING (slice, place) WHERE object <> ${object} GROUP BY object),
    own_ends AS (SELECT slice, max(second_and_place) % ${places} AS place FROM own GROUP BY slice),
    ends AS (
      SELECT object, slice, max(second_and_place) % ${places} AS place
      FROM records SEMI JOIN collisions USING (object) GROUP BY object, slice),
    mismatches AS (
      SELECT object, (count(*) FILTER (ends.place <> own_ends.place))::INT AS mismatches
      FROM ends JOIN own_ends USING (slice) GROUP BY object)
    SELECT * FROM collisions JOIN mismatches USING (object)
    WHERE mismatches <= ${MAX_MISMATCHES} ORDER BY collisions DESC, object LIMIT 20`;
  return {
    top: async (object) =>
      ranked((await db.runAndReadAll(sql(object))).getRowObjects() as Parameters<typeof ranked>[0]),
    close() {
      db.closeSync();
      instance.closeSync();
    },
  };
}
