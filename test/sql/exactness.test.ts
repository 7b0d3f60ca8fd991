/** Faults that incremental engines are prone to, each with its right answer written out. */
import { expect, test } from 'vitest';
import { SqlEngine } from '../support/sql-engine.js';

const open = (columns, query, options = '') =>
  SqlEngine.open(`CREATE TABLE t (${columns}) ${options}; CREATE MATERIALIZED VIEW v AS ${query}`);

test('a sum is NULL again when its last value goes', async () => {
  const db = await open('k INT, n INT', 'SELECT k, sum(n), avg(n), min(n), count(n) FROM t GROUP BY k');
  await db.sql('INSERT INTO t VALUES (1, 0), (1, NULL)');
  expect(await db.rows('v')).toEqual([[1, 0, '0.0000000000000000', 0, 1]]);
  await db.sql('DELETE FROM t WHERE n = 0');
  expect(await db.rows('v')).toEqual([[1, null, null, null, 0]]);
});

test('an ungrouped aggregate has a row over no input', async () => {
  const db = await open('n INT', 'SELECT count(*), sum(n), max(n) FROM t');
  expect(await db.rows('v')).toEqual([[0, null, null]]);
  await db.sql('INSERT INTO t VALUES (4)');
  expect(await db.rows('v')).toEqual([[1, 4, 4]]);
  await db.sql('DELETE FROM t');
  await db.restart({ checkpoint: false });
  expect(await db.rows('v')).toEqual([[0, null, null]]);
});

test("0, '' and false are values", async () => {
  const db = await open('n INT, s TEXT, b BOOLEAN', 'SELECT n, s, b, count(s), min(s) FROM t GROUP BY n, s, b');
  await db.write({
    t: [
      { n: 0, s: '', b: false },
      { n: null, s: null, b: null },
    ],
  });
  expect(await db.rows('v')).toEqual([
    [0, '', false, 1, ''],
    [null, null, null, 0, null],
  ]);
});

test("the keys ('1', '23') and ('12', '3') differ", async () => {
  const db = await open('a TEXT, b TEXT, PRIMARY KEY (a, b)', 'SELECT a, b, count(*) FROM t GROUP BY a, b');
  await db.sql("INSERT INTO t VALUES ('1', '23'), ('12', '3')");
  expect(await db.rows('v')).toEqual([
    ['1', '23', 1],
    ['12', '3', 1],
  ]);
});

test('a sum of doubles does not drift when a huge value comes and goes', async () => {
  const db = await open('x DOUBLE PRECISION', 'SELECT sum(x) FROM t');
  await db.sql('INSERT INTO t VALUES (0.1), (1e-300)');
  await db.sql('INSERT INTO t VALUES (1e300), (1e150)');
  await db.restart({ checkpoint: true });
  await db.sql('DELETE FROM t WHERE x > 1');
  expect(await db.rows('v')).toEqual([[0.1]]);
  await db.sql('DELETE FROM t WHERE x = 0.1');
  expect(await db.rows('v')).toEqual([[1e-300]]);
});

test('integers and decimals are never rounded', async () => {
  const db = await open('n BIGINT, d DECIMAL(38, 2)', 'SELECT sum(n) AS n, sum(n * n) AS squares, sum(d) AS d FROM t');
  await db.sql('INSERT INTO t VALUES (9223372036854775807, 123456789012345678901234567890.01), (2, 0.02)');
  expect(await db.rows('v')).toEqual([
    ['9223372036854775809', String((2n ** 63n - 1n) ** 2n + 4n), '123456789012345678901234567890.03'],
  ]);
  await db.sql('DELETE FROM t WHERE n > 2');
  expect(await db.rows('v')).toEqual([[2, 4, '0.02']]);
});

test.each(['UPDATE t SET n = n + 1', 'UPDATE t SET b = b + 1', 'UPDATE t SET d = d * 10', 'UPDATE t SET n = b'])(
  'a value that leaves its column’s range is refused, and not stored as NULL: %s',
  async (update) => {
    const db = await open('n INT, b BIGINT, d DECIMAL(3, 1)', 'SELECT * FROM t');
    await db.sql('INSERT INTO t VALUES (2147483647, 9223372036854775807, 10.5)');
    await expect(db.sql(update)).rejects.toMatchObject({ kind: 'invalid' });
    expect(await db.rows('v')).toEqual([[2147483647, '9223372036854775807', '10.5']]);
  },
);

test('an insert and an update of one row in one batch leave one row', async () => {
  const db = await open(
    "id INT PRIMARY KEY, status TEXT DEFAULT 'new', n INT",
    'SELECT status, count(*), sum(n) FROM t GROUP BY status',
  );
  await db.write({
    t: [
      { id: 1, n: 5 },
      { id: 1, status: 'sent', _op: 'update' },
    ],
  });
  await db.sql("INSERT INTO t (id, n) VALUES (2, 1); UPDATE t SET (status, n) = ('sent', n + 1) WHERE id = 2");
  expect(await db.rows('v')).toEqual([['sent', 2, 7]]);
});

test('a rank swap leaves a keyed consumer with both rows', async () => {
  const db = await open(
    'id INT PRIMARY KEY, score INT NOT NULL',
    'SELECT * FROM (SELECT id, row_number() OVER (ORDER BY score DESC) AS rank FROM t) r WHERE rank <= 2',
  );
  const key = db.engine.keyOf('v');
  const held = new Map();
  db.engine.follow(['v'], ({ changes }) => {
    const { count = 0, columns, weights } = changes.get('v') ?? {};
    const rows = Array.from({ length: count }, (_, i) => ({
      values: columns.map((column) => column[i]),
      weight: weights[i],
    }));
    for (const { values, weight } of rows.sort((a, b) => a.weight - b.weight)) {
      const id = key.map((position) => values[position]).join();
      if (weight < 0) held.delete(id);
      else held.set(id, values);
    }
  });
  await db.sql('INSERT INTO t VALUES (1, 20), (2, 10), (3, 0)');
  await db.sql('UPDATE t SET score = 30 WHERE id = 2');
  expect([...held.values()].sort()).toEqual([
    [1, 2],
    [2, 1],
  ]);
});

test('state behind stacked aggregates expires too', async () => {
  const db = await open(
    'name TEXT NOT NULL, at TIMESTAMP NOT NULL',
    'SELECT times, count(*), max(name) FROM (SELECT name, count(*) AS times FROM t GROUP BY name) q GROUP BY times',
    "WITH (time_column = 'at', slice = '1 hour', retention = '2 hours')",
  );
  await db.sql("INSERT INTO t VALUES ('b', '2024-01-01 00:10'), ('a', '2024-01-01 00:20'), ('a', '2024-01-01 01:10')");
  expect(await db.rows('v')).toEqual([
    [1, 1, 'b'],
    [2, 1, 'a'],
  ]);
  await db.moveClock('t', Date.UTC(2024, 0, 1, 2));
  expect(await db.rows('v')).toEqual([[1, 1, 'a']]);
  await db.moveClock('t', Date.UTC(2024, 0, 1, 3));
  await db.engine.checkpoint({ purge: true });
  expect(await db.rows('v')).toEqual([]);
  expect(['a', 'b'].map((name) => db.engine.words.findText(name))).toEqual([-1, -1]);
});

test('a correlated count is 0, not missing, and NOT IN heeds a NULL', async () => {
  const db = await open(
    'id INT, parent INT',
    'SELECT id, (SELECT count(*) FROM t c WHERE c.parent = t.id), id NOT IN (SELECT parent FROM t) FROM t',
  );
  await db.sql('INSERT INTO t VALUES (1, NULL), (2, 1)');
  expect(await db.rows('v')).toEqual([
    [1, 1, false],
    [2, 0, null],
  ]);
  await db.sql('UPDATE t SET parent = 0 WHERE parent IS NULL');
  expect(await db.rows('v')).toEqual([
    [1, 1, false],
    [2, 0, true],
  ]);
});

test.each([
  ['7 / 2', 3],
  ['-7 / 2', -3],
  ['-7 % 2', -1],
  ['7 / 0', null],
  ['2 / 3.0', '0.6666666666666667'],
  ['1.10 * 1.1', '1.210'],
  ['2.5::int', 3],
  ['2.5::float8::int', 2],
  ['round(-2.345, 2)', '-2.35'],
  ["'\u{1F600}' > '\uFF5E'", true],
  ["'a_c' LIKE 'a\\_%'", true],
  ['(1, NULL::int) < (1, 2)', null],
  ['(1, NULL::int) <> (2, 2)', true],
  ["date_trunc('week', TIMESTAMP '2023-08-06 23:59')", '2023-07-31T00:00:00.000Z'],
  ["time_bucket('7 hours', TIMESTAMP '2020-01-01')", '2019-12-31T18:00:00.000Z'],
  ["DATE '2024-02-28' + 2", '2024-03-01'],
  ["TIMESTAMP '2024-01-01 10:00' - INTERVAL '1' DAY", '2023-12-31T10:00:00.000Z'],
  ["TIMESTAMP '2024-01-01 10:00:00.12'::text", '2024-01-01 10:00:00.12'],
  ["TIMESTAMP '2024-01-01 10:00'::text", '2024-01-01 10:00:00'],
])('%s is %j', async (expression, value) => {
  const db = await SqlEngine.open(`CREATE MATERIALIZED VIEW v AS SELECT ${expression} AS x`);
  expect(await db.rows('v')).toEqual([[value]]);
  expect(await db.validate()).toEqual({ checked: 1, differences: [] });
});
