/**
 * Views of the shapes that the compiler has rules for, which wholly random queries rarely take. Each
 * choice either keeps a rule's preconditions or just breaks one.
 */
import type { Choices } from './choices.js';
import { HOUR, type Kind, type Table } from './schemas.js';

const column = (name: string, kind: Kind, type: string, nullable = false) => ({ name, kind, type, nullable });

/** `seen`: a was at b. `limits`: a has the bound b. `items`: a has the price b and the amount c. */
export const drawShapeTables = (choices: Choices): Table[] =>
  [
    {
      name: 'seen',
      columns: [
        column('a', 'int', 'INT'),
        choices.pick([
          column('b', 'boolean', 'BOOLEAN'),
          column('b', 'int', 'INT'),
          column('b', 'boolean', 'BOOLEAN', true),
        ]),
        column('at', 'timestamp', 'TIMESTAMP'),
      ],
      key: null,
      window: { sliceMs: HOUR / 3, slices: choices.pick([6, 3, 12, 40]) },
    },
    {
      name: 'limits',
      columns: [column('a', 'int', 'INT'), column('b', 'int', 'INT', choices.percent(20))],
      key: ['a'],
      window: null,
    },
    {
      name: 'items',
      columns: [
        column('a', 'int', 'INT'),
        column('b', 'int', 'BIGINT', choices.percent(30)),
        choices.pick([
          column('c', 'int', 'INT'),
          column('c', 'decimal', 'DECIMAL(24, 3)', true),
          column('c', 'double', 'DOUBLE PRECISION'),
        ]),
      ],
      key: null,
      window: null,
    },
  ].map((table) =>
    table.name === 'seen' && !table.columns[1].nullable && choices.percent(60)
      ? { ...table, key: ['a', 'at', 'b'] }
      : table,
  );

export const drawShapeView = (choices: Choices, _tables: Table[], name: string): string =>
  `CREATE MATERIALIZED VIEW ${name} AS ${choices.pick([pairs, rankedPairs, rankedPairs, inequality, chain])(choices)};`;

const often = <T>(choices: Choices, usual: T, ...rare: T[]): T => (choices.percent(20) ? choices.pick(rare) : usual);

/** For each two objects, a count over the slices in which both were seen. */
function pairs(choices: Choices, driver = often(choices, 'limits w JOIN %x ON x.a = w.a', '%x')): string {
  const last = often(
    choices,
    '(SELECT DISTINCT ON (a, slice) a, slice, b FROM seen ORDER BY a, slice, at DESC, b DESC)',
    '(SELECT a, slice, count(*) AS b FROM seen GROUP BY a, slice)',
    '(SELECT DISTINCT a, slice, b FROM seen)',
  );
  const test = often(
    choices,
    ' FILTER (WHERE x.b <> y.b)',
    '',
    ' FILTER (WHERE x.b = y.b)',
    ' FILTER (WHERE x.b IS DISTINCT FROM y.b)',
    ' FILTER (WHERE x.b < y.b)',
  );
  const where = often(
    choices,
    '',
    ' WHERE x.a <> y.a',
    ' WHERE x.b <> y.b',
    ' WHERE y.a > 0',
    ' WHERE x.b IS NOT NULL',
  );
  return `SELECT x.a AS one, y.a AS other, count(*)${test} AS apart FROM ${driver.replace('%', `${last} `)} JOIN ${last} y ON y.slice = x.slice${where} GROUP BY x.a, y.a`;
}

function rankedPairs(choices: Choices): string {
  const isDriven = !choices.percent(25);
  const driver = isDriven ? 'limits w JOIN %x ON x.a = w.a' : '%x';
  const meetings = `${driver.replace('%', 'seen ')} JOIN seen y ON (y.slice, y.b) = (x.slice, x.b)${often(choices, ' AND y.a <> x.a', '')}`;
  const score = often(choices, 'count(DISTINCT x.slice)', 'count(*)', 'sum(y.a)', 'max(y.a)');
  const bound = isDriven ? often(choices, 'w.b', '1', 'w.b + 1', 's.score') : choices.pick(['1', '0', '2']);
  const order = often(choices, 's.score DESC, s.other', 's.score', 's.other DESC', 'p.apart, s.score DESC');
  const shown = often(choices, 's.score, p.apart', 's.score', 'p.apart, s.score', isDriven ? 'w.b' : '1 AS k');
  return `WITH s AS (SELECT x.a AS one, y.a AS other, ${score} AS score FROM ${meetings} GROUP BY x.a, y.a), p AS (${pairs(choices, driver)})
    SELECT * FROM (SELECT s.one, s.other, ${shown}, row_number() OVER (PARTITION BY s.one ORDER BY ${order}) AS rank
      FROM s JOIN p USING (one, other)${isDriven ? ' JOIN limits w ON w.a = s.one' : ''} WHERE p.apart ${often(choices, '<=', '<', '>=', '=')} ${bound}) q
    WHERE rank <= ${choices.pick([2, 1, 3, 20])}`;
}

function inequality(choices: Choices): string {
  const test = `y.b ${choices.pick(['>', '<', '>=', '<=', '<>'])} ${often(choices, 'x.b', 'x.b + 1', 'x.a')}${often(choices, '', ' AND y.a = x.a', ' AND y.a < x.a', ' AND y.c > 0')}`;
  const inner = choices.pick(['coalesce(sum(y.c), 0)', 'sum(y.c)', 'count(*)', 'count(y.c)', 'max(y.c)']);
  return choices.pick([
    `SELECT sum(x.b * x.c) FROM items x WHERE 0.25 * (SELECT sum(c) FROM items) > (SELECT ${inner} FROM items y WHERE ${test})`,
    `SELECT x.b, (SELECT ${inner} FROM items y WHERE ${test}) AS above FROM items x`,
    `SELECT x.a, ${inner} AS above, sum(x.b * y.c) AS product FROM ${choices.pick(['items', 'limits'])} x JOIN items y ON ${test} GROUP BY x.a`,
  ]);
}

/** Sums of products over a chain of joins. */
function chain(choices: Choices): string {
  const last = choices.pick(['items', 'limits']);
  const sums = choices.several(
    1,
    3,
    (each, i) =>
      `${each.pick(['sum(x.c * z.b)', 'count(*)', 'sum(x.c + y.b)', 'avg(z.b * (1 - x.c))', 'count(z.b)', 'min(x.c)'])} AS s${i}`,
  );
  const keys = choices.pick(['y.a', 'x.a, z.a', 'z.b', 'y.a, y.b']);
  const expiring = often(choices, '', ' JOIN seen e ON e.a = z.a');
  const from = `items x JOIN limits y ON y.a = x.${choices.pick(['a', 'b'])} JOIN ${last} z ON z.a = y.b${expiring}${often(choices, '', ' WHERE x.b <> z.b', ' WHERE z.b > 0')}`;
  return choices.percent(25)
    ? `SELECT ${sums} FROM ${from}`
    : `SELECT ${keys.split(', ').map((key, i) => `${key} AS k${i}`)}, ${sums} FROM ${from} GROUP BY ${keys}`;
}
