import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { KafkaStatus } from '../../src/kafka/api.js';
import { expectProblem, httpServer, START, seen } from '../support/http-server.js';

const doc = (name: string) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), 'utf8');

const kafka = (ready: boolean): KafkaStatus => ({
  ready,
  problems: ready ? [] : ['no broker answers'],
  sources: [{ table: 'locations', topic: 'in', lag: 7, lostOffsets: 0, deadLetters: 2, partitions: [] }],
  outlets: [{ topic: 'out', owed: 1, published: 5 }],
});

test('status, metrics and readiness follow the engine and Kafka', async () => {
  let ready = false;
  const { call, request, send, watch } = await httpServer({ kafkaStatus: () => kafka(ready) });
  await send('locations', [seen('a', 0), seen('b', 0)]);
  await call('POST', '/v1/tables/locations/rows?onError=skip', [seen('old', -700), seen('stray', 1000), {}]);
  await watch('a');

  const status = await call('GET', '/v1/status');
  expect(status).toMatchObject({ watches: 1, lag: 7, failure: null, kafka: { problems: ['no broker answers'] } });
  expect(status.tables[0]).toMatchObject({ name: 'locations', rows: 2, clock: new Date(START + 1000).toISOString() });
  await request('GET', '/metrics');
  const metrics = (await (await request('GET', '/metrics')).text()).split('\n');
  expect(metrics).toEqual(
    expect.arrayContaining([
      'cotrail_rows_accepted_total{table="locations"} 2',
      'cotrail_rows_expired_total{table="locations"} 1',
      'cotrail_rows_waiting_total{table="locations"} 1',
      'cotrail_rows_bad_total{table="locations"} 1',
      'cotrail_kafka_lag{table="locations",topic="in"} 7',
      'cotrail_kafka_dead_letters_total{table="locations",topic="in"} 2',
      'cotrail_kafka_ready 0',
      'cotrail_watches 1',
      'cotrail_write_seconds_count 2',
    ]),
  );
  const served = metrics.flatMap((line) => /^# TYPE (cotrail_\w+)/.exec(line)?.[1] ?? []);
  expect(new Set(doc('operations.md').match(/cotrail_[a-z_]+/g))).toEqual(new Set(served));

  await expectProblem(request('GET', '/readyz'), 503, /Kafka/);
  expect((await request('GET', '/healthz')).status).toBe(200);
  ready = true;
  expect((await request('GET', '/readyz')).status).toBe(200);
});

test('logs and metrics hold no token, id or place, whatever goes wrong', async () => {
  const evidence = (no: string) => Promise.reject(new TypeError(`cannot read ${no}\n    at ${no}`));
  const tokens = [{ name: 'ada', token: 'secret-token', roles: ['admin' as const] }];
  const { request, send, watch, logged } = await httpServer({ tokens, overrides: { evidence } });
  await send('locations', [seen('secret-id', 0, 'secret-place')]);
  await watch('secret-id');
  const fault = await expectProblem(request('GET', '/v1/watches/secret-id/candidates/secret-other'), 500, /fault/);
  await request('GET', '/v1/watches/secret-other/top');
  await request('GET', '/v1/secret-id?token=secret-token');
  await request('GET', '/v1/watches/secret-id%/top');
  await request('GET', '/v1/status', undefined, { authorization: 'Bearer secret-guess' });
  await request('POST', '/v1/tables/locations/rows', [{ ...seen('secret-id', 0), ct: 'secret-place' }]);
  await request('POST', '/v1/tables/secret-id/rows', []);
  await request('POST', '/v1/sql', { sql: "DELETE 'secret-id'" });

  expect(logged).toHaveLength(8);
  expect(JSON.parse(logged[0])).toMatchObject({
    route: 'GET /v1/watches/:no/candidates/:other',
    fault: { name: 'TypeError' },
  });
  expect([JSON.stringify(fault), ...logged, await (await request('GET', '/metrics')).text()].join()).not.toContain(
    'secret',
  );
});

test('OpenAPI and the manual describe every route', async () => {
  const { call, routes } = await httpServer();
  const { openapi, paths } = await call('GET', '/docs');
  expect(openapi).toBe('3.1.0');
  for (const { method, url, summary } of routes) {
    const template = url.replace(/:(\w+)/g, '{$1}');
    expect(paths[template][method.toLowerCase()]).toMatchObject({
      summary,
      responses: { default: { content: { 'application/problem+json': {} } } },
    });
    expect(doc('api.md')).toContain(`\`${method} ${template}\``);
  }
  const { properties } = paths['/v1/status'].get.responses[200].content['application/json'].schema;
  expect(Object.keys(properties).sort()).toEqual(Object.keys(await call('GET', '/v1/status')).sort());
  expect(paths['/v1/watches/{no}'].put.requestBody.required).toBeFalsy();
  expect(paths['/v1/tables/{table}/rows'].post.requestBody.content).toHaveProperty('text/csv');
});

test("only the console's own files are served", async () => {
  const { request } = await httpServer();
  expect((await request('GET', '/')).headers.get('content-security-policy')).toContain("default-src 'none'");
  expect((await request('GET', '/console/main.js')).headers.get('content-type')).toContain('javascript');
  for (const name of ['..%2Fcli%2Fmain.js', 'missing.js', 'main.d.ts'])
    await expectProblem(request('GET', `/console/${name}`), 404, /no such file/);
});
