import { readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { RocksStore } from '../../src/store/rocks-store.js';
import type { Space, Store, StoreWrite } from '../../src/store/store.js';
import { filesHolding, scratchFolder } from '../support/folders.js';
import { MemoryStore } from '../support/memory-store.js';

const key = (n: number) => Buffer.from([n]);
const put = (n: number, value: string | Buffer): StoreWrite => ({
  kind: 'put',
  key: key(n),
  value: Buffer.from(value),
});
const remove = (from: number, until: number): StoreWrite => ({
  kind: 'deleteRange',
  from: key(from),
  until: key(until),
});

async function entriesOf(store: Store, space: Space, from = 0, until = 255) {
  const entries = [];
  for await (const entry of store.range(space, key(from), key(until))) entries.push(entry);
  return entries;
}

function damage(data: string, extension: string, marker: string) {
  const file = join(data, filesHolding(data, marker).find((name) => name.endsWith(extension)) as string);
  const bytes = readFileSync(file);
  bytes[bytes.indexOf(marker)] ^= 1;
  writeFileSync(file, bytes);
}

test('writes that nobody waits for apply in order, as in the memory store, and survive a reopening', async () => {
  const write = fc.oneof(
    fc.tuple(fc.nat(20), fc.string()).map(([n, value]) => put(n, value)),
    fc.tuple(fc.nat(20), fc.nat(3)).map(([n, length]) => remove(n, n + 1 + length)),
  );
  const calls = fc.array(fc.tuple(fc.constantFrom<Space>('log', 'state'), fc.array(write)), { minLength: 60 });
  const keys = Array.from({ length: 25 }, (_, n) => key(n));
  const data = scratchFolder();
  const model = new MemoryStore();
  for (const round of await fc.sample(calls, { seed: 1, numRuns: 5 })) {
    const store = await RocksStore.open(data);
    expect(await entriesOf(store, 'log')).toEqual(await entriesOf(model, 'log'));
    for (const [space, writes] of round) for (const target of [store, model]) void target.write(space, writes);
    await store.sync();
    for (const space of ['log', 'state'] as const) {
      expect(await store.get(space, keys)).toEqual(await model.get(space, keys));
      expect(await entriesOf(store, space, 3, 17)).toEqual(await entriesOf(model, space, 3, 17));
    }
    await store.close();
  }
});

test.each([63, 64, 65, 200])('a range of %i entries comes whole', async (count) => {
  const store = await RocksStore.open(scratchFolder());
  const numbers = [...Array(count).keys()];
  await store.write(
    'state',
    [...numbers, count].map((n) => put(n, `${n}`)),
  );
  expect((await entriesOf(store, 'state', 0, count)).map(({ value }) => Number(value))).toEqual(numbers);
  await store.close();
});

test.each([0, 1, 2])('a purge takes deleted and overwritten bytes off the disk, after %i earlier purges', async (n) => {
  const data = scratchFolder();
  const store = await RocksStore.open(data);
  const purge = () => Promise.all([store.purge('log'), store.purge('state')]);
  await store.write('log', [put(1, 'secret logged')]);
  await store.write('state', [put(1, 'secret deleted'), put(2, 'secret overwritten'), put(3, 'kept')]);
  for (let i = 0; i < n; i++) await purge();
  expect(filesHolding(data, 'secret')).not.toEqual([]);
  await store.write('log', [remove(0, 2)]);
  await store.write('state', [remove(1, 2), put(2, 'new')]);
  await purge();
  await expect.poll(() => filesHolding(data, 'secret')).toEqual([]);
  expect((await store.get('state', [key(3)])).map(String)).toEqual(['kept']);
  await store.close();
});

test('discarding frees the space at both ends of a store, and leaves the files between as they are', async () => {
  const data = scratchFolder();
  const store = await RocksStore.open(data);
  const name = (n: number) => Buffer.from(`k${1000 + n}`);
  const fill = (n: number) =>
    store.write('runs', [{ kind: 'put', key: name(n), value: Buffer.alloc(20 << 20, `<${n}>`) }]);
  for (let n = 0; n < 6; n++) await fill(n).then(() => store.purge('runs'));
  const middle = filesHolding(data, '<3>');
  await fill(6);
  await store.discard(
    'runs',
    [0, 5].map((n) => ({ from: name(n), until: Buffer.from(`${name(n)}z`) })),
  );
  await expect.poll(() => [...filesHolding(data, '<0>'), ...filesHolding(data, '<5>')]).toEqual([]);
  expect(filesHolding(data, '<3>')).toEqual(middle);
  expect((await store.get('runs', [0, 1, 5, 6].map(name))).map(Boolean)).toEqual([false, true, false, true]);
  await store.close();
});

test('a space that is seldom written does not keep the write-ahead files of the others', async () => {
  const store = await RocksStore.open(scratchFolder());
  await store.write('state', [put(0, 'manifest')]);
  for (let n = 0; n < 25; n++) await store.write('runs', [put(n, Buffer.alloc(8 << 20))]);
  await expect.poll(() => store.diskBytes(), { timeout: 10_000 }).toBeLessThan((200 + 64) << 20);
  await store.close();
});

test('a damaged block is an error, not an answer', async () => {
  const data = scratchFolder();
  let store = await RocksStore.open(data);
  await store.write('state', [put(1, 'marker')]);
  await store.purge('state');
  await store.close();
  damage(data, '.sst', 'marker');
  store = await RocksStore.open(data);
  await expect(store.get('state', [key(1)])).rejects.toThrow(/cannot be read.*checksum/);
  await expect(entriesOf(store, 'state')).rejects.toThrow(/cannot be read.*checksum/);
  await store.close();
});

test('a damaged log record is refused, so the writes after it are not silently lost', async () => {
  const data = scratchFolder();
  const store = await RocksStore.open(data);
  await store.write('log', [put(1, 'marker')]);
  await store.write('log', [put(2, Buffer.alloc(100_000))]);
  await store.close();
  damage(data, '.log', 'marker');
  await expect(RocksStore.open(data)).rejects.toThrow(/cannot be opened.*checksum/);
});

test('the folder is private, has one user at a time, and keeps no pile of info logs', async () => {
  const data = join(scratchFolder(), 'new', 'data');
  const store = await RocksStore.open(data);
  expect(statSync(data).mode & 0o777).toBe(0o700);
  await expect(RocksStore.open(data)).rejects.toThrow(/in use by another cotrail/);
  await store.close();
  await (await RocksStore.open(data, { mustExist: true })).close();
  expect(readdirSync(join(data, 'rocksdb')).filter((name) => name.startsWith('LOG'))).toEqual(['LOG']);
});

test('a newer format, a foreign folder, a file and a missing folder are refused and left alone', async () => {
  const [newer, foreign] = [scratchFolder(), scratchFolder()];
  await (await RocksStore.open(newer)).close();
  renameSync(join(newer, 'cotrail-format-1'), join(newer, 'cotrail-format-2'));
  await expect(RocksStore.open(newer)).rejects.toThrow(/has format 2, and this cotrail reads format 1/);
  writeFileSync(join(foreign, 'thesis.txt'), '');
  await expect(RocksStore.open(foreign)).rejects.toThrow(/not empty/);
  await expect(RocksStore.open(join(foreign, 'thesis.txt'))).rejects.toThrow(/cannot be the data folder/);
  await expect(RocksStore.open(join(foreign, 'typo'), { mustExist: true })).rejects.toThrow(/not a cotrail data/);
  expect(readdirSync(foreign)).toEqual(['thesis.txt']);
});
