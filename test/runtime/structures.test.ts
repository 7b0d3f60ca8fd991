import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { countingMap } from '../../src/compiler/program.js';
import { TextPool } from '../../src/rows/text-pool.js';
import { Dictionary } from '../../src/runtime/dictionary.js';
import { addFloat, readFloat } from '../../src/runtime/float-sum.js';
import { BuddyAllocator } from '../../src/runtime/maps/buddy.js';
import { KeyTable } from '../../src/runtime/maps/key-table.js';
import { PackedColumn, packColumn, packedLimit } from '../../src/runtime/maps/packing.js';
import { Pager } from '../../src/runtime/maps/pager.js';
import { sortByKey } from '../../src/runtime/maps/sort.js';
import { StoredMap } from '../../src/runtime/maps/stored-map.js';
import { Rows } from '../../src/runtime/rows.js';
import { createScalars } from '../../src/runtime/scalars.js';
import { seededRandom } from '../../src/workload/random.js';
import { MemoryStore } from '../support/memory-store.js';

fc.configureGlobal({ seed: 1 });

const finite = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
/** Columns as they come: close together, evenly spaced, far apart, fractional, or with NULLs. */
const columns = (length) =>
  fc.oneof(
    fc
      .tuple(fc.maxSafeInteger(), fc.constantFrom(1, 7, 1000, 86_400_000), fc.integer({ min: 0, max: 34 }))
      .chain(([base, step, bits]) =>
        fc.array(
          fc.integer({ min: 0, max: 2 ** bits - 1 }).map((n) => Math.trunc(base / 4096) + step * n),
          length,
        ),
      )
      .chain((words) =>
        fc.constantFrom(
          words,
          words.map((word, at) => (at % 5 === 0 ? Number.POSITIVE_INFINITY : word)),
        ),
      ),
    fc.array(fc.oneof(finite, fc.maxSafeInteger(), fc.constant(Number.POSITIVE_INFINITY)), length),
  );

test('a packed column reads back as it was', async () => {
  await fc.assert(
    fc.property(columns({ maxLength: 200, size: 'max' }), fc.boolean(), (words, hasAbsent) => {
      if (hasAbsent) words.push(Number.NEGATIVE_INFINITY);
      const view = new DataView(new Uint8Array(packedLimit(words.length)).fill(0xff).buffer);
      const end = packColumn(view, 0, Float64Array.from(words), 0, 1, words.length);
      const packed = new PackedColumn().open(new DataView(view.buffer, 0, end), 0);
      const unpacked = new Float64Array(words.length);
      packed.unpack(0, words.length, unpacked, 0, 1);
      expect([words.map((_, index) => packed.at(index)), [...unpacked]]).toEqual([words, words]);
    }),
    { numRuns: 500 },
  );
});

test('keys sort as their words compare', async () => {
  const column = columns({ minLength: 150, maxLength: 150 });
  await fc.assert(
    fc.property(column, column, (first, second) => {
      const keys = first.map((_, row) => [first[row % 5], second[row]]);
      const sorted = sortByKey(Float64Array.from(keys.flat()), 2, 2);
      const order = (a, b) => (a < b ? -1 : Number(a > b));
      expect(Array.from(sorted, (row) => keys[row])).toEqual(
        keys.toSorted((a, b) => order(a[0], b[0]) || order(a[1], b[1])),
      );
    }),
  );
});

test('a key table agrees with a Map through insertions and removals', () => {
  const random = seededRandom(1);
  const [table, model] = [new KeyTable(2, [{ type: { kind: 'int' } }, { type: { kind: 'double' } }]), new Map()];
  for (let step = 0; step < 50_000; step++) {
    const key = Float64Array.of(Math.floor(random() * 40), Math.floor(random() * 40) / 4);
    const row = table.find(key, 0);
    if (row !== (model.get(key.join()) ?? -1)) expect.fail(`step ${step}`);
    if (row < 0) model.set(key.join(), table.upsert(key, 0));
    else if (model.delete(key.join())) table.remove(row);
  }
  expect(table.count).toBe(model.size);
});

test('a text pool reuses the numbers that it releases, and orders by code point', async () => {
  await fc.assert(
    fc.property(fc.uniqueArray(fc.string({ unit: 'binary' }), { minLength: 3 }), ([gone, a, b]) => {
      const pool = new TextPool();
      const [goneId, aId] = [gone, a].map((text) => pool.internText(text));
      pool.release([goneId]);
      expect([pool.find(gone), pool.internText(b), pool.text(aId)]).toEqual([-1, goneId, a]);
      expect(Math.sign(pool.compare(aId, goneId))).toBe(Buffer.compare(Buffer.from(a), Buffer.from(b)));
    }),
  );
});

test('a float sum comes back exactly when other values come and go', async () => {
  const scalars = createScalars(new Dictionary());
  await fc.assert(
    fc.property(finite, finite, fc.array(fc.tuple(finite, fc.integer({ min: 1, max: 3 }))), (a, b, passing) => {
      const sum = new Float64Array(3);
      addFloat(sum, 0, a, 1, scalars);
      for (const [value, times] of passing) addFloat(sum, 0, value, times, scalars);
      addFloat(sum, 0, b, 1, scalars);
      for (const [value, times] of passing) addFloat(sum, 0, value, -times, scalars);
      // The hardware rounds the sum of two doubles correctly.
      expect(readFloat(sum, 0, scalars)).toBe(Number.isFinite(a + b) ? a + b + 0 : Number.POSITIVE_INFINITY);
    }),
    { numRuns: 1000 },
  );
});

test('exact arithmetic agrees with BigInt on both sides of 2^53', async () => {
  const scalars = createScalars(new Dictionary());
  const integer = fc.oneof(...[8n, 53n, 54n, 90n].map((bits) => fc.bigInt(-(2n ** bits), 2n ** bits)));
  await fc.assert(
    fc.property(
      integer,
      integer.filter((value) => value !== 0n),
      (a, b) => {
        const [x, y] = [a, b].map(scalars.fromBigInt);
        const words = [
          scalars.add(x, y),
          scalars.subtract(x, y),
          scalars.multiply(x, y),
          scalars.divide(x, y, 0, false),
          scalars.remainder(x, y),
        ];
        expect(words).toEqual([a + b, a - b, a * b, a / b, a % b].map(scalars.fromBigInt));
        expect(scalars.compareExact(x, y) < 0).toBe(a < b);
      },
    ),
    { numRuns: 1000 },
  );
});

test.each([
  [1, 900, 12],
  [2, 900, 12],
  // Here most rows are new to a large group, and so become patches.
  [1, 300, 4000],
])(
  'a map with groups of %i columns and %i × %i keys agrees with a Map through evictions, merges and reloads',
  async (groupWidth, firsts, seconds) => {
    const random = seededRandom(groupWidth);
    const below = (n) => Math.floor(random() * n);
    const column = { name: 'n', type: { kind: 'int' }, nullable: false };
    const spec = countingMap('m', { columns: [column, column], sliceOf: null }, { groupWidth });
    const [store, scalars, model] = [new MemoryStore(), createScalars(new Dictionary()), new Map()];
    const pager = new Pager(store, 400_000);
    let map = new StoredMap(spec, pager, scalars);
    const linesOf = async (chunks) => {
      const lines = [];
      for await (const { words, end } of chunks)
        for (let at = 0; at < end; at += 3) lines.push(words.subarray(at, at + 3).join());
      return lines.sort();
    };

    for (let step = 0; step < 40; step++) {
      const rows = new Rows(3);
      for (let count = 2 ** below(13); count > 0; count--) {
        const key = [below(firsts), below(seconds)];
        const weight = model.has(key.join()) && below(3) > 0 ? -model.get(key.join()) : 1;
        rows.copy(Float64Array.of(...key, weight), 0);
        model.set(key.join(), (model.get(key.join()) ?? 0) + weight);
        if (model.get(key.join()) === 0) model.delete(key.join());
      }
      await map.add(rows);
      await pager.trim(0);
      if (below(2) === 0) await map.partitions.get(0)?.evictTable();
      if (below(5) === 0) {
        if (below(4) === 0) await map.partitions.get(0)?.purge();
        const saved = await map.save();
        await pager.runs.flush();
        map = new StoredMap(spec, pager, scalars);
        await map.restore(saved);
      }
      const expected = [...model].map((entry) => entry.join()).sort();
      const first = below(firsts);
      expect((await linesOf(map.scan())).join(' ')).toBe(expected.join(' '));
      expect(await linesOf(map.select(Float64Array.of(first)))).toEqual(
        expected.filter((line) => line.startsWith(`${first},`)),
      );
    }
  },
);

test('new rows for large saved groups are written as patches, and once there is a filter nothing is read for most', async () => {
  const column = { name: 'n', type: { kind: 'int' }, nullable: false };
  const spec = countingMap('m', { columns: [column, column], sliceOf: null }, { groupWidth: 1 });
  const pager = new Pager(new MemoryStore(), 2 ** 30);
  const map = new StoredMap(spec, pager, createScalars(new Dictionary()));
  const addToEachGroup = async (from, until) => {
    const rows = new Rows(3);
    for (let group = 0; group < 200; group++)
      for (let n = from; n < until; n++) rows.copy(Float64Array.of(group, n, 1), 0);
    await map.add(rows);
    await map.partitions.get(0).evictTable();
  };
  await addToEachGroup(0, 100);
  await addToEachGroup(100, 101);
  const partition = map.partitions.get(0);
  expect(partition.runs.map(({ entries }) => entries)).toEqual([200 + 20_000, 200 + 200]);

  for (let n = 101; n < 110; n++) await addToEachGroup(n, n + 1);
  const reads = vi.spyOn(partition, 'readSaved');
  await addToEachGroup(110, 120);
  expect(reads.mock.calls.length).toBeLessThan(2000 / 20);
});

test('a buddy allocator never hands a slot out twice, and joins what comes back', () => {
  const random = seededRandom(1);
  const [allocator, taken, held] = [new BuddyAllocator(), new Set(), []];
  const slotsOf = ([first, order]) => Array.from({ length: 2 ** order }, (_, index) => first + index);
  for (let step = 0; step < 5000; step++) {
    if (held.length > 0 && random() < 0.48) {
      const [stretch] = held.splice(Math.floor(random() * held.length), 1);
      for (const slot of slotsOf(stretch)) taken.delete(slot);
      allocator.release(...stretch);
      continue;
    }
    const order = Math.floor(random() ** 2 * 7);
    held.push([allocator.allocate(order), order]);
    for (const slot of slotsOf(held.at(-1))) {
      if (taken.has(slot) || slot >= allocator.top) expect.fail(`step ${step}`);
      taken.add(slot);
    }
  }
  for (const stretch of held) allocator.release(...stretch);
  expect(allocator.allocate(Math.floor(Math.log2(allocator.top)))).toBe(0);
});

test('a group that loses most of its rows gives up its space', async () => {
  const column = { name: 'n', type: { kind: 'int' }, nullable: false };
  const spec = countingMap('m', { columns: [column, column], sliceOf: null }, { groupWidth: 1 });
  const map = new StoredMap(spec, new Pager(new MemoryStore(), 2 ** 30), createScalars(new Dictionary()));
  const add = (group, from, until, weight) => {
    const rows = new Rows(3);
    for (let n = from; n < until; n++) rows.copy(Float64Array.of(group, n, weight), 0);
    return map.add(rows);
  };
  await add(0, 0, 20_000, 1);
  const table = map.partitions.get(0).loaded;
  const bytes = table.memoryBytes;
  await add(0, 3, 20_000, -1);
  await add(1, 0, 10_000, 1);
  expect(
    table
      .rowsOf(0)
      .map((row) => table.words[row + 1])
      .sort(),
  ).toEqual([0, 1, 2]);
  expect(table.slotsOf(0)).toBeLessThanOrEqual(64);
  expect(table.memoryBytes).toBeLessThan(bytes * 1.01);
});
