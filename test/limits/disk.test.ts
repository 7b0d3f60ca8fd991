/** The built product on real RocksDB, whose disk fails. */
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../support/folders.js';
import { eventually, expectProblem, seen } from '../support/http-server.js';
import { type Product, serve } from '../support/product.js';

const ROWS = '/v1/tables/locations/rows';
const canTrace = spawnSync('strace', ['true']).status === 0;

const filesOf = (data: string, ending: string) =>
  readdirSync(join(data, 'rocksdb'))
    .filter((name) => name.endsWith(ending))
    .map((name) => join(data, 'rocksdb', name));

const companions = async (server: Product) => (await server.top('a')).top.map(({ no }) => no);

/** Attaches strace to the server, until the result is called. */
async function trace({ child }: Product, ...options: string[]) {
  const tracer = spawn('strace', ['-f', '-p', `${child.pid}`, ...options]);
  onTestFinished(() => void tracer.kill());
  expect(String((await once(tracer.stderr, 'data'))[0])).toContain('attached');
  return async () => {
    tracer.kill();
    await once(tracer, 'close');
  };
}

test.runIf(canTrace)('a trace shows a write and then a sync before each answer to a writer', async () => {
  const [server, file] = [await serve(), join(scratchFolder(), 'trace')];
  const detach = await trace(server, '-y', '-z', '-e', 'trace=write,writev,fdatasync', '-o', file);
  await server.send('locations', [seen('a', 0), seen('b', 0)]);
  await server.watch('a');
  await server.call('POST', '/v1/tables/locations/clock', { time: seen('a', 1).ct });
  await server.sql('CREATE TABLE t (a INT)');
  await server.sql('INSERT INTO t VALUES (1)');
  await server.call('DELETE', '/v1/watches/a');
  await server.call('DELETE', '/v1/objects/b');
  await detach();
  const calls = readFileSync(file, 'utf8').match(/(write|fdatasync)(?=\(\d+<[^>]*\.log>)|HTTP\/1.1 2/g) ?? [];
  const beforeAnswers = calls.join(' ').split('HTTP/1.1 2').slice(0, -1);
  expect(beforeAnswers).toEqual(Array(7).fill(expect.stringContaining('write fdatasync')));
});

test.runIf(canTrace).each([
  ['write', 'ENOSPC', 507],
  ['write', 'EIO', 503],
  ['fdatasync', 'EIO', 503],
])('while %s gives %s, writes get %i, reads go on, and nothing is lost', async (calls, code, status) => {
  const data = scratchFolder();
  let server = await serve({ data });
  await server.send('locations', [seen('a', 0), seen('before', 0)]);
  await server.watch('a');

  const logs = filesOf(data, '.log').flatMap((path) => ['-P', path]);
  const mend = await trace(server, ...logs, '-e', `inject=${calls}:error=${code}`);
  await expectProblem(server.request('POST', ROWS, [seen('during', 0)]), status, /cannot be written/);
  expect(await companions(server)).toEqual(['before']);
  expect((await server.call('GET', '/v1/views/companions/rows')).rows).toHaveLength(1);
  await mend();
  // RocksDB resumes by itself only after a full disk.
  if (code !== 'ENOSPC') {
    await server.stop();
    server = await serve({ data });
  }

  const again = [seen('during', 0), seen('later', 0)];
  await eventually(async () => (await server.request('POST', ROWS, again)).text()).toContain('"accepted":2');
  await server.stop('SIGKILL');
  expect(await companions(await serve({ data }))).toEqual(['before', 'during', 'later']);
});

test('a damaged block is reported by each route that meets it, and the rest go on', async () => {
  const data = scratchFolder();
  const first = await serve({ data });
  await first.sql('CREATE TABLE t (a DOUBLE PRECISION); CREATE MATERIALIZED VIEW v AS SELECT a FROM t');
  await first.send(
    't',
    Array.from({ length: 20_000 }, (_, index) => ({ a: Math.sqrt(index) })),
  );
  await first.stop();
  // A start moves the checkpoint from the write-ahead files into a table file.
  await (await serve({ data })).stop();
  const [largest] = filesOf(data, '.sst').sort((a, b) => statSync(b).size - statSync(a).size);
  const bytes = readFileSync(largest);
  for (const share of [0.3, 0.7]) bytes[Math.floor(bytes.length * share)] ^= 255;
  writeFileSync(largest, bytes);

  const server = await serve({ data });
  await expectProblem(server.request('GET', '/v1/views/v/rows?sum=a'), 503, /cannot be read.*checksum/);
  await expectProblem(server.request('POST', '/v1/validate'), 503, /cannot be read.*checksum/);
  await expect(server.call('GET', '/v1/backup')).rejects.toThrow(/checksum|terminated/);
  await server.send('locations', [seen('a', 0), seen('b', 0)]);
  await server.watch('a');
  expect(await companions(server)).toEqual(['b']);
});
