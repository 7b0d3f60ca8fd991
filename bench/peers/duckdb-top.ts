/** One object's top 20 on DuckDB, in memory, from the window's records as sorted integer columns. */
import type { TopRow } from '../../dist/index.js';
import { placeCount } from '../../dist/workload/workload.js';
import { arrivals, MAX_MISMATCHES, ranked, type Scenario, WINDOW_SLICES } from '../scenario.js';
import { ARRIVED, append, withDuckDb } from './duckdb-load.js';

/** Medium is sorted whole. Larger workloads are sorted in runs of this size, so that they stay in memory. */
const SORTED_ROWS = 80_000_000;

/** `slices` is how many the feed has begun. */
export const withDuckDbTop = <Result>(
  scenario: Scenario,
  slices: number,
  use: (top: (object: number) => Promise<TopRow[]>) => Promise<Result>,
): Promise<Result> =>
  withDuckDb(async (db) => {
    const places = placeCount(scenario.objects);
    await db.run('CREATE TABLE records (object INT, slice SMALLINT, place INT, second_and_place INT)');
    const sortIn = (): Promise<unknown> =>
      db.run(`
        INSERT INTO records SELECT object, slice, place, second::INT * ${places} + place
        FROM ${ARRIVED} WHERE slice >= ${slices - WINDOW_SLICES} ORDER BY object, slice;
        CREATE OR REPLACE TABLE arrived AS FROM arrived LIMIT 0`);
    let unsorted = 0;
    for (const triples of arrivals(scenario)) {
      await append(db, triples);
      unsorted += triples.length / 3;
      if (unsorted < SORTED_ROWS) continue;
      await sortIn();
      unsorted = 0;
    }
    await sortIn();
    return use(async (object) =>
      ranked((await db.runAndReadAll(topSql(object, places))).getRowObjects() as Parameters<typeof ranked>[0]),
    );
  });

const topSql = (object: number, places: number): string => `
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
