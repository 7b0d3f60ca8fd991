import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseViewQuery } from '../../src/http/view-query.js';
import { Refusal } from '../../src/rows/refusal.js';
import { eventsOf, expectProblem, httpServer, START, seen } from '../support/http-server.js';

const ROWS = '/v1/tables/locations/rows';
const CSV = { 'content-type': 'text/csv; charset=utf-8' };
const SALES = `CREATE TABLE sales (shop TEXT, amount INT);
  CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(amount) FROM sales GROUP BY shop`;

test('rows arrive as JSON, JSON Lines or CSV, with long numbers unrounded', async () => {
  const { call, watch } = await httpServer();
  const row = (no: string) => `{"no": ${no}, "ct": ${START}, "lac": 1, "ci": "a"}`;
  expect(await call('POST', ROWS, `[${row('"w"')}, ${row('89860012345678901234')}]`)).toEqual({
    accepted: 2,
    expired: 0,
    waiting: 0,
  });
  await call('POST', ROWS, `${row('7')}\n`, { 'content-type': 'application/x-ndjson' });
  await call('POST', ROWS, `ci,lac,no,ct\na,1,007,${START}\n`, CSV);
  expect(await call('POST', ROWS, [seen('old', -700)])).toEqual({ accepted: 0, expired: 1, waiting: 0 });
  expect((await watch('w')).top.map(({ no }: { no: string }) => no)).toEqual(['007', '7', '89860012345678901234']);
});

test('a CSV body may be a file as a spreadsheet saved it', async () => {
  const { call, request, watch } = await httpServer();
  const saved = (delimiter: string, no: string) =>
    `"NO",Ct,lac,ci\r\n${no},${START},1,a\r\n`.replaceAll(',', delimiter);
  const bodies = [`\ufeff${saved(';', 'a')}`, saved('\t', 'b'), saved('|', 'c'), `Export, May\n\n${saved(',', 'd')}`];
  for (const body of bodies) expect(await call('POST', ROWS, body, CSV)).toMatchObject({ accepted: 1 });
  expect((await watch('a')).top).toMatchObject([{ no: 'b' }, { no: 'c' }, { no: 'd' }]);
  await expectProblem(request('POST', ROWS, `e,${START},1,a\nno,${START},1,a`, CSV), 400, /no field/);
});

test('one bad row refuses the request, unless it is skipped', async () => {
  const { call, request, watch } = await httpServer();
  const rows = [seen('a', 0), { ...seen('b', 0), ct: 'noon' }, seen('c', 0)];
  expect(await expectProblem(request('POST', ROWS, rows), 400, /row 2, column ct/)).toMatchObject({
    row: 2,
    column: 'ct',
  });
  expect((await watch('a')).top).toEqual([]);
  expect(await call('POST', `${ROWS}?onError=skip`, rows)).toMatchObject({
    accepted: 2,
    rejected: [{ row: 2, reason: expect.stringContaining('noon') }],
  });
  expect((await watch('a')).top).toMatchObject([{ no: 'c' }]);

  await expectProblem(request('POST', `${ROWS}?onError=ignore`, rows), 400, /fail or skip/);
  await expectProblem(request('POST', ROWS, 'a,b', { 'content-type': 'text/plain' }), 415, /text\/csv/);
  await expectProblem(request('POST', ROWS, '[]', { 'content-encoding': 'gzip' }), 415, /Content-Encoding/);
  await expectProblem(request('POST', '/v1/tables/nowhere/rows', []), 404, /no table "nowhere"/);
  await expectProblem(request('PATCH', ROWS, []), 404, /no PATCH/);
});

test('reading flags apply to `locations`, unless the sender has applied them', async () => {
  const { call, watch, send } = await httpServer({ reading: { columns: 'no=imsi', timeZone: 'Asia/Shanghai' } });
  await call('POST', ROWS, 'imsi,ct,lac,ci\na,2024-01-01 08:00:00,1,a', CSV);
  await call('POST', `${ROWS}?reading=none`, 'no,ct,lac,ci\nb,2024-01-01 00:00:00,1,a', CSV);
  await send('watches', [{ no: 'b' }]);
  expect((await watch('a')).top).toMatchObject([{ no: 'b', collisions: 1 }]);
});

test('the clock only moves forward, and history does not wait for it', async () => {
  const { call, request, send } = await httpServer();
  const clock = async () => (await call('GET', '/v1/tables/locations')).clock;
  expect(await clock()).toBeNull();
  await send('locations', [seen('a', 0)]);
  for (const time of ['2024-01-01T01:00:00Z', START / 1000]) await call('POST', '/v1/tables/locations/clock', { time });
  expect(await clock()).toBe(START + 3_600_000);
  await expectProblem(request('POST', '/v1/tables/locations/clock', { time: Date.now() + 3_600_000 }), 400, /ahead/);
  await expectProblem(request('POST', '/v1/tables/locations/clock', {}), 400, /time/);
  expect(await send('locations', [seen('b', 1000)])).toMatchObject({ waiting: 1 });
  expect(await call('POST', `${ROWS}?history=true`, [seen('c', 1001)])).toMatchObject({ accepted: 1, waiting: 0 });
});

test('a repeated Idempotency-Key is applied once', async () => {
  const { call, request, sql } = await httpServer();
  await sql(SALES);
  const key = { 'idempotency-key': 'k' };
  const post = (amount: number) => request('POST', '/v1/tables/sales/rows', [{ shop: 'a', amount }], key);
  for (const response of await Promise.all([post(5), post(5), post(5)]))
    expect(await response.json()).toMatchObject({ accepted: 1 });
  await expectProblem(post(6), 409, /key/i);
  for (let sent = 0; sent < 2; sent++)
    await call('POST', '/v1/sql', { sql: "INSERT INTO sales VALUES ('a', 100)" }, key);
  expect((await call('GET', '/v1/views/totals/rows')).rows).toEqual([{ shop: 'a', sum: 105 }]);
});

test('views are filtered, ordered, summed and streamed', async () => {
  const { call, request, send, sql } = await httpServer();
  await sql(SALES);
  const read = (query: string) => call('GET', `/v1/views/totals/rows?${query}`);
  expect(await read('')).toEqual({ version: expect.any(Number), rows: [] });
  expect((await read('sum=sum')).sum).toBe(0);
  const sales = Array.from({ length: 30_000 }, (_, amount) => ({ shop: `shop.${amount}`, amount }));
  await send('sales', [...sales, { shop: null, amount: -1 }]);

  expect(new Set((await read('')).rows.map(({ shop }: { shop: string }) => shop)).size).toBe(30_001);
  expect((await read('shop=eq.shop.7')).rows).toEqual([{ shop: 'shop.7', sum: 7 }]);
  expect((await read('shop=is.null')).rows).toEqual([{ shop: null, sum: -1 }]);
  expect((await read('sum=gt.2&sum=lte.9&order=sum.desc&limit=2')).rows).toMatchObject([{ sum: 9 }, { sum: 8 }]);
  expect((await read('sum=gte.1&sum=lt.4&sum=sum')).sum).toBe(6);
  await expectProblem(request('GET', '/v1/views/totals/rows?shop=7'), 400, /shop=eq\.VALUE/);
  await expectProblem(request('GET', '/v1/views/totals/rows?town=eq.7'), 400, /no column/);
  for (const route of ['rows', 'events', 'plan'])
    await expectProblem(request('GET', `/v1/views/nowhere/${route}`), 404, /nowhere/);
  expect(await (await request('GET', '/v1/views/totals/plan')).text()).toContain('sales');
  expect(
    await expectProblem(request('POST', '/v1/sql', { sql: 'CREATE VIEW v AS\nSELECT town FROM sales' }), 400, /town/),
  ).toMatchObject({ line: 2, column: 8 });
});

test("a view's events are a snapshot, each change, and its end", async () => {
  const { request, send, sql } = await httpServer();
  await sql(SALES);
  await send('sales', [{ shop: 'a', amount: 1 }]);
  const events = eventsOf(request('GET', '/v1/views/totals/events'));
  const received = [(await events.next()).value];
  await send('sales', [{ shop: 'a', amount: 2 }]);
  await sql('DROP MATERIALIZED VIEW totals');
  for await (const event of events) received.push(event);
  expect(received).toEqual([
    ['snapshot', { version: expect.any(Number), rows: [{ shop: 'a', sum: 1 }] }],
    ['message', { version: expect.any(Number), deletes: [{ shop: 'a', sum: 1 }], inserts: [{ shop: 'a', sum: 3 }] }],
    ['dropped', {}],
  ]);
});

test('any query gives filters or a refusal', async () => {
  const name = fc.oneof(fc.constantFrom('order', 'limit', 'sum'), fc.string());
  const value = fc.tuple(fc.constantFrom('', 'eq.', 'is.', 'gte', '1'), fc.string()).map((parts) => parts.join(''));
  await fc.assert(
    fc.property(fc.dictionary(name, fc.oneof(value, fc.array(value))), (parameters) => {
      try {
        for (const { column, operator, value } of parseViewQuery(parameters).filters) {
          expect([parameters[column]].flat()).toContain(`${operator}.${value}`);
        }
      } catch (error) {
        expect(error).toBeInstanceOf(Refusal);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});
