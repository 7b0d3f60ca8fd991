/** `generate`, `top` and `replay`, as a user runs them. */
import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { progressLine } from '../../src/cli/progress.js';
import { folder, save } from '../formats/file-support.js';
import { expectedTop, windowAt } from '../support/oracle.js';
import { cli, serve, start } from '../support/product.js';

const NO = '100000000009';
const WORKLOAD = ['generate', 'city', '--objects', '60', '--days', '0.7'];
let [csv, file, records, expected] = ['', '', [], []];

beforeAll(async () => {
  csv = (await cli(WORKLOAD)).stdout;
  file = save('city.csv', csv);
  const fields = csv
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(','));
  records = fields.map(([no, ct, lac, ci]) => ({ no, ct: ct * 1000, lac, ci }));
  expected = expectedTop(records, NO, windowAt(records.reduce((newest, { ct }) => Math.max(newest, ct), 0)));
  expect(expected.length).toBeGreaterThan(1);
});

async function top(...args) {
  const { stdout, ...rest } = await cli(['top', NO, '--json', ...args], { TMPDIR: folder });
  return { ...rest, top: stdout && JSON.parse(stdout).top };
}

test('the build leaves a command that runs as a program, though npm marks it so only when it first links it', () => {
  const { bin, version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(execFileSync(bin.cotrail, ['--version'], { encoding: 'utf8' })).toBe(`${version}\n`);
});

test('top reads what generate writes, from a pipe too', async () => {
  const packed = join(folder, 'city.jsonl.gz');
  await cli([...WORKLOAD, '--out', packed]);
  expect(JSON.parse(gunzipSync(readFileSync(packed)).toString().split('\n')[0]).no).toBe(records[0].no);
  const piped = start(['top', NO, '-', '--json']);
  piped.child.stdin.end(readFileSync(packed));
  expect(JSON.parse((await piped.exited).stdout).top).toEqual(expected);
});

test('a stray time is a bad row that is shown and saved, and the answer stands', async () => {
  const saved = join(folder, 'bad.jsonl');
  const path = save('stray.csv', csv.replace('\n', '\nx,2025-01-01,1,1\n,1690819200,1,1\n'));
  const { stderr, ...outcome } = await top(path, '--bad-rows', saved);
  expect(outcome).toEqual({ status: 3, top: expected });
  expect(stderr).toMatch(
    /stray\.csv, line 3, column no: has no value\n.*line 2, column ct: .*--until\nSkipped 2 bad rows/,
  );
  expect(readFileSync(saved, 'utf8').trim().split('\n').map(JSON.parse)).toMatchObject([
    { line: 3 },
    { line: 2, text: 'x,2025-01-01,1,1' },
  ]);
  expect(statSync(saved).mode & 0o077).toBe(0);
});

test('a file of ship positions needs one command, and a day-first date names its cure', async () => {
  const ships = save(
    'ships.csv',
    `MMSI;Seen;LAT;LON\n${NO};01/02/2023 10:00;36,851;-76,3\n2;01/02/2023 10:14;36,859;-76,3\n`,
  );
  const flags = [ships, '--columns', 'no=MMSI,ct=Seen', '--grid', '0.01'];
  expect(await top(...flags)).toMatchObject({ status: 1, top: '', stderr: expect.stringContaining('--time-format') });
  expect(await top(...flags, '--time-format', '%d/%m/%Y %H:%M')).toMatchObject({
    status: 0,
    top: [{ no: '2', collisions: 1 }],
  });
});

test.each([
  [['top', NO], /name either files/],
  [['top', NO, 'x.csv', '--from', 'noon'], /--from: "noon" is not a time/],
  [['top', NO, 'x.csv', '--columns', 'who=imsi'], /--columns names "who"/],
  [['replay', 'x.csv'], /--url/],
])('%j is a wrong call', async (args, message) => {
  expect(await cli(args)).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
});

test('replay fills a server, marks its lists meanwhile, and top asks it the same questions as a file', async () => {
  const server = await serve();
  await server.watch(NO);
  const events = await server.request('GET', `/v1/watches/${NO}/events`);
  for (let run = 0; run < 2; run++)
    expect(await cli(['replay', file, '--url', server.url])).toMatchObject({ status: 0 });
  expect(await server.top(NO)).toMatchObject({ catchingUp: false, top: expected });
  let seen = '';
  for await (const text of events.body.pipeThrough(new TextDecoderStream())) {
    seen += text;
    if (seen.includes('"catchingUp":true')) break;
  }
  expect(seen).toContain('"catchingUp":true');

  const [from, until] = [Date.parse('2023-07-31T17:05:00Z'), Date.parse('2023-08-01T03:00:00Z')];
  const bounded = expectedTop(records, NO, {
    from,
    until,
    origin: from,
    sliceMs: 1_800_000,
    maxMismatches: Infinity,
    limit: 7,
  });
  const flags = [
    '--from',
    '2023-07-31 19:05',
    '--until',
    String(until),
    '--time-zone',
    'Europe/Berlin',
    '--slice',
    '30m',
    '--max-mismatches',
    'none',
    '--limit',
    '7',
  ];
  expect(await top('--url', server.url, ...flags)).toMatchObject({ status: 0, top: bounded });
  expect(await top(file, ...flags)).toMatchObject({ status: 0, top: bounded });
});

test('a table with no key counts a file once, and its own reading options apply once', async () => {
  const server = await serve();
  await server.sql(`CREATE TABLE sales (item TEXT, price DECIMAL(9, 2) DEFAULT 1) WITH (columns = 'item=sku');
    CREATE MATERIALIZED VIEW totals AS SELECT item, sum(price) AS total FROM sales GROUP BY item`);
  const sales = save(
    'sales.jsonl',
    '{"sku":"a","price":2.5}\n{"sku":"a","price":null}\n{"sku":"a"}\n{"sku":"b"}\n{"sku":"b","_op":"delete"}\n',
  );
  for (let run = 0; run < 2; run++) await cli(['replay', sales, '--url', server.url, '--table', 'sales']);
  expect((await server.call('GET', '/v1/views/totals/rows')).rows).toEqual([{ item: 'a', total: '3.50' }]);
});

test('replay fills a folder, and says so when every row had expired', async () => {
  const data = ['--data', join(folder, 'data')];
  const { stdout } = await cli(['replay', file, '--json', ...data]);
  expect(JSON.parse(stdout)).toEqual({ accepted: records.length, expired: 0, waiting: 0, bad: 0 });
  expect(await top(...data)).toMatchObject({ status: 0, top: expected });
  const old = save('old.csv', 'no,ct,lac,ci\na,2020-01-01,1,1\n');
  expect(await cli(['replay', old, ...data])).toMatchObject({
    status: 3,
    stderr: expect.stringContaining('older than'),
  });
});

test('the progress line gives the rate and the time left', () => {
  expect(progressLine('Replaying', 0.25, 30_000_000, 25)).toBe(
    'Replaying ██████░░░░░░░░░░░░░░░░░░ 25%  30M rows, 1.2M/s, 1:15 left',
  );
});
