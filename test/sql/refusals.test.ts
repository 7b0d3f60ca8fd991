import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Refusal } from '../../src/rows/refusal.js';
import { MAX_NESTING, MAX_SQL_BYTES } from '../../src/sql/limits.js';
import { bindRequest, EMPTY_CATALOG } from '../../src/sql/request.js';
import { CATALOG, catalogOf, planOf } from './support.js';

const view = (query) => `CREATE VIEW v AS ${query}`;

/** A ^ marks where the refusal must point. */
test.each([
  [view("SELECT 'é😀', ^nope FROM t"), /"nope" does not exist/],
  [view("SELECT 'é😀' FROM\n  t t ^t"), /syntax error/],
  [view('SELECT a FROM\r\n^nowhere'), /"nowhere" does not exist/],
  [view('SELECT ^a FROM t, u'), /ambiguous/],
  [view('SELECT 1 FROM t, ^t'), /in FROM twice/],
  [view('SELECT ^b FROM t GROUP BY a'), /must be in GROUP BY/],
  [view('SELECT (SELECT max(a) FROM u WHERE u.b = ^t.b) FROM t GROUP BY a'), /must be in GROUP BY/],
  [view('SELECT a FROM t WHERE ^count(*) > 1'), /aggregate is not allowed in WHERE/],
  [view('SELECT sum(^max(a)) FROM t'), /not allowed in another aggregate/],
  [view('SELECT (SELECT ^max(t.a) FROM u) FROM t'), /outer query/],
  [view('SELECT ^sum(s) FROM t'), /needs a number/],
  [view('SELECT ^sum(DISTINCT a) FROM t'), /DISTINCT/],
  [view('SELECT sum(a) OVER ^() FROM t'), /window function/],
  [view('SELECT ^row_number() OVER (ROWS 1 PRECEDING) FROM t'), /frame/],
  [view('SELECT max(a ORDER BY ^b) FROM t'), /ORDER BY inside/],
  [view('SELECT a FROM t WHERE a ^= s'), /INT and TEXT/],
  [view("SELECT a FROM t WHERE a = ^'one'"), /not a number/],
  [view('SELECT a FROM t WHERE ^a'), /WHERE needs BOOLEAN/],
  [view('SELECT ^(SELECT a FROM u) FROM t'), /more than one row/],
  [view('SELECT ^(SELECT n FROM t WHERE t.id > u.a) FROM u'), /more than one row/],
  [view('SELECT ^(SELECT n FROM t WHERE t.id / 2 = u.a) FROM u'), /more than one row/],
  [view('SELECT 1 FROM t LEFT JOIN u ON ^EXISTS (SELECT 1)'), /outer join/],
  [view('SELECT ^now()'), /"now" is not supported/],
  [view('SELECT ^current_date'), /depends on the time/],
  [view("SELECT ^read_csv('rows.csv')"), /not supported/],
  [view("SELECT * FROM ^pg_read_file('rows.csv')"), /function in FROM/],
  [view("SELECT ^date_trunc('month', at) FROM u"), /'week'/],
  [view("SELECT at + INTERVAL ^'1 month' FROM u"), /vary in length/],
  [view("SELECT s ^|| 'x' FROM t"), /\|\|/],
  [view('SELECT s ^COLLATE "C" FROM t'), /COLLATE/],
  [view("SELECT s ^LIKE 'a' ESCAPE '!' FROM t"), /ESCAPE/],
  [view('SELECT x::^numeric FROM t'), /needs a precision/],
  [view('SELECT a FROM t EXCEPT SELECT ^a FROM u'), /EXCEPT/],
  [view('SELECT a FROM t UNION ALL SELECT ^a, b FROM u'), /columns/],
  [view('^WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r'), /RECURSIVE/],
  [view('SELECT ^a FROM t FOR UPDATE'), /FOR UPDATE/],
  [view('SELECT a FROM t TABLESAMPLE ^system (1)'), /TABLESAMPLE/],
  [view('SELECT a FROM t ORDER BY a FETCH FIRST ^2 ROWS WITH TIES'), /WITH TIES/],
  [view('SELECT a FROM t LIMIT ^-1'), /LIMIT needs/],
  [view('SELECT DISTINCT a FROM t ORDER BY ^b'), /what is selected/],
  [view('SELECT DISTINCT ON (a) a FROM t ORDER BY ^b'), /must start with/],
  [view('SELECT ^t.a, u.a FROM t, u'), /two columns named "a"/],
  [view('SELECT a FROM ^public.t'), /schema/],
  ["CREATE VIEW v WITH (^topic = 'v') AS SELECT 1", /takes none/],
  ['CREATE MATERIALIZED VIEW ^v AS SELECT 1 WITH NO DATA', /WITH NO DATA/],
  ['CREATE TABLE ^t (a INT)', /already exists/],
  ['CREATE TEMP TABLE ^w (a INT)', /TEMPORARY/],
  ['CREATE TABLE w (a ^jsonb)', /"jsonb" is not supported/],
  ['CREATE TABLE w (a ^varchar(3))', /use TEXT/],
  ['CREATE TABLE w (a INT, ^a INT)', /twice/],
  ['CREATE TABLE w (a INT ^UNIQUE)', /UNIQUE/],
  ['CREATE TABLE w (a INT, ^CHECK (a > 0))', /CHECK/],
  ['CREATE TABLE w (a INT PRIMARY KEY, ^PRIMARY KEY (a))', /only one/],
  ['CREATE TABLE w (a INT ^DEFAULT 1.5)', /decimal places/],
  ["CREATE TABLE w (a INT) WITH (^retension = '1d')", /not known/],
  ["CREATE TABLE w (a DATE NOT NULL) WITH (^time_column = 'a')", /all three/],
  ["CREATE TABLE w (a DATE) WITH (^time_column = 'a', slice = '1d', retention = '2d')", /NOT NULL/],
  ["CREATE TABLE w (a DATE NOT NULL) WITH (time_column = 'a', slice = '2d', ^retention = '3d')", /whole number/],
  ["CREATE TABLE w (a INT) WITH (^version_column = 'a')", /PRIMARY KEY/],
  ["CREATE TABLE w (a INT) WITH (^format = 'xml')", /format must be/],
  ['CREATE TABLE w (a INT); ^DELETE FROM t', /either all/],
  ['^SELECT 1', /materialized view/],
  ["COPY ^t TO 'rows.csv'", /COPY is not supported/],
  ['^DROP VIEW t', /use DROP TABLE/],
  ['INSERT INTO t (id, price) VALUES (1, ^1.005)', /decimal places/],
  ['INSERT INTO t (id) VALUES (^2147483648)', /out of range/],
  ['INSERT INTO t (id, a) VALUES (^1)', /1 values are given for 2/],
  ['INSERT INTO t (id) VALUES (1) ^ON CONFLICT DO NOTHING', /ON CONFLICT/],
  ['INSERT INTO t SELECT ^* FROM t', /VALUES/],
  ['UPDATE t SET price = price ^* 1.1', /would be rounded/],
  ['UPDATE u SET ^slice = at', /no column "slice"/],
  ['DELETE FROM t WHERE a ^IN (SELECT a FROM u)', /subquery/],
  ['DELETE FROM t RETURNING ^a', /RETURNING/],
])('%s', async (marked, cause) => {
  const lines = marked.split('^')[0].split('\n');
  const refusal = await bindRequest(CATALOG, marked.replace('^', '')).catch((error) => error);
  expect(refusal).toBeInstanceOf(Refusal);
  expect(refusal.message).toMatch(cause);
  expect(refusal.details).toEqual({ line: lines.length, column: [...lines.at(-1)].length + 1 });
});

const list = (count, item, separator = ', ') => Array.from({ length: count }, (_, i) => item(i)).join(separator);
const doubling = (count) =>
  `WITH c0 AS (SELECT a FROM t), ${list(count, (i) => `c${i + 1} AS (SELECT a FROM c${i} UNION ALL SELECT a FROM c${i})`)} SELECT a FROM c${count}`;

test.each([
  ['size', (n) => `SELECT '${'x'.repeat(n)}'`, MAX_SQL_BYTES - 100, MAX_SQL_BYTES * 20, /longer than/],
  [
    'a chain of sums',
    (n) => `SELECT ${list(n, () => 'a', '+')} FROM t`,
    MAX_NESTING - 10,
    200_000,
    /nested|stack depth/,
  ],
  [
    'a chain of unions',
    (n) => list(n, () => 'SELECT a FROM t', ' UNION ALL '),
    MAX_NESTING - 10,
    2000,
    /nested|stack depth/,
  ],
  ['brackets', (n) => `SELECT ${'('.repeat(n)}1${')'.repeat(n)}`, 1000, 400_000, /memory exhausted/],
  ['a CUBE', (n) => `SELECT count(*) FROM t GROUP BY CUBE (${list(n, (i) => `a + ${i}`)})`, 8, 60, /grouping sets/],
  ['a list', (n) => `SELECT a FROM t WHERE a IN (${list(n, String)})`, 3000, 40_000, /parts/],
  [
    'many large expressions',
    (n) => `SELECT a FROM t WHERE ${list(n, (i) => `${'nullif('.repeat(12)}n${', 1)'.repeat(12)} = ${i}`, ' OR ')}`,
    2,
    5000,
    /parts/,
  ],
  ['CTEs that double', doubling, 10, 80, /parts/],
  ['expressions that double', (n) => `SELECT ${'nullif('.repeat(n)}n${', 1)'.repeat(n)} FROM t`, 10, 90, /parts/],
  [
    'outer joins',
    (n) => `SELECT t.a FROM t ${list(n, (i) => `LEFT JOIN u u${i} ON u${i}.a = t.a`, ' ')}`,
    40,
    400,
    /nested/,
  ],
])('the limit on %s', async (_, query, under, over, cause) => {
  expect((await planOf(query(under))).columns).toHaveLength(1);
  await expect(planOf(query(over))).rejects.toThrow(cause);
});

test('views that double are refused before they are inlined', async () => {
  const views = list(60, (i) => `CREATE VIEW v${i + 1} AS SELECT a FROM v${i} UNION ALL SELECT a FROM v${i};`, '');
  await expect(catalogOf(`CREATE VIEW v0 AS SELECT a FROM t; ${views}`, CATALOG)).rejects.toThrow(/parts/);
});

test('damaged SQL is bound or refused with its place', async () => {
  const files = ['collisions', 'examples/ads', 'examples/order-book', 'examples/shipping', 'examples/messages'];
  const texts = files.map((name) =>
    readFileSync(`schemas/${name}.sql`, 'utf8')
      .replace(/--.*/g, '')
      .match(/\w+|'[^']*'|\S/g),
  );
  const words = [
    ...new Set(texts.flat()),
    '',
    '',
    'NULL',
    '\0',
    '\ud800',
    '1e999',
    "''",
    '()',
    '::',
    'DEFAULT',
    'ALL',
    'LEFT',
    '$1',
  ];
  const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...words)), { minLength: 1, maxLength: 2 });
  const property = fc.property(fc.constantFrom(...texts), edits, async (tokens, changes) => {
    const sql = changes
      .reduce((all, [at, word]) => all.with(at % all.length, word), tokens)
      .join(' ')
      .replace(/([<>]) ([=>])/g, '$1$2')
      .replace('0 . 25', '0.25');
    await bindRequest(EMPTY_CATALOG, sql).catch((error) => {
      if (!(error instanceof Refusal && error.details.line)) throw error;
    });
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.FUZZ_QUERIES ?? 1500) });
});
