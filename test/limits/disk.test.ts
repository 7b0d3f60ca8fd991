/** The built product on real RocksDB, whose disk fails. */
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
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
  ['write', 'ENOSPC', 'the log', 507],
  ['write', 'EIO', 'the log', 503],
  // So the database is closed, and then cannot be opened for writing.
  ['fdatasync', 'EIO', 'any file', 503],
  ['fdatasync,fsync', 'EIO', 'any file', 503],
  ['fdatasync,fsync', 'ENOSPC', 'any file', 507],
])(
  'while %s gives %s for %s, writes get %i and reads go on; then writes resume',
  async (calls, code, files, status) => {
    const data = scratchFolder();
    const first = await serve({ data });
    await first.send('locations', [seen('a', 0), seen('before', 0)]);
    await first.watch('a');
    // So that the scan below must read the disk.
    await first.stop();
    const server = await serve({ data });

    const logs = files === 'the log' ? filesOf(data, '.log').flatMap((path) => ['-P', path]) : [];
    const mend = await trace(server, ...logs, '-e', `inject=${calls}:error=${code}`);
    for (let attempt = 0; attempt < (files === 'the log' ? 1 : 3); attempt++)
      await expectProblem(server.request('POST', ROWS, [seen('during', 0)]), status, /cannot be written/);
    expect((await server.call('GET', '/v1/status')).failure).toMatch(/cannot be written/);
    expect(await server.call('GET', '/v1/objects/a/top')).toMatchObject({ records: 2 });
    expect(await companions(server)).toEqual(['before']);
    expect((await server.call('GET', '/v1/views/companions/rows')).rows).toHaveLength(1);
    await mend();

    const again = [seen('during', 0), seen('later', 0)];
    await eventually(async () => (await server.request('POST', ROWS, again)).text()).toContain('"accepted":2');
    expect((await server.call('GET', '/v1/status')).failure).toBe(null);
    await server.stop('SIGKILL');
    expect(await companions(await serve({ data }))).toEqual(['before', 'during', 'later']);
  },
);

test.runIf(canTrace).each([
  ['another process has opened it', 'fdatasync', async (data: string) => (await serve({ data })).stop()],
  [
    'the disk has dropped writes',
    'fdatasync,fsync',
    (data: string, synced: number) => truncateSync(filesOf(data, '.log')[0], synced),
  ],
])('writes do not resume if meanwhile %s', async (cause, calls, meddle) => {
  const server = await serve();
  await server.send('locations', [seen('a', 0), seen('before', 0)]);
  await server.watch('a');
  const synced = statSync(filesOf(server.data, '.log')[0]).size;
  const write = () => server.request('POST', ROWS, [seen('during', 0)]);
  const mend = await trace(server, '-e', `inject=${calls}:error=EIO`);
  for (let attempt = 0; attempt < 2; attempt++) await expectProblem(write(), 503, /cannot be written/);
  await meddle(server.data, synced);
  await mend();
  for (let attempt = 0; attempt < 2; attempt++) await expectProblem(write(), 503, new RegExp(`${cause}.*Restart`));
  await server.stop('SIGKILL');
  expect(await companions(await serve({ data: server.data }))).toContain('before');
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
