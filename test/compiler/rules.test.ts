/** Each rule on a query that has nothing to do with collisions, and on one where it must not fire. DuckDB checks both. */
import { describe, expect, test } from 'vitest';
import { explainSql } from '../../src/compiler/explain.js';
import { churn } from '../support/churn.js';

const HOURLY = "WITH (time_column = 'at', slice = '1 hour', retention = '6 hours')";

async function check(tables, query, draw) {
  const sql = `${tables} CREATE MATERIALIZED VIEW v AS ${query};`;
  await churn(sql, draw);
  return explainSql(sql);
}

describe('helper maps', () => {
  const tables = 'CREATE TABLE r (a INT, b INT); CREATE TABLE s (b INT, c INT); CREATE TABLE t (c INT, d INT);';
  const pair = (first, second) => (below) => ({ [first]: below(9) || null, [second]: below(9) || null });
  const draw = { r: pair('a', 'b'), s: pair('b', 'c'), t: pair('c', 'd') };
  const joined = 'FROM r JOIN s ON s.b = r.b JOIN t ON t.c = s.c';

  test('a sub-join whose key one row determines is stored, so every change is a lookup or one loop', async () => {
    const plan = await check(tables, `SELECT sum(r.a * t.d) AS total ${joined}`, draw);
    expect(plan).toMatch(/^ {2}s_x_t_index\[b\] →/m);
    expect(plan).toMatch(/^ {2}r_x_s_index\[c\] →/m);
    expect(plan).not.toContain('matches × matches');
  });

  test('a sub-join keyed by columns of two unrelated rows is walked instead', async () => {
    const plan = await check(tables, `SELECT r.a, t.d, count(*) AS n ${joined} GROUP BY r.a, t.d`, draw);
    expect(plan).not.toContain('_x_');
    expect(plan).toContain('matches × matches');
  });

  test('a self-join counts the pairs within one batch once', async () => {
    await check(tables, 'SELECT x.a, count(*) AS n FROM r x JOIN r y ON y.a = x.b GROUP BY x.a', { r: draw.r });
  });
});

describe('complement', () => {
  const tables = (nulls) =>
    `CREATE TABLE cars (maker INT, colour INT ${nulls}); CREATE TABLE vans (colour INT ${nulls});`;
  const query = 'SELECT maker, count(*) AS pairs FROM cars JOIN vans ON vans.colour <> cars.colour GROUP BY maker';
  const draw = (colour) => ({
    cars: (below) => ({ maker: below(4), colour: colour(below) }),
    vans: (below) => ({ colour: colour(below) }),
  });

  test('counts the unequal pairs as all less the equal ones', async () => {
    const plan = await check(
      tables('NOT NULL'),
      query,
      draw((below) => below(5)),
    );
    expect(plan).not.toContain('<>');
    expect(plan).toContain('-= Δ');
  });

  test('is not used where an operand may be NULL', async () => {
    const plan = await check(
      tables(''),
      query,
      draw((below) => below(5) || null),
    );
    expect(plan).toContain('<>');
  });

  test('is not used where both operands are read anyway', async () => {
    const pairs =
      'SELECT DISTINCT cars.colour AS a, vans.colour AS b FROM cars JOIN vans ON vans.colour <> cars.colour';
    expect(
      await check(
        tables('NOT NULL'),
        pairs,
        draw((below) => below(5)),
      ),
    ).toContain('<>');
  });
});

describe('bit rows under a deferred bound', () => {
  // For each shop, the customers who spent most there, of those seldom online in the hours that it was open.
  const tables = `
    CREATE TABLE sales (shop TEXT NOT NULL, customer INT NOT NULL, amount INT NOT NULL);
    CREATE TABLE events (who INT NOT NULL, shop TEXT NOT NULL, at TIMESTAMP NOT NULL) ${HOURLY};
    CREATE VIEW spending AS SELECT shop, customer, sum(amount) AS spent FROM sales GROUP BY shop, customer;
    CREATE VIEW open_hours AS SELECT DISTINCT shop, slice FROM events;
    CREATE VIEW online AS SELECT DISTINCT who, slice FROM events;`;
  const query = ({ pairing = 'true', online = 'online', test = 'o.hours < 4', order = 's.spent DESC' }) => `
    SELECT * FROM (
      SELECT s.shop, s.customer, s.spent, o.hours,
             row_number() OVER (PARTITION BY s.shop ORDER BY ${order}, s.customer DESC) AS place
      FROM spending s
      JOIN (SELECT h.shop, c.who, count(*) AS hours FROM open_hours h JOIN ${online} c ON c.slice = h.slice AND ${pairing} GROUP BY 1, 2) o
        ON o.shop = s.shop AND o.who = s.customer
      WHERE ${test}
    ) ranked WHERE place <= 2`;
  const draw = {
    sales: (below) => ({ shop: 'abc'[below(3)], customer: below(24), amount: below(20) - 4 }),
    events: (below, at) => ({ who: below(24), shop: 'aaaabbc'[below(7)], at }),
  };

  test('a count of shared slices is a popcount, tested in order of rank', async () => {
    const plan = await check(tables, query({}), draw);
    expect(plan).toContain('popcount');
    expect(plan).toContain('<= 3');
  });

  test('the order may prefer the lower sum', async () => {
    expect(await check(tables, query({ order: 's.spent' }), draw)).toContain('popcount');
  });

  test('a partition with only one pair needs no bits', async () => {
    const lone = `
      SELECT * FROM (
        SELECT s.shop, s.spent, row_number() OVER (PARTITION BY s.shop ORDER BY s.spent DESC) AS place
        FROM (SELECT shop, sum(amount) AS spent FROM sales GROUP BY shop) s
        JOIN (SELECT h.shop, count(*) AS hours FROM open_hours h
              JOIN (SELECT DISTINCT slice FROM events) c ON c.slice = h.slice GROUP BY 1) o ON o.shop = s.shop
        WHERE o.hours < 4
      ) ranked WHERE place <= 2`;
    expect(await check(tables, lone, draw)).not.toContain('popcount');
  });

  test('other conditions on the pair are tested with it', async () => {
    const variant = { test: 'o.hours BETWEEN 2 AND 4 AND s.spent > 3', pairing: "(h.shop = 'a') <> (c.who < 9)" };
    expect(await check(tables, query(variant), draw)).toContain('popcount');
  });

  test.each([
    ['one side may have several rows in a slice', { online: '(SELECT who, slice FROM events)' }],
    ['the bound is a lower one', { test: 'o.hours >= 2' }],
    ['the bound differs from row to row', { test: 'o.hours <= s.spent' }],
    ['the count is what is ranked', { order: 'o.hours' }],
  ])('the count is stored when %s', async (_, variant) => {
    expect(await check(tables, query(variant), draw)).not.toContain('popcount');
  });
});

describe('slices as partitions', () => {
  const tables = `CREATE TABLE clicks (page INT NOT NULL, visitor INT NOT NULL, at TIMESTAMP NOT NULL) ${HOURLY};`;
  const draw = { clicks: (below, at) => ({ page: below(4), visitor: below(6), at }) };
  const slicedMaps = (plan) => plan.match(/stored and dropped by slice/g).length;

  test('a join on the slice is stored by slice, and only its sum over slices is told of expiry', async () => {
    const plan = await check(
      tables,
      'SELECT a.page, count(*) AS n FROM clicks a JOIN clicks b ON (b.slice, b.visitor) = (a.slice, a.visitor) GROUP BY a.page',
      draw,
    );
    expect(slicedMaps(plan)).toBe(3);
    expect(plan.match(/expiry runs it too/g)).toHaveLength(1);
  });

  test('a join across slices takes expiring rows as deletes', async () => {
    const plan = await check(
      tables,
      'SELECT a.slice, count(*) AS n FROM clicks a JOIN clicks b ON b.visitor = a.visitor GROUP BY a.slice',
      draw,
    );
    expect(slicedMaps(plan)).toBe(1);
    expect(plan.match(/expiry runs it too/g)).toHaveLength(4);
  });

  test('a sliced join to a sum over its own slices stays exact', async () => {
    const totals = '(SELECT visitor, count(*) AS n FROM clicks GROUP BY visitor)';
    await check(
      tables,
      `SELECT c.slice, sum(t.n) AS n FROM clicks c JOIN ${totals} t ON t.visitor = c.visitor GROUP BY c.slice`,
      draw,
    );
  });
});

describe('prefix sums', () => {
  const tables = 'CREATE TABLE runners (id INT PRIMARY KEY, race INT NOT NULL, seconds DECIMAL(4, 1), weight INT);';
  const draw = {
    runners: (below) => ({
      id: below(60),
      race: below(2),
      seconds: below(12) ? below(30) / 2 : null,
      weight: below(5),
    }),
  };
  const behind = (test) =>
    `SELECT a.id, sum(b.weight) AS ahead FROM runners a JOIN runners b ON b.race = a.race AND ${test} GROUP BY a.id`;

  test.each(['b.seconds < a.seconds', 'b.seconds >= a.seconds'])(
    '%s is a range on both sides of the join',
    async (test) => {
      const plan = await check(tables, behind(test), draw);
      expect(plan.match(/summed where/g)).toHaveLength(2);
    },
  );

  test('a test that mixes both sides in one operand is a loop', async () => {
    expect(await check(tables, behind('b.seconds + a.seconds < 12'), draw)).not.toContain('summed where');
  });
});

describe('shared maps', () => {
  const tables = `
    CREATE TABLE readings (sensor INT, at TIMESTAMP, value INT, PRIMARY KEY (sensor, at)) ${HOURLY};
    CREATE TABLE sensors (sensor INT PRIMARY KEY, room INT);`;
  const draw = {
    readings: (below, at) => ({ sensor: below(6), at, value: below(5) }),
    sensors: (below) => ({ sensor: below(8), room: below(3) }),
  };
  const latest = (by) =>
    `SELECT DISTINCT ON (${by}, slice) sensor, slice AS hour, value FROM readings ORDER BY ${by}, slice, at DESC, sensor`;

  test('DISTINCT ON reads the table, and a join reads its output, where their keys agree', async () => {
    const plan = await check(
      tables,
      `SELECT l.hour, l.sensor, l.value, s.room FROM (${latest('sensor')}) l JOIN sensors s ON s.sensor = l.sensor`,
      draw,
    );
    expect(plan).toContain('of each group of readings');
    expect(plan).not.toContain('top_index');
  });

  test('each keeps a map of its own where they do not', async () => {
    const plan = await check(
      tables,
      `SELECT l.hour, l.value, s.room FROM (${latest('value')}) l JOIN sensors s ON s.sensor = l.sensor`,
      draw,
    );
    expect(plan).toContain('of each group of top_rows');
    expect(plan).toContain('top_index');
  });
});
