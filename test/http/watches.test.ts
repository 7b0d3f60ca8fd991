import { expect, test, vi } from 'vitest';
import { Client, path } from '../../src/cli/client.js';
import { BACKFILL_LEASE_MS } from '../../src/http/protocol.js';
import type { TopDocument } from '../../src/service/api.js';
import { eventsOf, eventually, expectProblem, httpServer, SLICE, START, seen } from '../support/http-server.js';
import { expectedTop } from '../support/oracle.js';

const RECORDS = [seen('a', 0), seen('b', 0), seen('c', 0), seen('a', 1), seen('b', 1), seen('c', 1, 'elsewhere')];

test('a watch is registered over history, changed, listed and removed', async () => {
  const { request, call, send, top } = await httpServer();
  await send('locations', RECORDS);
  const created = await request('PUT', '/v1/watches/a');
  expect([created.status, (await created.json()).top]).toEqual([201, expectedTop(RECORDS, 'a')]);
  const changed = await request('PUT', '/v1/watches/a', { maxMismatches: 0, label: 'van' });
  expect([changed.status, (await changed.json()).top]).toEqual([200, expectedTop(RECORDS, 'a', { maxMismatches: 0 })]);
  expect((await top('a')).top).toHaveLength(1);
  expect(await call('GET', '/v1/watches')).toEqual({ watches: [{ no: 'a', maxMismatches: 0, label: 'van' }] });

  expect((await request('DELETE', '/v1/watches/a')).status).toBe(204);
  for (const route of ['top', 'events', 'candidates/b']) {
    await expectProblem(request('GET', `/v1/watches/a/${route}`), 404, /not watched/);
  }
  await expectProblem(request('DELETE', '/v1/watches/a'), 404, /not watched/);
});

test('settings are never guessed at', async () => {
  const { request, call } = await httpServer();
  const put = (body: unknown, headers?: Record<string, string>) => request('PUT', '/v1/watches/a', body, headers);
  await expectProblem(put({ max_mismatches: 3 }), 400, /no field "max_mismatches".*maxMismatches/);
  for (const maxMismatches of [null, '3', -1, 1.5, 2 ** 31])
    await expectProblem(put({ maxMismatches }), 400, /^maxMismatches must/);
  await expectProblem(put('{"label":'), 400, /not JSON/);
  await expectProblem(put(Buffer.from('{"label":"caf\xe9"}', 'latin1')), 400, /utf-8/);
  await expectProblem(put('null'), 400, /must be object/);
  await expectProblem(put('{}', { 'content-type': 'application/x-www-form-urlencoded' }), 415, /application\/json/);
  expect(await call('GET', '/v1/watches')).toEqual({ watches: [] });
  expect((await put('')).status).toBe(201);
});

test('any id works in a path', async () => {
  const { url, send, request } = await httpServer();
  const client = new Client(url);
  const ids = [
    'a/b',
    '..',
    '.',
    '../top',
    '100%',
    '%41',
    'a b+c',
    '?x=1#y',
    ';',
    '*',
    ':no',
    '__proto__',
    '東京🚢',
    'é'.repeat(128),
  ];
  await send(
    'locations',
    ids.map((no) => seen(no, 0)),
  );
  for (const [index, no] of ids.entries()) {
    const other = ids[(index + 1) % ids.length];
    await client.call('PUT', path`/v1/watches/${no}`);
    const document = await client.call<TopDocument>('GET', path`/v1/watches/${no}/top`);
    expect([document.watched, document.top.length]).toEqual([no, ids.length - 1]);
    expect(await client.call('GET', path`/v1/watches/${no}/candidates/${other}`)).toMatchObject({
      candidate: other,
      collisions: 1,
    });
  }
  await expectProblem(request('PUT', `/v1/watches/${'x'.repeat(257)}`), 400, /256/);
  await expectProblem(request('PUT', `/v1/watches/${'x'.repeat(20_000)}`), 431, /16 KB/);
  await expectProblem(request('PUT', '/v1/watches/'), 400, /empty/);
  await expectProblem(request('DELETE', '/v1/objects/'), 400, /empty/);
  await expectProblem(request('PUT', '/v1/watches/100%'), 400, /%25/);
});

test('events give the current document, every later one, and the end of the watch', async () => {
  const { request, call, send, watch, top } = await httpServer();
  const expected = [['message', await watch('a')]];
  const events = eventsOf(request('GET', '/v1/watches/a/events'));
  const received = [(await events.next()).value];
  for (let slice = 0; slice < 20; slice++) {
    await send('locations', [seen('a', slice), seen('b', slice)]);
    expected.push(['message', await top('a')]);
    await send('locations', [seen('far', slice, 'elsewhere')]);
  }
  await call('DELETE', '/v1/watches/a');
  for await (const event of events) received.push(event);
  expect(received).toEqual([...expected, ['removed', { watched: 'a' }]]);
});

test('evidence and scans explain a dropped candidate', async () => {
  const { call, send, watch, request } = await httpServer();
  await send('locations', RECORDS);
  await watch('c', { maxMismatches: 0 });
  expect(await call('GET', '/v1/watches/c/candidates/a')).toMatchObject({
    collisions: 1,
    mismatches: 1,
    slices: [
      { slice: new Date(START).toISOString(), collision: true, mismatch: false },
      { collision: false, mismatch: true, watched: { last: { lac: '1', ci: 'elsewhere' } } },
    ],
  });
  expect((await call('GET', '/v1/objects/c/top')).empty).toMatchObject({ reason: 'all-dropped', best: { no: 'a' } });
  const bounded = `from=${START}&until=2024-01-01T01:00:00Z&slice=30m&maxMismatches=none&limit=1`;
  const question = { origin: START, sliceMs: 2 * SLICE, maxMismatches: Infinity, limit: 1 };
  expect((await call('GET', `/v1/objects/c/top?${bounded}`)).document.top).toEqual(expectedTop(RECORDS, 'c', question));
  for (const query of ['from=soon', 'slice=0', 'slice=wide', 'limit=-1', 'limit=1&limit=2', 'max=1']) {
    await expectProblem(request('GET', `/v1/objects/c/top?${query}`), 400, /./);
  }
});

test('a late retry of a watch or an erasure is not applied again', async () => {
  const { call, request, send, watch, top } = await httpServer();
  const key = { 'idempotency-key': 'once' };
  await call('PUT', '/v1/watches/a', {}, key);
  await call('DELETE', '/v1/watches/a');
  await request('PUT', '/v1/watches/a', {}, key);
  expect(await call('GET', '/v1/watches')).toEqual({ watches: [] });

  await send('locations', RECORDS);
  await watch('a');
  await call('DELETE', '/v1/objects/b', undefined, key);
  await watch('b');
  await call('DELETE', '/v1/objects/b', undefined, key);
  expect((await top('a')).top).toMatchObject([{ no: 'c' }]);
  expect((await top('b')).watched).toBe('b');
});

test('the audit trail names who reached an object, by every route', async () => {
  const { call, request, send, sql, watch, top } = await httpServer({
    tokens: [{ name: 'ada', token: 't', roles: ['admin'] }],
  });
  await send('locations', RECORDS);
  await watch('a');
  await top('a');
  await (await request('GET', '/v1/watches/a/events')).body?.cancel();
  await call('GET', '/v1/watches/a/candidates/b');
  await call('GET', '/v1/objects/a/top');
  await call('GET', '/v1/views/companions/rows?watched=gte.a&watched=lte.a&rank=eq.1');
  await call('POST', '/v1/validate', { watches: ['a'] });
  await call('DELETE', '/v1/watches/a');
  await send('watches', [{ no: 'a' }]);
  await sql("DELETE FROM watches WHERE no = 'a'");
  await call('DELETE', '/v1/objects/a');

  const { entries } = await call('GET', '/v1/audit?object=a');
  expect(
    entries.reverse().map(({ actor, action, route }: Record<string, string>) => `${actor} ${action} ${route}`),
  ).toEqual([
    'ada watch PUT /v1/watches/:no',
    'ada query GET /v1/watches/:no/top',
    'ada query GET /v1/watches/:no/events',
    'ada query GET /v1/watches/:no/candidates/:other',
    'ada query GET /v1/objects/:no/top',
    'ada query GET /v1/views/:view/rows',
    'ada query POST /v1/validate',
    'ada unwatch DELETE /v1/watches/:no',
    'ada watch POST /v1/tables/:table/rows',
    'ada unwatch POST /v1/sql',
    'ada erase DELETE /v1/objects/:no',
  ]);
  expect((await call('GET', '/v1/audit?object=b')).entries).toHaveLength(1);
});

test('lists are catching up while any backfill lasts, and a forgotten one lapses', async () => {
  const { url, call, watch, top, service } = await httpServer();
  await watch('a');
  await call('PUT', '/v1/backfills/first');
  expect(await new Client(url).backfilling(async () => 'done')).toBe('done');
  expect((await top('a')).catchingUp).toBe(true);
  await call('DELETE', '/v1/backfills/first');
  expect((await top('a')).catchingUp).toBe(false);

  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  try {
    for (let renewals = 0; renewals < 2; renewals++) {
      await new Client(url).call('PUT', '/v1/backfills/forgotten');
      vi.advanceTimersByTime(BACKFILL_LEASE_MS - 1);
    }
    await service.watch('b');
    expect(service.top('a')?.catchingUp).toBe(true);
    vi.advanceTimersByTime(1);
  } finally {
    vi.useRealTimers();
  }
  await eventually(() => service.top('a')?.catchingUp).toBe(false);
});
