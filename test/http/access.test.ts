import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isLoopback } from '../../src/http/access.js';
import type { Route } from '../../src/http/route.js';
import { parseTokens, ROLES, Tokens } from '../../src/http/tokens.js';
import { Refusal } from '../../src/rows/refusal.js';
import { expectProblem, httpServer, rawRequest, seen } from '../support/http-server.js';
import { restOf } from '../support/product.js';

const TOKENS = [
  { name: 'boss', token: 'admin-secret', roles: ['admin' as const] },
  ...(['read', 'ingest', 'watch'] as const).map((role) => ({ name: role, token: `${role}-secret`, roles: [role] })),
  { name: 'monitor', token: 'none-secret', roles: [] },
];
const CALLERS = ['nobody', 'stranger', 'none', ...ROLES];

const EVERYONE = CALLERS.join(' ');
const ANY_TOKEN = 'none read ingest watch admin';

/** Written out apart from the route table, so that a new route fails until someone has decided who may use it. */
const LET_IN = {
  'GET /v1/watches': 'read watch admin',
  'PUT /v1/watches/:no': 'watch admin',
  'DELETE /v1/watches/:no': 'watch admin',
  'GET /v1/watches/:no/top': 'read watch admin',
  'GET /v1/watches/:no/events': 'read watch admin',
  'GET /v1/watches/:no/candidates/:other': 'read admin',
  'GET /v1/objects/:no/top': 'read admin',
  'DELETE /v1/objects/:no': 'admin',
  'GET /v1/audit': 'admin',
  'GET /v1/tables': 'read ingest watch admin',
  'GET /v1/tables/:table': 'read ingest watch admin',
  'POST /v1/tables/:table/rows': 'ingest admin',
  'POST /v1/tables/:table/clock': 'ingest admin',
  'PUT /v1/backfills/:id': 'ingest admin',
  'DELETE /v1/backfills/:id': 'ingest admin',
  'POST /v1/sql': 'admin',
  'GET /v1/views': 'read admin',
  'GET /v1/views/:view/rows': 'read admin',
  'GET /v1/views/:view/events': 'read admin',
  'GET /v1/views/:view/plan': 'read admin',
  'POST /v1/validate': 'read admin',
  'GET /v1/backup': 'admin',
  'GET /v1/status': ANY_TOKEN,
  'GET /metrics': ANY_TOKEN,
  'GET /docs': ANY_TOKEN,
  'GET /healthz': EVERYONE,
  'GET /readyz': EVERYONE,
  'GET /': EVERYONE,
  'GET /console/:file': EVERYONE,
};

const SAMPLES: Record<string, string> = { table: 'locations', view: 'companions', file: 'main.js' };
const addressOf = ({ url }: Route) => url.replace(/:(\w+)/g, (_, name) => SAMPLES[name] ?? 'x');

test('each route of the table lets in exactly its roles', async () => {
  const { url, routes } = await httpServer({ tokens: TOKENS });
  const letIn: Record<string, string> = {};
  for (const route of routes) {
    const admitted = [];
    for (const caller of CALLERS) {
      const rest = restOf(url, caller === 'nobody' ? undefined : `${caller}-secret`);
      const response = await rest.request(route.method, addressOf(route));
      await response.body?.cancel();
      expect(response.status).toBeLessThan(500);
      if (response.status !== (['nobody', 'stranger'].includes(caller) ? 401 : 403)) admitted.push(caller);
    }
    letIn[`${route.method} ${route.url}`] = admitted.join(' ');
  }
  expect(letIn).toEqual(LET_IN);
});

test('rows for `watches` need the role watch, however the name is spelt', async () => {
  const { url, call } = await httpServer({ tokens: TOKENS });
  const [ingest, watch] = [restOf(url, 'ingest-secret'), restOf(url, 'watch-secret')];
  for (const name of ['watches', '%77atches']) {
    await expectProblem(ingest.request('POST', `/v1/tables/${name}/rows`, [{ no: 'a' }]), 403, /role watch/);
  }
  await expectProblem(ingest.request('POST', '/v1/tables/WATCHES/rows', [{ no: 'a' }]), 404, /no table/);
  await expectProblem(watch.request('POST', '/v1/tables/locations/rows', [seen('a', 0)]), 403, /role ingest/);
  await watch.send('watches', [{ no: 'b' }]);
  expect(await call('GET', '/v1/watches')).toMatchObject({ watches: [{ no: 'b' }] });
});

test('a token counts only whole, and only in its header', async () => {
  const { url, request } = await httpServer({ tokens: TOKENS });
  for (const authorization of [
    'Bearer admin-secre',
    'Bearer admin-secrets',
    'Basic admin-secret',
    'admin-secret',
    'Bearer',
  ]) {
    await expectProblem(request('GET', '/v1/status', undefined, { authorization }), 401, /token/i);
  }
  const refused = await restOf(url).request('GET', '/v1/status?access_token=admin-secret');
  expect([refused.status, refused.headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
  await expectProblem(restOf(url).request('GET', '/nowhere'), 401, /Authorization/);
  const allowed = await request('GET', '/v1/status', undefined, { authorization: 'bearer read-secret' });
  expect([allowed.status, allowed.headers.get('cache-control')]).toEqual([200, 'no-store']);
});

test('with no token, no route but the public ones answers a page of another origin', async () => {
  const { url, routes } = await httpServer();
  const foreign = [
    { origin: 'https://other.example' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1:1' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
    { host: 'other.example', origin: 'http://other.example' },
    { host: '127.0.0.1.other.example' },
  ];
  for (const route of routes.filter(({ access }) => access !== 'public')) {
    for (const headers of foreign) {
      const { statusCode } = await rawRequest(url, { method: route.method, path: addressOf(route), headers });
      expect(statusCode, `${route.method} ${route.url} ${JSON.stringify(headers)}`).toBe(403);
    }
  }
  for (const host of [new URL(url).host, 'localhost:9000', '[::1]:9000']) {
    const headers = { host, origin: `http://${host}`, 'sec-fetch-site': 'same-origin' };
    expect((await rawRequest(url, { path: '/v1/watches', headers })).statusCode).toBe(200);
  }
});

test('with a token, the server answers under any name', async () => {
  const { url } = await httpServer({ tokens: TOKENS });
  const headers = { host: 'cotrail.example', authorization: 'Bearer read-secret' };
  expect((await rawRequest(url, { path: '/v1/watches', headers })).statusCode).toBe(200);
});

test('only loopback addresses count as loopback', () => {
  expect(['127.0.0.1', '127.8.9.1', '::1', 'localhost'].filter((address) => !isLoopback(address))).toEqual([]);
  expect(['0.0.0.0', '::', '', '10.0.0.1', 'localhost.example', '127.0.0.1.example'].filter(isLoopback)).toEqual([]);
});

test('a faulty tokens file is refused without quoting a token', async () => {
  const entry = { name: 'a', token: 'hush', roles: ['read'] };
  const faulty = [
    [],
    {},
    [null],
    [{ ...entry, roles: ['root'] }],
    [{ ...entry, token: '' }],
    [{ ...entry, token: 'hush hush' }],
    [entry, { ...entry, name: 'b' }],
  ];
  for (const json of [...faulty.map((value) => JSON.stringify(value)), '[{"token": hush}]']) {
    expect(() => new Tokens(parseTokens(json)), json).toThrow(Refusal);
    expect(() => new Tokens(parseTokens(json))).not.toThrow(/hush/);
  }
  const good = `\ufeff${JSON.stringify([entry])}`;
  expect(new Tokens(parseTokens(good)).holderOf('hush')).toEqual({ name: 'a', roles: ['read'] });
  await fc.assert(
    fc.property(fc.nat(good.length), fc.nat(8), fc.string({ maxLength: 3 }), (at, cut, junk) => {
      try {
        expect(new Tokens(parseTokens(good.slice(0, at) + junk + good.slice(at + cut))).required).toBe(true);
      } catch (error) {
        expect(error).toBeInstanceOf(Refusal);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});
