import { once } from 'node:events';
import { request as startRequest } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Client } from '../../src/cli/client.js';
import { LIMITS } from '../../src/http/limits.js';
import { MAX_ROWS_BYTES } from '../../src/http/protocol.js';
import { Refusal } from '../../src/rows/refusal.js';
import { eventsOf, eventually, expectProblem, httpServer, rawRequest, seen } from '../support/http-server.js';

const ROWS = '/v1/tables/locations/rows';

const padded = (json: unknown, size: number) => Buffer.from(JSON.stringify(json).padEnd(size));

function lower(limits: Partial<typeof LIMITS>) {
  const before = { ...LIMITS };
  Object.assign(LIMITS, limits);
  onTestFinished(() => void Object.assign(LIMITS, before));
}

test('a body may fill its limit, and no more', async () => {
  const { url, call, request } = await httpServer();
  expect(await call('POST', ROWS, padded([seen('a', 0)], MAX_ROWS_BYTES))).toMatchObject({ accepted: 1 });
  await expectProblem(request('POST', ROWS, padded([], MAX_ROWS_BYTES + 1)), 413, /64 MB/);
  await call('PUT', '/v1/watches/a', padded({}, LIMITS.jsonBodyBytes));
  await expectProblem(request('PUT', '/v1/watches/a', padded({}, LIMITS.jsonBodyBytes + 1)), 413, /4 MB/);

  const post = (path: string, headers: object, body?: string) =>
    rawRequest(
      url,
      { method: 'POST', path, headers: { 'content-type': 'application/json', connection: 'keep-alive', ...headers } },
      body,
    );
  expect((await post(ROWS, { 'content-length': 2 ** 40 })).statusCode).toBe(413);
  expect(
    (await post('/v1/sql', { 'transfer-encoding': 'chunked' }, ' '.repeat(3 * LIMITS.jsonBodyBytes))).statusCode,
  ).toBe(413);
});

test('unfinished uploads hold bounded memory, and nothing of one that breaks off is applied', async () => {
  lower({ heldBodyBytes: 100_000 });
  const { url, request, call } = await httpServer();
  const upload = startRequest(url + ROWS, { method: 'POST', headers: { 'content-type': 'application/x-ndjson' } });
  upload.on('error', () => {}).write(padded(seen('half', 0), 90_000));
  const send = () => request('POST', ROWS, padded([], 20_000));
  await eventually(async () => (await send()).headers.get('retry-after')).toBe('1');

  const retried = new Client(url).call('POST', ROWS, {
    body: padded([seen('whole', 0)], 20_000),
    headers: { 'content-type': 'application/json' },
  });
  await expectProblem(send(), 429, /Try again/);
  upload.destroy();
  expect(await retried).toMatchObject({ accepted: 1 });
  expect((await call('GET', '/v1/status')).tables[0].rows).toBe(1);
});

test('the list of skipped rows is bounded', async () => {
  lower({ rejectedRows: 3 });
  const { call, request } = await httpServer();
  expect((await call('POST', `${ROWS}?onError=skip`, [{}, {}, {}])).rejected).toHaveLength(3);
  await expectProblem(request('POST', `${ROWS}?onError=skip`, [{}, {}, {}, {}]), 400, /over 3 rows are bad/);
});

test('a subscriber past the limit is refused until another leaves', async () => {
  lower({ subscribers: 2 });
  const { request, watch } = await httpServer();
  await watch('a');
  const subscribe = () => request('GET', '/v1/watches/a/events');
  const open = [await subscribe(), await request('GET', '/v1/views/companions/events')];
  await expectProblem(subscribe(), 429, /2 subscribers/);
  await open[1].body?.cancel();
  await eventually(async () => (await subscribe()).status).toBe(200);
  expect(open[0].status).toBe(200);
});

test('a subscriber that reads nothing is cut off, and one that reads misses nothing', async () => {
  lower({ backlogBytes: 2 ** 20 });
  const { url, call, request, send, sql } = await httpServer();
  await sql('CREATE TABLE t (id INT PRIMARY KEY, n INT, note TEXT); CREATE MATERIALIZED VIEW v AS SELECT * FROM t');
  await send(
    't',
    Array.from({ length: 2000 }, (_, id) => ({ id, n: 0, note: 'x'.repeat(200) })),
  );
  (await rawRequest(url, { path: '/v1/views/v/events' })).on('error', () => {});
  const reader = eventsOf(request('GET', '/v1/views/v/events'));
  await reader.next();

  for (let n = 1; (await call('GET', '/v1/status')).subscribers === 2; n++) {
    expect(n).toBeLessThan(100);
    await sql(`UPDATE t SET n = ${n}`);
    expect((await reader.next()).value?.[1].inserts[0].n).toBe(n);
  }
  expect(await (await request('GET', '/metrics')).text()).toContain('cotrail_subscribers_cut_off_total 1');
});

test('a download waits for its reader, and lets go of its source when the reader stalls', async () => {
  lower({ stallMs: 300 });
  let [chunks, released] = [0, false];
  async function* backup() {
    try {
      for (; ; chunks++) yield Buffer.alloc(2 ** 20);
    } finally {
      released = true;
    }
  }
  const { url } = await httpServer({ overrides: { backup } });
  (await rawRequest(url, { path: '/v1/backup' })).on('error', () => {});
  await eventually(() => released).toBe(true);
  expect(chunks).toBeLessThan(64);
});

test('a download that fails halfway cannot be taken for a whole one', async () => {
  async function* backup() {
    yield Buffer.alloc(2 ** 20);
    throw new Refusal('unavailable', 'a block is damaged');
  }
  const { request } = await httpServer({ overrides: { backup } });
  await expect(request('GET', '/v1/backup').then((response) => response.arrayBuffer())).rejects.toThrow();
  expect((await request('GET', '/healthz')).status).toBe(200);
});

test('long reads past their limit are refused, not queued', async () => {
  const finishers: (() => void)[] = [];
  const validate = () => new Promise<never>((resolve) => finishers.push(() => resolve({ ok: true } as never)));
  const { request } = await httpServer({ overrides: { validate } });
  const running = Array.from({ length: LIMITS.validations }, () => request('POST', '/v1/validate'));
  await eventually(() => finishers.length).toBe(LIMITS.validations);
  await expectProblem(request('POST', '/v1/validate'), 429, /validations are running/);
  for (const finish of finishers) finish();
  for (const response of await Promise.all(running)) expect(response.status).toBe(200);
});

test('with no room to write, the answer is 507 and reads go on', async () => {
  const full = () => Promise.reject(new Refusal('no-room', 'the disk is full'));
  const { request, top, service } = await httpServer({ overrides: { write: full, watch: full, audit: full } });
  await service.watch('a');
  await expectProblem(request('POST', ROWS, [seen('a', 0)]), 507, /disk is full/);
  await expectProblem(request('PUT', '/v1/watches/b'), 507, /disk is full/);
  expect((await top('a')).watched).toBe('a');
  expect(await (await request('GET', '/metrics')).text()).toContain('cotrail_audit_lost_total 1');
});

test('stopping answers the open request, and waits for no idle connection', async () => {
  lower({ drainMs: 2 ** 30 });
  let finish: ((validation: never) => void) | undefined;
  const validate = () => new Promise<never>((resolve) => (finish = resolve));
  const { url, call, close } = await httpServer({ overrides: { validate } });
  const unused = connect(Number(new URL(url).port), '127.0.0.1');
  await once(unused, 'connect');
  const answer = call('POST', '/v1/validate');
  await eventually(() => finish).toBeDefined();
  const closed = close();
  await once(unused, 'close');
  finish?.({ ok: true } as never);
  expect(await answer).toEqual({ ok: true });
  await closed;
});
