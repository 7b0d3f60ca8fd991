import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { countingMap } from '../../src/compiler/program.js';
import { Dictionary } from '../../src/runtime/dictionary.js';
import { gatherGroups } from '../../src/runtime/maps/gather.js';
import { Pager } from '../../src/runtime/maps/pager.js';
import { StoredMap } from '../../src/runtime/maps/stored-map.js';
import { Rows } from '../../src/runtime/rows.js';
import { createScalars } from '../../src/runtime/scalars.js';
import { seededRandom } from '../../src/workload/random.js';
import { MemoryStore } from '../support/memory-store.js';
import { SqlEngine } from '../support/sql-engine.js';

const INT = { name: 'n', type: { kind: 'int' }, nullable: false };
const PAIRS = countingMap('m', { columns: [INT, INT], sliceOf: null }, { groupWidth: 1 });
const SLICED = countingMap('m', { columns: [INT, INT, INT], sliceOf: 't' }, { groupWidth: 2 });

const range = (from, until) => Array.from({ length: until - from }, (_, at) => from + at);
const listOf = ({ words, width, count }) =>
  range(0, count).map((row) => [...words.subarray(row * width, (row + 1) * width)]);

function rowsOf(list) {
  const rows = new Rows(list[0].length);
  for (const row of list) rows.copy(Float64Array.from(row), 0);
  return rows;
}

function subjectOf(spec) {
  const pager = new Pager(new MemoryStore(), 2 ** 30);
  const map = new StoredMap(spec, pager, createScalars(new Dictionary()));
  const partition = () => map.partitions.get(0);
  /** Makes a run of the keys, spread over 50 groups. */
  const save = async (keys, weight) => {
    await map.add(rowsOf(keys.map((key) => [key % 50, key, weight])));
    await partition().evictTable();
  };
  const keys = async () => {
    const found = [];
    for await (const rows of map.scan()) found.push(...listOf(rows).map(([, key]) => key));
    return found.sort((a, b) => a - b);
  };
  return { pager, map, partition, save, keys };
}

test('a merge on the other thread takes the place of its runs, beneath those that came meanwhile', async () => {
  const { pager, partition, save, keys } = subjectOf(PAIRS);
  await save(range(0, 5000), 1);
  await save(range(5000, 10_000), 1);
  await save([7], -1);
  expect(partition().runs).toHaveLength(3);
  await expect.poll(() => pager.trim(0).then(() => partition().runs.length), { timeout: 10_000 }).toBe(2);
  expect(await keys()).toEqual(range(0, 10_000).filter((key) => key !== 7));
});

test('a merge that a purge has overtaken brings no deleted row back', async () => {
  const { pager, partition, save, keys } = subjectOf(PAIRS);
  const merges = vi.spyOn(pager.packer, 'merge');
  await save(range(0, 5000), 1);
  await save(range(5000, 10_000), 1);
  await save([7], -1);
  await partition().purge();
  await merges.mock.results[0].value;
  await pager.trim(0);
  expect(partition().runs).toHaveLength(1);
  expect(await keys()).toEqual(range(0, 10_000).filter((key) => key !== 7));
});

test.each([1, 2, 3])('a table may change, or be sealed, while the packer has its copy (seed %i)', async (seed) => {
  const random = seededRandom(seed);
  const { pager, map, partition, keys } = subjectOf(PAIRS);
  const packs = vi.spyOn(pager.packer, 'pack');
  const model = new Set();
  const toggle = (toggled) =>
    map.add(rowsOf(toggled.map((key) => [key % 50, key, model.delete(key) ? -1 : model.add(key) && 1])));
  const toggleSome = () => toggle(range(0, 2 ** Math.floor(random() * 7)).map(() => Math.floor(random() * 5000)));
  await toggle(range(0, 5000));
  for (let step = 0; step < 12; step++) {
    await toggleSome();
    partition().sealBehind();
    if (step % 4 === 1) await toggle([...model].filter((key) => key % 50 === step));
    if (step % 4 > 1) await toggleSome();
    if (random() < 0.3) await partition().purge();
    await packs.mock.results.at(-1).value;
    await setImmediate();
    await pager.trim(0);
    if (step % 4 === 0) expect(partition().loaded.dirtyGroups).toEqual([]);
    expect((await keys()).join()).toBe([...model].sort((a, b) => a - b).join());
  }
});

test('a set takes new rows without reading its runs, and loses and regains old ones', async () => {
  const { partition, save, keys } = subjectOf({ ...PAIRS, isSet: true });
  await save(range(0, 1000), 1);
  const reads = vi.spyOn(partition(), 'readSaved');
  await save(range(1000, 1100), 1);
  expect(reads).not.toHaveBeenCalled();
  await save([3, 1003, 4], -1);
  await save([3], 1);
  expect(await keys()).toEqual(range(0, 1100).filter((key) => key !== 4 && key !== 1003));
});

test('after a restart, a small map that every change looks into becomes whole again', async () => {
  const subject = await SqlEngine.open(`
    CREATE TABLE chosen (id INT PRIMARY KEY);
    CREATE TABLE events (id INT);
    CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM events JOIN chosen USING (id);`);
  await subject.write({ chosen: range(0, 20).map((id) => ({ id: id * 100 })) });
  await subject.restart({ checkpoint: true });
  const index = () => subject.engine.state.view('v').maps.find(({ spec }) => spec.name === 'chosen_index');
  expect(index().partitions.get(0).isComplete).toBe(false);
  await subject.write({ chosen: [{ id: 0, _op: 'delete' }, { id: 1001 }] });
  await subject.write({ events: range(0, 1000).map((id) => ({ id })) });
  expect(index().partitions.get(0).isComplete).toBe(true);
  await subject.write({ events: range(0, 2000).map((id) => ({ id })) });
  expect(await subject.rows('v')).toEqual([[9 + 20]]);
});

test('a group that was huge in the slice before gets room in proportion to its own rows', async () => {
  const { map } = subjectOf(SLICED);
  await map.add(rowsOf(range(0, 100_000).map((key) => [1, 0, key, 1])));
  await map.add(rowsOf(range(0, 100).map((key) => [2, 0, key, 1])));
  expect(map.partitions.get(2).loaded.slotsOf(0)).toBe(8192);
});

test('gathering brings groups together within each slice, and keeps the order of their changes', () => {
  const random = seededRandom(1);
  const changes = range(0, 6000).map((at) => [at < 3000 ? 9 : 2, Math.floor(random() * 40), at, 1]);
  const rows = rowsOf(changes);
  gatherGroups(rows, SLICED);
  expect(listOf(rows)).toEqual(changes.toSorted((a, b) => b[0] - a[0] || a[1] - b[1]));
});
