import { statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import avsc from 'avsc';
import { expect, test } from 'vitest';
import { FileSet } from '../../src/formats/files/file-set.js';
import { avroRecord } from '../formats/avro-support.js';
import { save } from '../formats/file-support.js';
import { keyless } from '../support/tables.js';

const ROWS = 22_000;
const columns = Array.from({ length: 1600 }, (_, index) => ({ ...keyless.columns[1], name: `c${index}` }));

async function batchSizes(path) {
  const file = { name: path, path, size: statSync(path).size };
  const set = new FileSet({ ...keyless, columns }, [file], { onBadRow: expect.unreachable });
  const sizes = [];
  for await (const { batch } of set.read()) sizes.push(batch.count);
  return sizes;
}

test("a wide table's file is read in small batches", async () => {
  expect(await batchSizes(save('wide.jsonl', '{}\n'.repeat(1300)))).toEqual([1250, 50]);
});

test.runIf(process.env.LIMITS)(
  'more short rows than one write to a wide table may hold are read in small batches',
  async () => {
    const sizes = await batchSizes(save('wide.csv.gz', gzipSync(`c0\n${'1\n'.repeat(ROWS)}`)));
    expect(sizes).toEqual([...Array(17).fill(1250), 750]);
  },
);

test.runIf(process.env.LIMITS)('one Avro block of as many is refused', async () => {
  const encoder = new avsc.streams.BlockEncoder(avroRecord('Wide', { c0: 'int' }));
  for (let row = 0; row < ROWS; row++) encoder.write({ c0: 1 });
  await expect(batchSizes(save('wide.avro', await buffer(encoder.end())))).rejects.toThrow(/20000 rows/);
});
