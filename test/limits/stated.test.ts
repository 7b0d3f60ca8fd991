/**
 * The limits that the manual states, just under and far over, on the built product under a memory cap.
 * `npm run test:limits` adds the slow ones.
 */
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { eventsOf, eventually, expectProblem, SLICE, START, seen } from '../support/http-server.js';
import { type Product, startProduct } from '../support/product.js';

const MB = 2 ** 20;
const HEAP_MB = 512;
/** Typed arrays and RocksDB lie outside the heap, so the peak of resident memory is checked too. */
const RESIDENT_MB = 1536;
const ROWS = '/v1/tables/locations/rows';
const CSV = { 'content-type': 'text/csv' };

const list = (count: number, item: (index: number) => string, glue = ',') =>
  Array.from({ length: count }, (_, index) => item(index)).join(glue);
const view = (query: string) => `CREATE MATERIALIZED VIEW v AS ${query}`;
const wideTable = (name: string, columns: number) => `CREATE TABLE ${name} (${list(columns, (i) => `c${i} INT`)})`;

let server: Product;

/** One server for the tests of a block, or a new one for each. */
function capped(before: typeof beforeAll, after: typeof afterAll) {
  before(async () => {
    const env = { NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` };
    server = await startProduct({ args: ['--memory', '256MB'], env });
    await server.sql('CREATE TABLE t (a INT)');
  });
  after(() => server.dispose());
  afterEach(async ({ task }) => {
    await server.call('GET', '/v1/status');
    if (process.platform !== 'linux') return;
    const peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, 'utf8'))?.[1]) / 1024;
    if (process.env.LIMITS) console.log(`${Math.round(peak)} MB: ${task.name}`);
    expect(peak).toBeLessThan(RESIDENT_MB);
  });
}

const refusedSql = (sql: string, cause: RegExp, status = 400) =>
  expectProblem(server.request('POST', '/v1/sql', { sql }), status, cause);
const numbers = (table: string, count: number) =>
  server.request('POST', `/v1/tables/${table}/rows`, `a\n${list(count, String, '\n')}`, CSV);

/** Sends a request's head and what is given of its body, reads the answer's status, and then reads no more. */
function opened(head: string, body: string | Buffer = '') {
  const socket = connect(Number(new URL(server.url).port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(`${head}\r\nhost: localhost\r\n\r\n`);
  socket.write(body);
  return new Promise<number>((resolve) => {
    socket.once('readable', () => resolve(Number(String(socket.read(12)).slice(9))));
  });
}

function tally(statuses: number[]) {
  const counts: Record<number, number> = {};
  for (const status of statuses) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

describe('quick', () => {
  capped(beforeAll, afterAll);

  test.each([
    [64, 'POST', ROWS, '[]'],
    [4, 'PUT', '/v1/watches/a', '{}'],
  ])('a body of %i MB', async (size, method, path, json) => {
    await server.call(method, path, json.padEnd(size * MB));
    await expectProblem(server.request(method, path, json.padEnd(size * MB + 1)), 413, new RegExp(`${size} MB`));
    const head = `${method} ${path} HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: ${2 ** 40}`;
    expect(await opened(head)).toBe(413);
  });

  test('headers', async () => {
    const withHeader = (bytes: number) => opened(`GET /healthz HTTP/1.1\r\nx: ${'x'.repeat(bytes)}`);
    expect([await withHeader(16_000), await withHeader(60_000)]).toEqual([200, 431]);
  });

  test('an id, and a label', async () => {
    await server.send('locations', [seen('x'.repeat(256), 0)]);
    await server.watch('x'.repeat(256), { label: 'x'.repeat(1024) });
    await expectProblem(server.request('POST', ROWS, [seen('x'.repeat(30 * MB), 0)]), 400, /256/);
    await expectProblem(server.request('PUT', `/v1/watches/${'x'.repeat(10_000)}`), 400, /256/);
    await expectProblem(server.request('PUT', '/v1/watches/a', { label: 'x'.repeat(3 * MB) }), 400, /1024/);
  });

  test('skipped rows', async () => {
    const skipping = (count: number) => server.request('POST', `${ROWS}?onError=skip`, '{}'.repeat(count));
    expect((await (await skipping(100_000)).json()).rejected).toHaveLength(100_000);
    await expectProblem(skipping(10_000_000), 400, /over 100000 rows/);
  });

  const doubling = (count: number) =>
    `WITH c0 AS (SELECT a FROM t), ${list(count, (i) => `c${i + 1} AS (SELECT a FROM c${i} UNION ALL SELECT a FROM c${i})`)}
     SELECT a FROM c${count}`;
  const stacked = (count: number) =>
    `WITH c0 AS (SELECT a FROM t), ${list(count, (i) => `c${i + 1} AS (SELECT DISTINCT a + 1 AS a FROM c${i})`)} SELECT a FROM c${count}`;
  const joined = (count: number) => `SELECT a FROM t ${list(count - 1, (i) => `JOIN t x${i} USING (a)`, ' ')}`;
  const windowed = (slices: number) =>
    `CREATE TABLE v (at TIMESTAMP NOT NULL) WITH (time_column = 'at', slice = '1 second', retention = '${slices} seconds')`;

  test.each<[string, (size: number) => string, number, number, RegExp]>([
    ['size', (n) => view('SELECT a FROM t').padEnd(n), MB, 3 * MB, /longer than/],
    ['nested sums', (n) => view(`SELECT ${list(n, () => 'a', '+')} AS a FROM t`), 190, 200_000, /nested|stack/],
    ['nested unions', (n) => view(list(n, () => 'SELECT a FROM t', ' UNION ALL ')), 190, 30_000, /nested|stack/],
    ['CUBE', (n) => view(`SELECT count(*) FROM t GROUP BY CUBE (${list(n, (i) => `a + ${i}`)})`), 8, 60, /grouping/],
    ['plan', (n) => view(doubling(n)), 11, 80, /parts/],
    ['levels of a plan', (n) => view(stacked(n)), 148, 15_000, /600 levels/],
    ['inputs of a join', (n) => view(joined(n)), 48, 90, /48 inputs/],
    ['columns of a table', (n) => wideTable('v', n), 1600, 60_000, /1600/],
    ['columns of a view', (n) => view(`SELECT ${list(n, (i) => `a AS c${i}`)} FROM t`), 1600, 60_000, /1600/],
    ['slices', windowed, 131_072, 1e9, /131072/],
    ['decimal places', (n) => view(`SELECT a * ${list(n, () => '0.0000000001', '*')} AS a FROM t`), 10, 150, /100/],
  ])('SQL: %s', async (_, statement, under, over, cause) => {
    await refusedSql(statement(over), cause);
    await server.sql(statement(under));
    await server.send('t', [{ a: 1 }]);
    await server.sql(`DROP ${statement(1).startsWith('CREATE TABLE') ? 'TABLE' : 'MATERIALIZED VIEW'} v`);
  });

  test('a small body of empty rows for a wide table', async () => {
    await server.sql(wideTable('wide', 1600));
    await expectProblem(server.request('POST', '/v1/tables/wide/rows', '{}'.repeat(2_000_000)), 413, /20000 rows/);
  });

  test('a view or a write that cannot fit gets 507, and leaves nothing behind', async () => {
    const pairs = 'CREATE MATERIALIZED VIEW pairs AS SELECT x.a AS x, y.a AS y FROM crowd x, crowd y';
    const total = async () => (await server.call('GET', '/v1/views/pairs/rows?sum=x')).sum;
    await server.sql('CREATE TABLE crowd (a INT PRIMARY KEY)');
    await numbers('crowd', 20_000);
    await refusedSql(pairs, /--memory/, 507);
    await server.sql('DELETE FROM crowd WHERE a >= 10');
    await server.sql(pairs);
    await expectProblem(numbers('crowd', 20_000), 507, /--memory/);
    expect(await total()).toBe(10 * 45);
    await server.send('crowd', [{ a: 10 }]);
    expect(await total()).toBe(11 * 55);
  });
});

describe.runIf(process.env.LIMITS)('slow', { timeout: 400_000 }, () => {
  capped(beforeEach, afterEach);

  test('cells of a write', async () => {
    await server.sql(wideTable('wide', 1600));
    expect(await server.call('POST', '/v1/tables/wide/rows', '{}'.repeat(20_000))).toMatchObject({ accepted: 20_000 });
  });

  test('bodies that are held', async () => {
    const head = `POST ${ROWS} HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: ${64 * MB}`;
    const [unfinished, answers] = [Buffer.alloc(63 * MB, ' '), [] as number[]];
    for (let upload = 0; upload < 40; upload++) opened(head, unfinished).then((status) => answers.push(status));
    await eventually(() => answers.length).toBeGreaterThanOrEqual(36);
    expect(Object.keys(tally(answers))).toEqual(['429']);
  });

  test('watches', async () => {
    const watch = (count: number) =>
      server.request('POST', '/v1/tables/watches/rows', `no\n${list(count, (i) => `w${i}`, '\n')}`, CSV);
    await expectProblem(watch(2_000_000), 507, /100000 watches/);
    expect(await (await watch(100_000)).json()).toMatchObject({ accepted: 100_000 });
    await expectProblem(server.request('PUT', '/v1/watches/more'), 507, /100000 watches/);
  });

  test('subscribers', async () => {
    await server.watch('a');
    const answers: number[] = [];
    while (answers.length < 15_000) {
      answers.push(
        ...(await Promise.all(Array.from({ length: 250 }, () => opened('GET /v1/watches/a/events HTTP/1.1')))),
      );
    }
    expect(tally(answers)).toEqual({ 200: 10_000, 429: 5000 });
  });

  test('unread events', async () => {
    await server.sql(
      'CREATE TABLE notes (id INT PRIMARY KEY, note TEXT); CREATE MATERIALIZED VIEW v AS SELECT * FROM notes',
    );
    for (let subscriber = 0; subscriber < 20; subscriber++) await opened('GET /v1/views/v/events HTTP/1.1');
    const subscribersAfter = async (changes: number) => {
      for (let n = 0; n < changes; n++) await server.send('notes', [{ id: 1, note: `${n}`.padEnd(MB / 2, 'x') }]);
      return (await server.call('GET', '/v1/status')).subscribers;
    };
    expect([await subscribersAfter(7), await subscribersAfter(150)]).toEqual([20, 0]);
  });

  test('unread events of all subscribers together', async () => {
    await server.sql(`CREATE TABLE notes (id INT PRIMARY KEY, note TEXT); ${view('SELECT * FROM notes')}`);
    // The share of each is 1 MB. The kernel takes up to 4 MB more, so 7 MB is past it, and within one's own limit.
    await Promise.all(Array.from({ length: 256 }, () => opened('GET /v1/views/v/events HTTP/1.1')));
    let id = 0;
    const subscribersAfter = async (megabytes: number) => {
      for (; id < megabytes * 16; id++) await server.send('notes', [{ id, note: `${id}`.padEnd(MB / 16 - 100, 'x') }]);
      return (await server.call('GET', '/v1/status')).subscribers;
    };
    expect([await subscribersAfter(1), await subscribersAfter(7)]).toEqual([256, 0]);
  });

  test('writes that wait for the engine', async () => {
    // A body of 32 KB becomes 50 MB of columns, so it is the queue that fills, and not the room for bodies.
    await server.sql(wideTable('wide', 400));
    const head = 'POST /v1/tables/wide/rows HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 32000';
    const atOnce = async (count: number) =>
      tally(await Promise.all(Array.from({ length: count }, () => opened(head, '{}'.repeat(16_000)))));
    expect(await atOnce(4)).toEqual({ 200: 4 });
    const { 200: applied, ...others } = await atOnce(60);
    expect(others).toEqual({ 429: 60 - applied });
    expect((await server.call('GET', '/v1/status')).tables.at(-1).accepted).toBe((4 + applied) * 16_000);
  });

  test('idempotency keys', async () => {
    const accepted = async () => (await server.call('GET', '/v1/status')).tables.at(-1).accepted;
    const agent = new Agent({ keepAlive: true, maxSockets: 500 });
    onTestFinished(() => agent.destroy());
    const send = (key: number) =>
      new Promise((resolve, reject) => {
        const options = { method: 'POST', agent, headers: { ...CSV, 'idempotency-key': key } };
        request(`${server.url}/v1/tables/t/rows`, options, (answer) => resolve(answer.resume()))
          .on('error', reject)
          .end('a\n1');
      });
    let sent = 0;
    async function sendUntil(count: number) {
      while (sent < count) await Promise.all(Array.from({ length: 500 }, () => send(sent++)));
    }
    async function isRemembered(key: number) {
      const before = await accepted();
      await send(key);
      return (await accepted()) === before;
    }
    await sendUntil(100_000);
    expect([await accepted(), await isRemembered(0)]).toEqual([100_000, true]);
    await sendUntil(300_000);
    expect([await isRemembered(200_000), await isRemembered(199_999)]).toEqual([true, false]);
  });

  test.each([
    [
      'one object with a million records in a slice',
      1_000_000,
      (i: number) => `a,${START + (i % SLICE)},1,${i % 7}`,
      1,
    ],
    ['one place with 200,000 objects in a slice', 200_000, (i: number) => `o${i},${START + i},1,0`, 20],
  ])('%s', async (_, count, record, listed) => {
    await server.watch('b');
    await server.send('locations', [seen('b', 0, '0')]);
    const csv = `no,ct,lac,ci\n${list(count, record, '\n')}`;
    expect(await server.call('POST', ROWS, csv, CSV)).toMatchObject({ accepted: count });
    const other = record(0).split(',')[0];
    expect((await server.watch(other)).top).toHaveLength(listed);
    expect((await server.top('b')).top).toHaveLength(listed);
    expect(await server.call('GET', `/v1/watches/b/candidates/${other}`)).toMatchObject({ collisions: 1 });
    expect(await server.call('POST', '/v1/validate')).toMatchObject({ ok: true, checked: 2 });
    await server.call('DELETE', `/v1/objects/${other}`);
    await server.call('POST', '/v1/tables/locations/clock', { time: START + 672 * SLICE });
    expect((await server.top('b')).top).toEqual([]);
  });

  test('rows that are followed or ordered', async () => {
    await server.sql('CREATE TABLE n (a INT PRIMARY KEY); CREATE MATERIALIZED VIEW v AS SELECT a FROM n');
    await numbers('n', 1_000_000);
    expect((await server.call('GET', '/v1/views/v/rows?order=a.desc')).rows[0]).toEqual({ a: 999_999 });
    expect((await eventsOf(server.request('GET', '/v1/views/v/events')).next()).value?.[1].rows).toHaveLength(1e6);
    await numbers('n', 2_500_000);
    await expectProblem(server.request('GET', '/v1/views/v/rows?order=a.desc'), 413, /1000000 rows/);
    await expectProblem(server.request('GET', '/v1/views/v/events'), 413, /1000000 rows/);
  });

  test('rows that one statement changes', async () => {
    await numbers('t', 4_000_000);
    await refusedSql('DELETE FROM t', /500000 rows/, 413);
    await server.sql('UPDATE t SET a = a + 1 WHERE a < 500000');
  });

  test.each([
    ['GET /v1/views/companions/rows', 1024],
    ['GET /v1/watches/o0/candidates/o1', 64],
    ['GET /v1/objects/o0/top', 8],
    ['POST /v1/validate', 2],
    ['GET /v1/backup', 2],
  ])('at once: %s', async (route, limit) => {
    await server.send(
      'locations',
      Array.from({ length: 100 }, (_, index) => seen(`o${index}`, 0)),
    );
    await server.watch('o0');
    const [method, path] = route.split(' ');
    const read = async () => {
      const response = await server.request(method, path);
      await response.arrayBuffer();
      return response.status;
    };
    const atOnce = async (count: number) => tally(await Promise.all(Array.from({ length: count }, read)));
    expect(await atOnce(limit)).toEqual({ 200: limit });
    // Requests that follow each other on one connection begin before any of them is answered.
    const head = `${route} HTTP/1.1`;
    await opened(head, `${head}\r\nhost: localhost\r\n\r\n`.repeat(limit + 4000));
    await eventually(async () => (await server.request('GET', '/metrics')).text()).toContain('status="429"');
  });

  test('time to arrive, and time to stall', async () => {
    await server.sql(`CREATE TABLE notes (note TEXT); ${view('SELECT * FROM notes')}`);
    await server.send('notes', Array(60).fill({ note: 'x'.repeat(MB / 2) }));
    expect(await opened('GET /v1/views/v/events HTTP/1.1')).toBe(200);
    const subscribers = async () => (await server.call('GET', '/v1/status')).subscribers;
    const unfinished = opened(`POST ${ROWS} HTTP/1.1\r\ncontent-type: text/csv\r\ncontent-length: 100`);
    expect(await Promise.race([unfinished, sleep(100_000).then(subscribers)])).toBe(1);
    expect([await unfinished, await subscribers()]).toEqual([408, 0]);
  });

  test('backfills', async () => {
    const begin = (id: number) => opened(`PUT /v1/backfills/${id} HTTP/1.1`);
    expect(tally(await Promise.all(Array.from({ length: 3000 }, (_, id) => begin(id))))).toEqual({
      200: 1000,
      429: 2000,
    });
  });

  test('tables and views', async () => {
    const tables = (count: number) => list(count, (i) => `CREATE TABLE t${i} (a INT)`, ';');
    await refusedSql(tables(30_000), /1000 tables/);
    await server.sql(tables(980));
  });

  test('values and plans of one request', async () => {
    await server.sql(`INSERT INTO t VALUES ${list(160_000, () => '(1)')}`);
    await refusedSql(
      list(900, (i) => `CREATE VIEW v${i} AS SELECT a FROM t GROUP BY CUBE (a, ${list(7, (j) => `a + ${j}`)})`, ';'),
      /500000/,
    );
  });
});
