import { expect, test } from 'vitest';
import { parseDuration } from '../../src/sql/interval.js';
import { CATALOG, catalogOf, planOf } from './support.js';

const namesIn = ({ tables, views }) => [...tables, ...views].map(({ name }) => name);
const STACK =
  'CREATE VIEW v AS SELECT a FROM t; CREATE MATERIALIZED VIEW m AS WITH u AS (SELECT * FROM v) SELECT * FROM u;';

test('a table keeps its key, defaults, window and options', async () => {
  const sql = `CREATE TABLE "Orders" (id BIGINT, at TIMESTAMP NOT NULL, total NUMERIC(8, 2) DEFAULT -1.5, day DATE DEFAULT '2020-02-29', PRIMARY KEY (id))
    WITH (time_column = at, slice = '15 minutes', retention = '7 days', version_column = 'at', topic = 'orders', grid = 0.01)`;
  expect((await catalogOf(`\uFEFF-- é\n${sql};`)).tables).toEqual([
    {
      name: 'Orders',
      definition: sql,
      columns: [
        { name: 'id', type: { kind: 'bigint' }, nullable: false },
        { name: 'at', type: { kind: 'timestamp' }, nullable: false },
        { name: 'total', type: { kind: 'decimal', precision: 8, scale: 2 }, nullable: true, default: '-1.50' },
        { name: 'day', type: { kind: 'date' }, nullable: true, default: '2020-02-29' },
      ],
      primaryKey: [0],
      window: { timeColumn: 1, sliceMs: 900_000, slices: 672 },
      versionColumn: 1,
      options: { topic: 'orders', grid: '0.01' },
    },
  ]);
});

test('a view keeps its query as written', async () => {
  const query = "(SELECT a AS data, 'é' FROM t)";
  const { views } = await catalogOf(
    `CREATE MATERIALIZED VIEW "as" (x, y) WITH (topic = 'as') /* as */ AS ${query} WITH DATA -- end`,
    CATALOG,
  );
  expect(views[0]).toMatchObject({
    query,
    options: { topic: 'as' },
    dependsOn: ['t'],
    plan: { columns: [{ name: 'x' }, { name: 'y' }] },
  });
});

test('what a request leaves alone keeps its identity', async () => {
  const before = await catalogOf(STACK, CATALOG);
  const after = await catalogOf('CREATE TABLE IF NOT EXISTS t (z INT); DROP TABLE IF EXISTS u, absent', before);
  expect(namesIn(after)).toEqual(['t', 'v', 'm']);
  expect(after.tables[0]).toBe(before.tables[0]);
  expect(after.views[1]).toBe(before.views[1]);
  expect(namesIn(before)).toEqual(['t', 'u', 'v', 'm']);
});

test('what a view reads is dropped only with it', async () => {
  const catalog = await catalogOf(STACK, CATALOG);
  await expect(catalogOf('DROP TABLE t', catalog)).rejects.toThrow('view "v" depends on "t"');
  expect(namesIn(await catalogOf('DROP TABLE t CASCADE', catalog))).toEqual(['u']);
});

test('a catalog is plain data: a copy of it binds alike', async () => {
  const catalog = await catalogOf('CREATE VIEW total AS SELECT sum(a) AS a FROM t', CATALOG);
  const sql = 'CREATE VIEW share AS SELECT a / (SELECT a FROM total) AS part FROM t';
  expect(await catalogOf(sql, JSON.parse(JSON.stringify(catalog)))).toEqual(await catalogOf(sql, catalog));
});

test.each([
  ['SELECT * FROM u', ['a', 'b', 'at']],
  ['SELECT u.*, slice FROM u', ['a', 'b', 'at', 'slice']],
  ['SELECT * FROM (SELECT slice FROM u) q', ['slice']],
  ['SELECT * FROM u JOIN (SELECT b, id FROM t) q USING (b)', ['b', 'a', 'at', 'id']],
  ['SELECT count(*), max(a)::text, 1 + 1 FROM t', ['count', 'max', '?column?']],
])('the columns of %s', async (query, names) => {
  expect((await planOf(query)).columns.map(({ name }) => name)).toEqual(names);
});

test.each([
  'SELECT (SELECT n FROM t WHERE id = u.a) FROM u',
  'SELECT (SELECT y.n FROM t x JOIN t y ON y.id = x.a WHERE x.id = u.a) FROM u',
  'SELECT (SELECT count(*) FROM t WHERE t.a = u.a GROUP BY t.a) FROM u',
  'SELECT (SELECT DISTINCT ON (a) n FROM t WHERE a = 1) FROM u',
])('a scalar subquery is proved single: %s', async (query) => {
  expect((await planOf(query)).columns).toHaveLength(1);
});

test('lengths of time', () => {
  const lengths = {
    '15m': 900_000,
    '3h': 10_800_000,
    ' 7 Days ': 604_800_000,
    '1.5s': 1500,
    '1 day 01:30': 91_800_000,
    '1h30m': 5_400_000,
  };
  for (const [text, ms] of Object.entries(lengths)) expect(parseDuration(text), text).toBe(ms);
  for (const text of ['', '15', 'm', '0s', '-1h', '1 month', '0.5ms', '1h?', '999999999999 days'])
    expect(() => parseDuration(text), text).toThrow();
});
