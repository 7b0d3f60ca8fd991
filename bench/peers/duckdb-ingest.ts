/**
 * Every list, kept current on DuckDB once a slice, by delta queries written by hand. It works in memory on integers,
 * with the complement rewrite, and handing it the records is off the clock. It takes an expired slice out of the
 * counts, and is spared deleting its rows.
 */
import { placeCount } from '../../dist/workload/workload.js';
import { MAX_MISMATCHES, ranked, type Scenario, sliceOf, timed, WINDOW_SLICES, watchedObjects } from '../scenario.js';
import { ARRIVED, append, withDuckDb } from './duckdb-load.js';
import { isWatchedSql, type Peer, slicesUntil } from './peer.js';

/** The slices in which an object was seen are a ring of bits, 64 to a column. */
const WORDS = Math.ceil(WINDOW_SLICES / 64);
const wordsFor = (slices: number): number[] =>
  Array.from({ length: Math.min(WORDS, Math.ceil(slices / 64)) }, (_, word) => word);

const tablesSql = ({ objects }: Scenario): string => `
  CREATE TABLE visits (object INT, slice SMALLINT, place INT);
  CREATE TABLE ends (object INT, slice SMALLINT, last INT);
  CREATE TABLE flags (watched INT, candidate INT, slice SMALLINT);
  CREATE TABLE pairs (watched INT, candidate INT, collisions INT, same_ends INT);
  CREATE TABLE seen AS SELECT range::INT AS object, ${wordsFor(WINDOW_SLICES).map((word) => `0::UBIGINT AS w${word}`)}
  FROM range(${objects})`;

/** The arrived rows are of the slices from `oldest` on, so no older part of a table is read. */
function stepSql(scenario: Scenario, slices: number, oldest: number): string {
  const places = placeCount(scenario.objects);
  const words = wordsFor(slices);
  const meet = (a: string, b: string, weight: string): string => `
    SELECT a.object AS watched, b.object AS candidate, slice, ${weight} AS weight
    FROM ${a} a JOIN ${b} b USING (slice, place) WHERE ${isWatchedSql(scenario, 'a.object')} AND a.object <> b.object`;
  const [visits, flags, ends] = ['visits', 'flags', 'ends'].map((table) => `(FROM ${table} WHERE slice >= ${oldest})`);
  const placesIn = (rows: string): string => `(SELECT object, slice, last % ${places} AS place FROM ${rows})`;
  const lastPlaces = placesIn(ends);
  const expired = slices - 1 - WINDOW_SLICES;
  const [expiredPlaces, expiredWord] = [placesIn(`ends WHERE slice = ${expired}`), Math.floor(expired / 64) % WORDS];
  const onExpiry = (sql: string): string => (expired < 0 ? '' : sql);
  const bits = (word: number): string =>
    `bit_or(CASE WHEN slice // 64 % ${WORDS} = ${word} THEN 1::UBIGINT << (slice % 64)::UBIGINT ELSE 0 END) AS w${word}`;
  return `
    CREATE OR REPLACE TABLE new_visits AS
    SELECT DISTINCT object, slice, place FROM ${ARRIVED} ANTI JOIN ${visits} USING (object, slice, place);
    INSERT INTO visits FROM new_visits;
    CREATE OR REPLACE TABLE new_flags AS SELECT DISTINCT watched, candidate, slice
    FROM (${meet('new_visits', visits, '1')} UNION ALL ${meet(visits, 'new_visits', '1')})
    ANTI JOIN ${flags} USING (watched, candidate, slice);
    INSERT INTO flags FROM new_flags;

    CREATE OR REPLACE TABLE new_ends AS SELECT object, slice, fresh.last, ends.last AS before
    FROM (SELECT object, slice, max(second::INT * ${places} + place) AS last FROM ${ARRIVED} GROUP BY ALL) fresh
    LEFT JOIN ${ends} ends USING (object, slice) WHERE fresh.last > coalesce(ends.last, -1);
    CREATE OR REPLACE TABLE moves AS
    SELECT object, slice, last % ${places} AS place, 1 AS weight FROM new_ends UNION ALL
    SELECT object, slice, before % ${places}, -1 FROM new_ends WHERE before IS NOT NULL;
    CREATE OR REPLACE TABLE same_ends AS ${meet(lastPlaces, 'moves', 'weight')};
    MERGE INTO ends USING new_ends n USING (object, slice)
    WHEN MATCHED THEN UPDATE SET last = n.last WHEN NOT MATCHED THEN INSERT VALUES (n.object, n.slice, n.last);
    INSERT INTO same_ends ${meet('moves', lastPlaces, 'weight')};
    ${onExpiry(`INSERT INTO same_ends ${meet(expiredPlaces, expiredPlaces, '-1')};
    UPDATE seen SET w${expiredWord} = w${expiredWord} & ~(1::UBIGINT << ${expired % 64});`)}

    MERGE INTO pairs USING (
      SELECT watched, candidate, sum(met) AS met, sum(weight) AS same FROM (
        SELECT watched, candidate, 1 AS met, 0 AS weight FROM new_flags UNION ALL
        ${onExpiry(`SELECT watched, candidate, -1, 0 FROM flags WHERE slice = ${expired} UNION ALL`)}
        SELECT watched, candidate, 0, weight FROM same_ends) GROUP BY ALL) n USING (watched, candidate)
    ${onExpiry('WHEN MATCHED AND collisions + met = 0 AND same_ends + same = 0 THEN DELETE')}
    WHEN MATCHED THEN UPDATE SET collisions = collisions + met, same_ends = same_ends + same
    WHEN NOT MATCHED THEN INSERT VALUES (n.watched, n.candidate, met, same);
    UPDATE seen SET ${words.map((word) => `w${word} = seen.w${word} | n.w${word}`)}
    FROM (SELECT object, ${words.map(bits)} FROM new_ends GROUP BY object) n WHERE n.object = seen.object;

    CREATE OR REPLACE TABLE lists AS
    SELECT watched, max(collisions::BIGINT * (1::BIGINT << 40) - candidate * 1024::BIGINT - mismatches, 20) AS top FROM (
      SELECT pairs.*, ${words.map((word) => `bit_count(a.w${word} & b.w${word})::INT`).join(' + ')} - same_ends AS mismatches
      FROM pairs JOIN seen a ON a.object = watched JOIN seen b ON b.object = candidate)
    WHERE collisions > 0 AND mismatches <= ${MAX_MISMATCHES} GROUP BY watched;
    TRUNCATE arrived`;
}

export const duckDbIngest: Peer = (scenario, budget) =>
  withDuckDb(async (db) => {
    await db.run(tablesSql(scenario));
    let [prefix, seconds, slices] = [0, 0, 0];
    for (const [triples, records] of slicesUntil(scenario, () => seconds > budget, Number.POSITIVE_INFINITY)) {
      await append(db, triples);
      let oldest = slices++;
      for (let at = 1; at < triples.length; at += 3) oldest = Math.min(oldest, sliceOf(triples[at]));
      seconds += (await timed(() => db.run(stepSql(scenario, slices, oldest)))).seconds;
      prefix = records;
    }
    const tops = new Map((await db.runAndReadAll('FROM lists')).getRowsJS() as [number, bigint[]][]);
    const lists = watchedObjects(scenario).map((watch) => ranked((tops.get(watch) ?? []).map(Number).map(unpack)));
    return { records: prefix, seconds, lists };
  });

/** A list's row is one number, whose order is the list's. */
function unpack(row: number): Parameters<typeof ranked>[0][number] {
  const collisions = Math.ceil(row / 2 ** 40);
  const rest = collisions * 2 ** 40 - row;
  return { collisions, object: Math.floor(rest / 1024), mismatches: rest % 1024 };
}
