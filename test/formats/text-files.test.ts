import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BatchBuilder } from '../../src/formats/batch-builder.js';
import { CsvReader } from '../../src/formats/csv.js';
import { JsonDocument } from '../../src/formats/files/json-document.js';
import { textSource } from '../../src/formats/files/text-source.js';
import { JsonLines } from '../../src/formats/json.js';
import { Refusal } from '../../src/rows/refusal.js';
import { locations, rowsOf } from '../support/tables.js';
import { readFiles, save } from './file-support.js';
import { damaged, ISO, record } from './support.js';

const rows = ['007', '06200004E4', '89860012345678901234', "'é'", '#1'].map((no) => record(no));
const table = [Object.keys(rows[0]), ...rows.map(Object.values)];
const csv = (delimiter = ',', cell = (text, _row) => text) =>
  table.map((row, at) => `${row.map((text) => cell(text, at)).join(delimiter)}\n`).join('');
const jsonLines = rows.map((row) => `${JSON.stringify(row)}\n`).join('');

const FORMS = {
  'plain.csv': csv(),
  'semicolons.csv': csv(';'),
  'tabs.txt': csv('\t'),
  'pipes [1].csv': csv('|'),
  'excel.csv': `\ufeffsep=;\r\n${csv(';').replaceAll('\n', '\r\n')};;;\r\n`,
  'quoted.csv': csv(',', (text) => `"${text}"`),
  'spaced.csv': csv(' , ', (text, row) => (row ? text : text.toUpperCase())),
  'titled.csv': `Export, 31 July;;;\nPrinted;2023-08-01;;\n\n${csv(';')}`,
  'backslashes.csv': csv().replaceAll('\n', ',"a \\"b\\""\n'),
  'reordered.csv': table.map((row) => `"a,\nb",${row.toReversed()}\n`).join(''),
  'packed.csv.gz': gzipSync(csv()),
  'lines.jsonl': jsonLines.replace('"89860012345678901234"', '89860012345678901234'),
  'lines-packed': gzipSync(jsonLines),
  'array.json': JSON.stringify(rows, null, 1),
};

test.each(Object.entries(FORMS))('%s gives the clean rows, with a query or without', async (name, content) => {
  expect(await readFiles(save(name, content))).toEqual({ rows, bad: [] });
  expect(await readFiles(save(name, content), { query: 'SELECT no, ct, lac, ci FROM file' })).toEqual({
    rows,
    bad: [],
  });
});

test('line ends may be mixed, and columns that are not read may be in any encoding', async () => {
  const content = Buffer.from(`no,ct,lac,ci,town\ra,${ISO},1,2,K\xf6ln\r\n  \nb,${ISO},1,2`, 'latin1');
  expect(await readFiles(save('mixed.csv', content))).toEqual({ rows: [record('a'), record('b')], bad: [] });
});

test('with no header, no row of data passes for a title', async () => {
  const path = save('bare.csv', `a;${ISO};1\nb;${ISO};1;2\nc;${ISO};1;2\n`);
  await expect(readFiles(path)).rejects.toThrow(/bare\.csv: no field no, ct, lac, ci among "a".*#1/);
  expect(await readFiles(path, { reading: { columns: 'no=#1,ct=#2,lac=#3,ci=#4' } })).toMatchObject({
    rows: [record('b'), record('c')],
    bad: [{ line: 1, column: 'ci' }],
  });
  await expect(readFiles(save('sorted.csv', `a,${ISO},1,2\nno,ct,lac,ci\nz,${ISO},1,2`))).rejects.toThrow(/no field/);
});

test('bad rows come with their lines and their text', async () => {
  const good = `a,${ISO},1,2,"two\r\nlines"\r\n\r\n`.repeat(20_000);
  const { rows: read, bad } = await readFiles(
    save('long.csv', `Title\nno,ct,lac,ci,note\n${good}b,never,1,2\n"c,${ISO},1,2\n${good}`),
  );
  expect(read).toHaveLength(40_000);
  expect(bad).toMatchObject([
    { line: 60_003, column: 'ct', text: 'b,never,1,2' },
    { line: 60_004, column: null },
  ]);
  const json = await readFiles(save('bad.json', JSON.stringify([record('a'), record('')], null, 1)));
  expect(json.bad).toMatchObject([{ line: 8, column: 'no' }]);
});

test.each([
  ['cut.csv.gz', gzipSync(csv()).subarray(0, -9), /gzip data is damaged/],
  ['cut.json', JSON.stringify(rows).slice(0, -1), /expected '\]'/],
  ['wide.csv', Buffer.from(`\ufeff${csv()}`, 'utf16le'), /save it as CSV in UTF-8/],
  ['endless.csv', csv() + 'x'.repeat(3 << 20), /line 7 is longer than 1 MB/],
])('%s is refused', (name, content, cause) => expect(readFiles(save(name, content))).rejects.toThrow(cause));

test.each([
  ['CSV', (builder) => new CsvReader(builder), `\ufeffno,ct,lac,ci\r\n"a""\r\n",${ISO},1,"2"\r\nb,${ISO},1,2\r\n`],
  ['JSON Lines', (builder) => new JsonLines(builder), jsonLines],
  [
    'a JSON array',
    (builder) => new JsonDocument(builder),
    JSON.stringify(
      rows.map((row) => ({ ...row, x: [true, -1e30, '\n'] })),
      null,
      1,
    ),
  ],
])('damaged %s reads the same however it is cut into pieces', async (_, create, sample) => {
  async function outcome(bytes, size) {
    const bad = [];
    const builder = new BatchBuilder(locations, {}, { onBadRow: ({ row }) => bad.push(source.place(row)) });
    const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => ({
      bytes: bytes.subarray(at * size, (at + 1) * size),
    }));
    const source = textSource(pieces, create(builder));
    try {
      for await (const _ of source.read());
      return { rows: rowsOf(locations, builder.finish()), bad };
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
      return null;
    }
  }
  expect((await outcome(Buffer.from(sample), 5)).rows.length).toBeGreaterThan(1);
  const check = async (bytes, size) => {
    expect(await outcome(bytes, size)).toEqual(await outcome(bytes, 1e6));
  };
  await fc.assert(fc.property(damaged(sample), fc.integer({ min: 4, max: 40 }), check), { seed: 1, numRuns: 500 });
});

describe("a file's times", () => {
  const at = (day) => new Date(Date.parse(ISO) + day * 86_400_000).toISOString();
  const lines = (days) => `no,ct,lac,ci\n${days.map((day) => `a,${at(day)},1,2\n`).join('')}`;
  const body = (span) => Array.from({ length: 300 }, (_, row) => (row * span) / 299);
  const strayLines = async (days, options?) => {
    const { rows: read, bad } = await readFiles(save('times.csv', lines(days)), options);
    expect(read.length + bad.length).toBe(days.length);
    return bad.map(({ line }) => line);
  };

  test('a few rows far after the rest are bad, wherever they stand', async () => {
    expect(await strayLines([400, ...body(2), 30])).toEqual([2, 303]);
    expect(await strayLines([...body(9), 10.01])).toEqual([302]);
  });

  test('they are kept if they are near, many, harmless, early or covered', async () => {
    expect(await strayLines([...body(9), 10])).toEqual([]);
    expect(await strayLines([...body(2), 30, 30, 30, 30])).toEqual([]);
    expect(await strayLines([...body(2), 5, 400])).toEqual([303]);
    expect(await strayLines([-400, ...body(2)])).toEqual([]);
    expect(await strayLines([...body(2), 30, 400], { until: Date.parse(at(31)) })).toEqual([303]);
  });

  test('several files are judged as one, and --until leaves rows out without blame', async () => {
    const paths = [save('one.csv', lines([30])), save('two.csv', lines(body(2)))];
    const { rows: read, bad } = await readFiles(paths, { until: Date.parse(at(1)) });
    expect([read.length, bad]).toMatchObject([150, [{ file: paths[0], reason: expect.stringContaining('--until') }]]);
  });
});
