import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { crc32, deflateRaw, zstdCompress } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import avsc from 'avsc';
import * as fc from 'fast-check';
import { compressSync } from 'snappy';
import { expect, test } from 'vitest';
import { Refusal } from '../../src/rows/refusal.js';
import { things } from '../support/tables.js';
import { avroRecord } from './avro-support.js';
import { folder, readFiles, save } from './file-support.js';
import { damaged, ISO, record } from './support.js';

const checksum = (bytes) => Buffer.from(Uint32Array.of(crc32(bytes)).buffer).reverse();
const codecs = {
  null: (bytes, done) => done(null, bytes),
  deflate: deflateRaw,
  snappy: (bytes, done) => done(null, Buffer.concat([compressSync(bytes), checksum(bytes)])),
  zstandard: zstdCompress,
};

function container(rows, codec, blockSize) {
  const schema = avroRecord('Location', { no: 'string', ct: 'string', lac: 'string', ci: 'string' });
  const encoder = new avsc.streams.BlockEncoder(schema, { codec, codecs, blockSize, syncMarker: Buffer.alloc(16, 7) });
  for (const row of rows) encoder.write(row);
  return buffer(encoder.end());
}

async function parquet(name, query) {
  const db = await (await DuckDBInstance.create()).connect();
  await db.run(`COPY (${query}) TO '${join(folder, name)}' (FORMAT parquet)`);
  return join(folder, name);
}

test.each(Object.keys(codecs))('an Avro container in %s', async (codec) => {
  const rows = Array.from({ length: codec === 'null' ? 40_000 : 500 }, (_, row) =>
    record(row === 400 ? '' : `n${row}`),
  );
  const bytes = await container(rows, codec, 4096);
  const read = await readFiles(save('rows.avro', bytes));
  expect(read.rows).toEqual(rows.toSpliced(400, 1));
  expect(read.bad).toMatchObject([{ row: 401, column: 'no' }]);
  await expect(readFiles(save('cut.avro', bytes.subarray(0, -20)))).rejects.toThrow(/damaged or cut short/);
});

test.each(['null', 'snappy'])('a damaged container in %s gives rows or a refusal', async (codec) => {
  const sample = await container(
    ['a', 'b', 'c', 'd'].map((no) => record(no)),
    codec,
    70,
  );
  const check = (bytes) =>
    readFiles(save('damaged.avro', bytes)).then(
      () => true,
      (error) => error instanceof Refusal,
    );
  await fc.assert(fc.property(damaged(sample), check), { seed: 1, numRuns: 300 });
});

test('Parquet ids of every length come through, from plain and dictionary pages', async () => {
  const no = (row) => (row % 97 === 5 ? null : `${'a'.repeat(row % 17)}${'é'.repeat(row % 13)}${row}`);
  const path = await parquet(
    'ids.parquet',
    `SELECT if(i % 97 = 5, NULL, repeat('a', i % 17) || repeat('é', i % 13) || i) AS "No", 1690819200 AS ct,
       'a place with a long name ' || (i * 7 % 5) AS lac, 18446744073709551615::UBIGINT AS ci FROM range(7000) rows(i)`,
  );
  const all = Array.from({ length: 7000 }, (_, row) =>
    record(no(row), { lac: `a place with a long name ${(row * 7) % 5}`, ci: '18446744073709551615' }),
  );
  const { rows, bad } = await readFiles(path);
  expect(rows).toEqual(all.filter((row) => row.no !== null));
  expect(bad.map(({ row }) => row)).toEqual(all.flatMap((row, at) => (row.no === null ? [at + 1] : [])));
  await expect(readFiles(save('cut.parquet', readFileSync(path).subarray(0, 5000)))).rejects.toThrow(Refusal);
});

test.each([
  "TIMESTAMPTZ '2023-07-31 16:00:00.0009+00'",
  "TIMESTAMP '2023-08-01 00:00:00'",
  "TIMESTAMP_NS '2023-08-01 00:00:00.000999999'",
  '1690819200::DOUBLE',
])('the Parquet time %s', async (ct) => {
  const path = await parquet('time.parquet', `SELECT 7::DOUBLE AS no, ${ct} AS ct, 1 AS lac, '2'::BLOB AS ci`);
  expect(await readFiles(path, { reading: { timeZone: 'Asia/Shanghai' } })).toEqual({ rows: [record('7')], bad: [] });
});

test('Parquet values keep their types, and an id that a float has rounded is bad', async () => {
  const values = `-12.5::DECIMAL(20, 2) AS price, 0.1::FLOAT AS ratio, true AS sold, DATE '2023-07-31' AS day`;
  const path = await parquet('types.parquet', `SELECT unnest([1, 1e17]::DOUBLE[]) AS id, ${values}`);
  expect(await readFiles(path, {}, things)).toMatchObject({
    rows: [{ id: 1, price: '-12.5000', ratio: 0.1, sold: true, day: '2023-07-31', size: 20 }],
    bad: [{ row: 2, column: 'id' }],
  });
});

test('a query joins a date and a time, and reads hex cells', async () => {
  const path = save('cdr.csv', 'Calls;;;\nIMSI;Day;Time;Cell\n   \n007;2023-07-31;16:00:00;00010002\n');
  const query = `SELECT imsi AS no, day || ' ' || time AS ct, ('0x' || cell[:4])::INT AS lac, ('0x' || cell[5:])::INT AS ci FROM file;`;
  expect(await readFiles(path, { query })).toEqual({ rows: [{ no: '007', ct: ISO, lac: '1', ci: '2' }], bad: [] });
  await expect(readFiles(path, { query: 'SELECT cell * 2 FROM file' })).rejects.toThrow(/cast it/);
  await expect(readFiles(path, { query: 'SELECT imsi FROM file' })).rejects.toThrow(/no field no, ct/);
});

test('a query that fails part of the way is not taken for a short file', async () => {
  const query = `SELECT 'a' AS no, 1690819200 AS ct, 1 AS lac, if(i = 400000, error('broken'), i) AS ci FROM range(500000) rows(i)`;
  await expect(readFiles(save('any.csv', 'a\n'), { query })).rejects.toThrow(/broken/);
});
