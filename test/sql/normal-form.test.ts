import { expect, test } from 'vitest';
import { nodesOf, planOf } from './support.js';

const withoutNames = (plan) => JSON.parse(JSON.stringify(plan, (key, value) => (key === 'name' ? undefined : value)));
const pairs = (condition) => `SELECT t.id FROM t, u WHERE ${condition}`;
const grouped = (call) => `SELECT a, ${call} AS c FROM t GROUP BY a`;
const RANKED = 'CREATE VIEW ranked AS SELECT id, row_number() OVER (PARTITION BY a ORDER BY b) AS r FROM t;';

test.each([
  [
    [
      't.a <> u.a OR t.b <> u.b',
      '(t.a, t.b) <> (u.a, u.b)',
      'NOT (u.a = t.a AND t.b = u.b)',
      '(t.a, t.b) IS DISTINCT FROM (u.a, u.b)',
    ].map(pairs),
  ],
  [['t.a < u.a', 'u.a > t.a', 'NOT t.a >= u.a', '(t.a < u.a) IS TRUE', 't.a < u.a AND t.a IS NOT NULL'].map(pairs)],
  [
    [
      't.a >= 1 AND t.a <= u.b',
      't.a BETWEEN 1 AND u.b',
      '(1 <= t.a) AND (true AND t.a <= u.b)',
      "t.a BETWEEN '1' AND u.b",
    ].map(pairs),
  ],
  [
    [
      pairs('t.a = u.a'),
      'SELECT id FROM t JOIN u USING (a)',
      'SELECT x.id FROM t x JOIN u y ON y.a IS NOT DISTINCT FROM x.a',
    ],
  ],
  [
    [
      'count(*) FILTER (WHERE b > 1)',
      'sum(CASE WHEN b > 1 THEN 1 ELSE 0 END)',
      'sum((b > 1)::int)',
      'count(CASE WHEN b > 1 THEN 1 END)',
      'sum(CASE WHEN b <= 1 THEN 0 ELSE 1 END)',
    ].map(grouped),
  ],
  [['count(*)', 'count(b)', 'count(1)', 'sum(1)'].map(grouped)],
  [
    ['r <= 3', 'r < 4', '3 >= r', 'r BETWEEN 1 AND 3', 'r <= 9 AND r < 4'].map(
      (bound) => `SELECT * FROM ranked WHERE ${bound}`,
    ),
  ],
  [['SELECT id FROM ranked WHERE r = 1', 'SELECT DISTINCT ON (a) id FROM t ORDER BY a, b']],
])('rewordings have one plan: %j', async ([first, ...others]) => {
  const expected = withoutNames(await planOf(first, RANKED));
  for (const other of others) expect(withoutNames(await planOf(other, RANKED)), other).toEqual(expected);
});

test('a bound on a row number becomes the limit, through a view and a join', async () => {
  const nodes = nodesOf(await planOf('SELECT id FROM ranked JOIN u ON u.a = id WHERE r <= 3', RANKED));
  expect(nodes.find(({ kind }) => kind === 'top').limit).toBe(3);
  expect(nodes.find(({ kind }) => kind === 'filter').predicate.operator).toBe('=');
});

test('a bound that a later ranking would feel is left as a filter', async () => {
  const nodes = nodesOf(
    await planOf('SELECT * FROM (SELECT * FROM ranked ORDER BY id LIMIT 5) q WHERE r <= 3', RANKED),
  );
  expect(nodes.filter(({ kind }) => kind === 'top').map(({ limit }) => limit)).toEqual([5, null]);
});

test.each([
  'SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.a = t.a)',
  'SELECT id FROM t WHERE n IN (SELECT a FROM u)',
  'SELECT id FROM t WHERE b > (SELECT avg(b) FROM u WHERE u.a = t.a)',
])('a subquery whose row is needed is one plain join: %s', async (query) => {
  const kinds = nodesOf(await planOf(query)).map(({ kind }) => kind);
  expect(kinds.filter((kind) => ['product', 'union', 'aggregate'].includes(kind))).toEqual(['product', 'aggregate']);
});

test('columns are nullable only where a NULL can come', async () => {
  const { columns } = await planOf(`
    SELECT t.a, u.b, sum(t.b) AS sum_b, sum(n) AS sum_n, max(t.b) FILTER (WHERE n > 0) AS filtered,
           count(n), t.a / 2 AS half, coalesce(min(n), 0) AS least_n, t.a::text AS shown, max(t.b)::int AS narrowed
    FROM t LEFT JOIN u ON u.a = t.a GROUP BY t.a, u.b`);
  expect(columns.filter(({ nullable }) => nullable).map(({ name }) => name)).toEqual([
    'b',
    'sum_n',
    'filtered',
    'half',
    'narrowed',
  ]);
});

test('a lone count of distinct values is a count over DISTINCT', async () => {
  const aggregates = nodesOf(await planOf(grouped('count(DISTINCT b)'))).filter(({ kind }) => kind === 'aggregate');
  expect(aggregates.map(({ calls }) => calls)).toEqual([[{ fn: 'count', argument: null, filter: null }], []]);
});

test.each([
  ['a star of left joins', (i) => `LEFT JOIN u u${i + 1} ON u${i + 1}.a = u0.a`, ''],
  ['a chain of left joins', (i) => `LEFT JOIN u u${i + 1} ON u${i + 1}.a = u${i}.b`, ''],
  ['NOT EXISTS', (i) => `AND NOT EXISTS (SELECT FROM t WHERE t.a = u0.a + ${i})`, 'WHERE true'],
  ['NOT IN', (i) => `AND u0.a + ${i} NOT IN (SELECT n FROM t)`, 'WHERE true'],
])('the plan grows in step with %s', async (_, clause, start) => {
  const sizeAt = async (length) =>
    nodesOf(await planOf(`SELECT u0.a FROM u u0 ${start} ${Array.from({ length }, (_, i) => clause(i)).join(' ')}`))
      .length;
  expect(await sizeAt(20)).toBeLessThan(2.5 * (await sizeAt(10)));
});

test.each([
  ['u.b > t.b', false],
  ['u.b IS NOT NULL OR u.a = 1', false],
  ['u.b IS NULL', true],
  ['coalesce(u.b, 0) < t.b', true],
])('a left join stays one only if WHERE %s can keep a padded row', async (condition, isOuter) => {
  const nodes = nodesOf(await planOf(`SELECT t.id FROM t LEFT JOIN u ON u.a = t.a WHERE ${condition}`));
  expect(nodes.some(({ kind }) => kind === 'negate')).toBe(isOuter);
});
