import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../support/folders.js';
import { eventually, seen } from '../support/http-server.js';
import { cli, restOf, serve, start } from '../support/product.js';

const MEETING = [seen('a', 0), seen('b', 0)];

function fileOf(content: string): string {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, content);
  return file;
}

test('a wrong call exits with 2, says what to do, and touches nothing', async () => {
  const data = join(scratchFolder(), 'data');
  const calls: [string[], RegExp][] = [
    [['serve', '--data', data, '--port', '0', '--host', '0.0.0.0'], /COTRAIL_TOKEN/],
    [['serve', '--data', data, '--port', '0', '--tls-cert', 'cert.pem'], /both --tls-cert and --tls-key/],
    [['serve', '--data', data, '--memory', 'lots'], /512MB/],
    [['serve', '--data', data, '--port', '0', '--topic', 'in'], /--topic .* --brokers/],
    [['validate'], /--url.*--data/],
    [['wach'], /Did you mean watch/],
  ];
  for (const [args, cure] of calls) {
    expect(await cli(args)).toEqual({ status: 2, stdout: '', stderr: expect.stringMatching(cure) });
  }
  expect(existsSync(data)).toBe(false);
});

test('flags come from the environment, and SIGTERM finishes what is open', async () => {
  const sql = fileOf('CREATE MATERIALIZED VIEW total AS SELECT count(*) AS records FROM locations');
  const tokens = fileOf('[{"name": "reader", "token": "r", "roles": ["read"]}]');
  const env = {
    COTRAIL_WINDOW: '3h',
    COTRAIL_SLICE: '',
    COTRAIL_SQL: sql,
    COTRAIL_TOKEN: 'owner',
    COTRAIL_TOKENS: tokens,
  };
  const first = await serve({ env });
  await first.send('locations', MEETING);
  const document = await first.watch('a');
  expect(Date.parse(document.window.until) - Date.parse(document.window.from)).toBe(3 * 3_600_000);
  const events = await restOf(first.url, 'r').request('GET', '/v1/watches/a/events');

  const port = new URL(first.url).port;
  const [sameFolder, samePort, noToken, noZone] = await Promise.all([
    cli(['serve', '--data', first.data, '--port', '0']),
    cli(['serve', '--data', scratchFolder(), '--port', port]),
    cli(['watch', 'a', '--url', first.url]),
    cli(['serve', '--data', scratchFolder(), '--port', '0', '--time-zone', 'Atlantis']),
  ]);
  expect(noZone).toMatchObject({ status: 1, stderr: expect.stringContaining('Atlantis') });
  expect(sameFolder).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^cotrail: .*(in use|another)[^\n]*\n$/),
  });
  expect(samePort).toMatchObject({ status: 1, stderr: expect.stringMatching(/^cotrail: .*--port\.\n$/) });
  expect(noToken).toMatchObject({ status: 1, stderr: expect.stringMatching(/^cotrail: .*COTRAIL_TOKEN\.\n$/) });

  expect(await first.stop()).toMatchObject({ status: 0, stdout: '' });
  expect(await events.text()).toContain('"watched":"a"');
  const second = await serve({ data: first.data, env });
  expect((await second.top('a')).top).toEqual(document.top);
  expect((await second.call('GET', '/v1/views/total/rows')).rows).toEqual([{ records: 2 }]);
});

test('HTTPS serves a client that trusts the certificate', async () => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(scratchFolder(), name));
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' });
  const { url } = await serve({ args: ['--tls-cert', cert, '--tls-key', key], ready: false });
  expect(url).toMatch(/^https:/);
  expect(await cli(['watch', 'a', '--url', url])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('NODE_EXTRA_CA_CERTS'),
  });
  expect(await cli(['watch', 'a', '--url', url], { NODE_EXTRA_CA_CERTS: cert })).toMatchObject({ status: 0 });
});

test('watch prints a table that an id cannot disturb, and follows changes', async () => {
  const server = await serve();
  await server.send('locations', [...MEETING, seen('c\x1b[2Jd', 0)]);
  const { stdout } = await cli(['watch', 'a', '--url', server.url]);
  expect(stdout.split('\n').slice(1, 4)).toEqual([
    'rank  object       collisions  mismatches',
    '   1  b                     1           0',
    '   2  c\\u001b[2Jd           1           0',
  ]);

  const follower = start(['watch', 'a', '--follow', '--json'], { COTRAIL_URL: server.url });
  onTestFinished(() => void follower.child.kill());
  await follower.printed(/"collisions":1/);
  await server.send('locations', [seen('a', 1), seen('b', 1)]);
  await server.call('DELETE', '/v1/watches/a');
  const followed = await follower.exited;
  expect(followed.status).toBe(0);
  expect(
    followed.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).top[0].collisions),
  ).toEqual([1, 2]);
});

test('a backup of a running server restores to the same lists, which validate', async () => {
  const server = await serve();
  await server.send('locations', MEETING);
  const before = await server.watch('a');
  const folder = scratchFolder();
  const [file, data] = [join(folder, 'backup'), join(folder, 'data')];
  expect((await cli(['backup', '--url', server.url, file])).status).toBe(0);
  expect(statSync(file).mode & 0o077).toBe(0);
  await server.send('locations', [seen('c', 0)]);
  const later = await server.top('a');
  expect(await cli(['validate', '--url', server.url, '--watch', 'a'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('none'),
  });

  expect((await cli(['restore', file, '--data', data])).status).toBe(0);
  expect(JSON.parse((await cli(['validate', '--data', data, '--json'])).stdout)).toMatchObject({
    ok: true,
    differences: [],
  });
  const restored = await (await serve({ data })).top('a');
  expect(restored.top).toEqual(before.top);
  expect(restored.version).toBeGreaterThan(later.version);
});

test('explain prints the built-in program, or that of a file which may use the built-in tables', async () => {
  expect((await cli(['explain'])).stdout).toContain('companions');
  expect((await cli(['explain', 'schemas/collisions.sql'])).stdout).toContain('companions');
  const file = fileOf('CREATE MATERIALIZED VIEW per_place AS SELECT lac, count(*) FROM locations GROUP BY lac');
  expect(await cli(['explain', file])).toMatchObject({ status: 0, stdout: expect.stringContaining('per_place') });
  expect(await cli(['explain', fileOf('CREATE VIEW v AS\nSELECT FROM WHERE')])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^cotrail: line 2, column 13/),
  });
});

test('the demo shows lists that change, and leaves nothing behind', async () => {
  const temporary = scratchFolder();
  const demo = start(['demo', '--objects', '40', '--port', '0'], { TMPDIR: temporary });
  onTestFinished(() => void demo.child.kill('SIGKILL'));
  const rest = restOf((await demo.printed(/rank +object[\s\S]*Console: (\S+)/))[1]);
  const { watches } = await rest.call('GET', '/v1/watches');
  const versions = () => Promise.all(watches.map(async ({ no }: { no: string }) => (await rest.top(no)).version));
  const before = await versions();
  await eventually(versions).not.toEqual(before);
  expect((await demo.stop('SIGINT')).status).toBe(0);
  expect(readdirSync(temporary)).toEqual([]);
});

test('the manual names every command and flag', async () => {
  const manual = readFileSync(new URL('../../docs/api.md', import.meta.url), 'utf8');
  const commands = [...(await cli(['--help'])).stdout.matchAll(/^ {2}(?!help|cotrail)([a-z]+) /gm)].map(
    ([, name]) => name,
  );
  expect(commands).toHaveLength(10);
  for (const command of commands) {
    expect(manual).toContain(`\`${command}`);
    const flags = (await cli([command, '--help'])).stdout.match(/(?<=^ {2}(-\w, )?)--[a-z-]+/gm) ?? [];
    expect(flags.filter((flag) => !manual.includes(flag))).toEqual([]);
  }
});
