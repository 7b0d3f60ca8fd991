/** What can be tested without a broker. */
import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import type { Barrier } from '../../src/cluster/messages.js';
import { type Holding, homeOf, planShards } from '../../src/cluster/placement.js';
import { answerOnShard, joinValidations, type ValidationPart } from '../../src/cluster/questions.js';
import { Shard } from '../../src/cluster/shard.js';
import { builtInTable, LOCATIONS } from '../../src/collisions/schema.js';
import { batchOf } from '../../src/formats/objects.js';
import { Refusal } from '../../src/rows/refusal.js';
import { MemoryStore } from '../support/memory-store.js';
import { SLICE, START } from '../support/sightings.js';
import { Feed, SLICES } from './support.js';

test('shards are shared out evenly, and none leaves a member that could keep it', async () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 2, maxLength: 6 });
  await fc.assert(
    fc.property(fc.integer({ min: 1, max: 24 }), sizes, (shards, sizes) => {
      let before: Record<string, number[]> = {};
      for (const size of sizes) {
        const members = Array.from({ length: size }, (_, at) => `member-${at}`);
        const holdings = members.map((member) => [member, (before[member] ?? []).map((shard): Holding => [shard, 0])]);
        const plan = planShards(Object.fromEntries(holdings), shards);
        expect(
          Object.values(plan)
            .flat()
            .sort((a, b) => a - b),
        ).toEqual([...Array(shards).keys()]);
        for (const member of members) {
          expect(Math.abs(plan[member].length - shards / size)).toBeLessThan(1);
          const kept = plan[member].filter((shard) => before[member]?.includes(shard));
          expect(kept.length).toBe(Math.min(plan[member].length, before[member]?.length ?? 0));
        }
        before = plan;
      }
    }),
    { seed: 1 },
  );
});

test('of two folders of one shard, the older is used', () => {
  expect(
    planShards(
      {
        a: [
          [0, 20],
          [1, 20],
        ],
        b: [[0, 10]],
      },
      2,
    ),
  ).toEqual({ a: [1], b: [0] });
});

const openShard = () =>
  Shard.open({ store: new MemoryStore(), memoryBytes: 2 ** 26 }, { sliceMs: SLICE, windowMs: SLICES * SLICE });
const batchesOf = ({ engine }: Shard, rows: object[]) => [batchOf(builtInTable(engine.catalog, LOCATIONS), rows)];
const watching = (no: string): Barrier => ({
  kind: 'barrier',
  position: 1,
  clock: null,
  isFull: true,
  watches: [[no, 20]],
});

test('a stretch of the log that does not fit in memory is applied in parts, in order', async () => {
  const [shard, feed] = [await openShard(), new Feed(5)];
  const write = shard.engine.write.bind(shard.engine);
  vi.spyOn(shard.engine, 'write').mockImplementation(async (changes) => {
    const rows = changes.reduce((sum, change) => sum + (change.kind === 'rows' ? change.batch.count : 0), 0);
    if (rows > 30) throw new Refusal('no-room', 'too much', { lacking: 'memory' });
    return write(changes);
  });
  const rows = [...feed.next(), ...feed.next(), ...feed.next()];
  shard.addRecords(0, feed.clock, batchesOf(shard, rows));
  shard.changeWatches(watching('7'));
  await shard.flush(2);
  const expected = feed.top('7', 20).map(({ no, collisions, mismatches }) => [no, collisions, mismatches]);
  expect(expected).not.toEqual([]);
  expect(shard.takeLists()).toEqual([['7', expected]]);
  expect(shard.rewind()?.offset).toBe(2);
});

test('the log is kept from the first record that has not expired, even one that waits', async () => {
  const shard = await openShard();
  const add = async (offset: number, clock: number, slice: number) => {
    const record = { no: '7', ct: START + slice * SLICE, lac: '1', ci: '1' };
    shard.addRecords(offset, START + clock * SLICE, batchesOf(shard, [record]));
    await shard.flush(offset + 1);
    return shard.takeExpired();
  };
  expect([await add(0, 0, 0), await add(1, 1, 1), await add(2, 1, 200), await add(3, SLICES - 1, 2)]).toEqual(
    Array(4).fill(null),
  );
  expect(await add(4, SLICES, SLICES)).toBe(1);
  expect(await add(5, 100, 100)).toBe(2);
  expect(await add(6, 200 + SLICES - 1, 200)).toBe(null);
  expect(await add(7, 200 + SLICES, 201)).toBe(6);
});

test("validation finds a guest's record that is not as its home shard has it", async () => {
  const home = homeOf('7', 2);
  const partOf = async (index: number, ci: string) => {
    const shard = await openShard();
    shard.addRecords(0, START, batchesOf(shard, [{ no: '7', ct: START, lac: '1', ci }]));
    shard.changeWatches(watching('7'));
    await shard.flush(1);
    return (await answerOnShard(shard.engine, { kind: 'validate' }, index, 2)) as ValidationPart;
  };
  expect(joinValidations([await partOf(0, 'here'), await partOf(1, 'here')])).toEqual({
    ok: true,
    checked: 1,
    differences: [],
  });
  expect(joinValidations([await partOf(0, 'here'), await partOf(1, 'there')])).toMatchObject({
    ok: false,
    differences: [{ view: 'locations', watched: '7', shard: 1 - home }],
  });
});
