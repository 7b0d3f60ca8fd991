import { expect, onTestFinished, test, vi } from 'vitest';
import { exactQuotient, exactSum } from '../../src/validation/exact.js';
import { Reference } from '../../src/validation/reference.js';
import { SqlEngine } from '../support/sql-engine.js';

const TABLES = `
  CREATE TABLE t ("A" INT, a INT, s TEXT, x DOUBLE PRECISION, d DECIMAL(30, 2), at TIMESTAMP NOT NULL)
    WITH (time_column = 'at', slice = '7 hours', retention = '70 hours');
  CREATE TABLE u (a BIGINT PRIMARY KEY, label TEXT);`;
const ROWS = `
  INSERT INTO t VALUES (1, 2, 'it''s', 1e20, 100000000000000000.01, '2024-01-01 01:00'), (1, 2, 'b', 1, 0.01, '2024-01-01 09:00'),
    (1, 2, 'b', 1, 0.01, '2024-01-01 09:00'), (2, 3, NULL, -1e20, 1, '2024-01-01 10:00'), (2, NULL, 'a\\b', 0.1, NULL, '2024-01-02');
  INSERT INTO u VALUES (2, 'two'), (9, 'nine');`;

async function open(query) {
  const db = await SqlEngine.open(`${TABLES} CREATE MATERIALIZED VIEW v AS ${query}`);
  await db.sql(ROWS);
  return db;
}

/** The snapshot, with `change` done to a copy of each chunk of the view. */
const damaged = (change) => (snapshot) => ({
  catalog: snapshot.catalog,
  words: snapshot.words,
  async *scan(relation) {
    for await (const { count, columns, weights } of snapshot.scan(relation)) {
      const chunk = { count, columns: columns.map((column) => column.slice()), weights: weights.slice() };
      if (relation === 'v') change(chunk);
      yield chunk;
    }
  },
});

test.each([
  'SELECT * FROM t',
  'SELECT *, slice FROM t',
  'SELECT q.* FROM (SELECT slice, count(*) FROM t GROUP BY 1) q WHERE count > 1',
  'SELECT * FROM t FULL JOIN u USING (a)',
  'SELECT a, label FROM t NATURAL RIGHT JOIN u',
  'SELECT sum(x) AS x, avg(x) AS mean, avg(d), sum(d) / 7 AS part, sum(a) / 2 AS half FROM t',
  'SELECT avg(a) * 3 AS thrice FROM t HAVING avg(a) / 7 * 7 <> avg(a)',
  'SELECT s, x FROM t ORDER BY "A" LIMIT 2',
  'SELECT DISTINCT ON ("A") s, x FROM t',
  'SELECT row_number() OVER w AS first, *, row_number() OVER (w ORDER BY a) AS second FROM t WINDOW w AS (PARTITION BY "A")',
  'SELECT row_number() OVER () + a AS mixed, s FROM t',
  'SELECT a + 1 AS next, grouping(a + 1), count(*) FROM t GROUP BY ROLLUP (next), GROUPING SETS ((), ())',
  "SELECT s, s LIKE 'a\\\\_' AS matches, x::text, a / 0 AS none, at::text FROM t WHERE s <> 'it''s'",
  "WITH c (k, v) AS (VALUES (2, 'x'), (3.5, NULL)) SELECT k, v FROM c JOIN t ON a = k UNION SELECT '1', 'y'",
  "SELECT a, (a + 1, count(*)) IN (SELECT 3, 3 FROM u) AS found, (a, '1') <> ALL (SELECT a, 1 FROM u) FROM t GROUP BY a",
  'SELECT a, 9 >= ALL (SELECT DISTINCT sum(a) FROM t WHERE t.a = u.a) FROM u',
  'SELECT a, (SELECT max(r) FROM (SELECT row_number() OVER () AS r FROM t) q), row_number() OVER (ORDER BY a) FROM u',
  'SELECT a FROM u WHERE a = ANY (ARRAY[2, 3]) AND 1 = 1.0',
])('right rows pass, and a lost row does not: %s', async (query) => {
  const db = await open(query);
  expect(await db.validate()).toEqual({ checked: 1, differences: [] });
  const { differences } = await db.validate(damaged((chunk) => chunk.weights[0]--));
  expect(differences).not.toEqual([]);
  for (const { expected, live } of differences) expect(live).toBe(expected - 1);
});

test('a wrong value is shown beside the right one, however slight the error', async () => {
  const db = await open('SELECT sum(x) FROM t');
  const { differences } = await db.validate(damaged((chunk) => (chunk.columns[0][0] += 2 ** -51)));
  expect(differences).toEqual([
    { view: 'v', row: { sum: 2.1 }, expected: 1, live: 0 },
    { view: 'v', row: { sum: 2.1000000000000005 }, expected: 0, live: 1 },
  ]);
});

test.each([
  'SELECT d * d * d AS cube FROM t',
  'SELECT (SELECT count(*) FROM t WHERE t.a = u.a GROUP BY ROLLUP (s) LIMIT 1) FROM u',
])('a view that DuckDB cannot compute does not pass: %s', async (query) => {
  const db = await open(query);
  expect(await db.validate()).toEqual({
    checked: 0,
    differences: [{ view: 'v', error: expect.stringMatching(/could not be checked/) }],
  });
});

test('exact arithmetic', () => {
  expect([exactSum([1e300, 5e-324, -1e300]), exactSum([2 ** 53, 1, 2 ** -60]), exactSum([-0.1, -0.2])]).toEqual([
    5e-324,
    2 ** 53 + 2,
    -0.30000000000000004,
  ]);
  expect([exactQuotient('-1', '8', 2), exactQuotient('.5', '0.03', 1), exactQuotient('1', '0.0', 1)]).toEqual([
    '-0.13',
    '16.7',
    null,
  ]);
});

test('a view that DuckDB breaks down on does not keep the next from being checked', async () => {
  const db = await SqlEngine.open(`
    CREATE TABLE t (a BIGINT PRIMARY KEY);
    CREATE MATERIALIZED VIEW hard AS SELECT count(*) AS n FROM t;
    CREATE MATERIALIZED VIEW easy AS SELECT a FROM t`);
  await db.sql('INSERT INTO t VALUES (1)');
  // No known query breaks it, so this acts as one would: the instance is of no use afterwards.
  const compare = vi.spyOn(Reference.prototype, 'compare').mockImplementationOnce(function (this: Reference) {
    this.compare = () => Promise.reject(new Error('FATAL Error: database has been invalidated'));
    return Promise.reject(new Error('INTERNAL Error: an assertion failed'));
  });
  onTestFinished(() => compare.mockRestore());
  expect(await db.validate()).toEqual({
    checked: 1,
    differences: [{ view: 'hard', error: expect.stringContaining('INTERNAL') }],
  });
});
