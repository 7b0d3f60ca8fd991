import { beforeAll, expect, test } from 'vitest';
import type { Row, ViewEvent, ViewQuery } from '../../src/service/api.js';
import { serviceOn, type TestService } from '../support/in-thread.js';

const SQL = `CREATE TABLE t (id INT PRIMARY KEY, name TEXT, price DECIMAL(30, 2), big BIGINT, ratio DOUBLE PRECISION, day DATE, ok BOOLEAN);
  CREATE MATERIALIZED VIEW v AS SELECT * FROM t;
  CREATE MATERIALIZED VIEW names AS SELECT name FROM t`;
const ROWS = [
  { id: 1, name: '😀', price: '9.50', big: '9007199254740993', ratio: 1e300, day: '2024-01-02', ok: true },
  { id: 2, name: '\uff5e', price: '10.25', big: 2, ratio: 0.5, day: '2024-01-01', ok: false },
  { id: 3, name: '', price: '-0.05', big: '9007199254740992', ratio: -1e300, day: null, ok: null },
  { id: 4, name: null, price: '123456789012345678901234567.89', big: null, ratio: null, day: '2024-01-02', ok: true },
];

let service: TestService;
beforeAll(async () => {
  service = await serviceOn(undefined, { sql: [SQL] });
  await service.send('t', ROWS);
});

const where = (...filters: string[]): ViewQuery => ({
  filters: filters.map((filter) => {
    const [column, operator, value] = filter.split(' ');
    return { column, operator: operator as 'eq', value };
  }),
});
const by = (column: string, descending = false) => ({ column, descending });
const ids = async (query: ViewQuery) => (await service.rows('v', { order: [by('id')], ...query })).map((row) => row.id);

test.each([
  [['price gt 9.5'], [2, 4]],
  [['price eq 9.5'], [1]],
  [['big gte 9007199254740993'], [1]],
  [['big eq 9007199254740992'], [3]],
  [['name gt \uff5e'], [1]],
  [['name eq '], [3]],
  [['name eq nobody'], []],
  [['name is null'], [4]],
  [['ok is false'], [2]],
  [['day eq 2024-01-02', 'id lt 4'], [1]],
  [['id eq 1', 'id eq 2'], []],
  [['ratio lte 0.5'], [2, 3]],
])('the filters %j', async (filters, expected) => {
  expect(await ids(where(...filters))).toEqual(expected);
});

test('rows show their values exactly, and order as in PostgreSQL', async () => {
  expect(await service.rows('v', { order: [by('id')] })).toEqual(ROWS);
  expect(await ids({ order: [by('name')] })).toEqual([3, 2, 1, 4]);
  expect(await ids({ order: [by('price', true)], limit: 3 })).toEqual([4, 2, 1]);
  expect(await ids({ order: [by('day', true), by('big')] })).toEqual([3, 1, 4, 2]);
  expect(await ids({ limit: 0 })).toEqual([]);
});

test('sums are exact, and 0 over no rows', async () => {
  const sum = async (column: string, query = {}) => (await service.viewSum('v', column, query)).sum;
  expect(await sum('price')).toBe('123456789012345678901234587.59');
  expect(await sum('big')).toBe('18014398509481987');
  expect(await sum('ratio')).toBe(0.5);
  expect(await sum('id', { order: [by('id', true)], limit: 2 })).toBe(7);
  expect([await sum('id', where('id gt 9')), await sum('price', where('id eq 9'))]).toEqual([0, '0.00']);
});

test('wrong reads say why', async () => {
  await expect(service.rows('v', where('colour eq red'))).rejects.toThrow(/no column "colour"/);
  await expect(service.rows('v', where('id eq one'))).rejects.toThrow(/filter on id.*not a number/);
  await expect(service.viewSum('v', 'name', {})).rejects.toThrow(/no sum/);
  await expect(service.rows('visits')).rejects.toThrow(/plain view/);
  await expect(service.rows('t')).rejects.toMatchObject({ kind: 'not-found' });
  expect([await service.viewKey('v'), await service.viewKey('names')]).toEqual([['id'], null]);
});

test('a long read streams one point in time while writes go on, and can be given up', async () => {
  const service = await serviceOn(undefined, { sql: [SQL] });
  await service.send(
    't',
    Array.from({ length: 20_000 }, (_, id) => ({ id, name: 'same' })),
  );
  const { pages } = await service.viewRows('names', {});
  const unread = await service.viewRows('v', {});
  const lengths = [
    (await service.rows('v', { limit: 8192 })).length,
    (await service.rows('v', { limit: 5000 })).length,
  ];
  expect(lengths).toEqual([8192, 5000]);
  expect(await service.rows('v', { order: [by('id', true)], limit: 2 })).toMatchObject([
    { id: 19_999 },
    { id: 19_998 },
  ]);
  await service.sql('DELETE FROM t');
  let count = 0;
  for await (const page of pages) count += page.length;
  expect(count).toBe(20_000);
  await unread.pages[Symbol.asyncIterator]().return?.();
  await service.close();
});

test('subscribers who join at any moment get a snapshot and every later change, then word of the drop', async () => {
  const service = await serviceOn(undefined, { sql: [SQL] });
  const streams: ViewEvent[][] = [];
  const pending: Promise<unknown>[] = [];
  for (let n = 0; n < 30; n++) {
    pending.push(service.send('t', [{ id: n % 7, name: `name ${n % 3}` }]));
    const events: ViewEvent[] = [];
    streams.push(events);
    pending.push(service.followView('names', (event) => events.push(event)));
    if (n % 4 === 0) await pending.at(-2);
  }
  await Promise.all(pending);
  const unheard: ViewEvent[] = [];
  (await service.followView('names', (event) => unheard.push(event)))();
  await service.send('t', [{ id: 0, _op: 'delete' }]);
  const names = (rows: Row[]) => rows.map((row) => row.name as string);
  const expected = names(await service.rows('names')).sort();
  await service.sql('DROP MATERIALIZED VIEW names; CREATE MATERIALIZED VIEW names AS SELECT name FROM t');
  await service.send('t', [{ id: 99 }]);

  expect(unheard.map((event) => event.kind)).toEqual(['snapshot']);
  for (const events of streams) {
    expect(events.at(-1)).toEqual({ kind: 'dropped' });
    const held: string[] = [];
    for (const event of events) {
      if (event.kind === 'dropped') continue;
      for (const name of event.kind === 'change' ? names(event.deletes) : []) held.splice(held.indexOf(name), 1);
      held.push(...names(event.kind === 'change' ? event.inserts : event.rows));
    }
    expect(held.sort()).toEqual(expected);
  }
});
