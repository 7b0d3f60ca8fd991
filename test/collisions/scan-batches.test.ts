import { expect, test } from 'vitest';
import { scanBatches } from '../../src/collisions/scan-batches.js';
import { builtInTable, collisionsSql } from '../../src/collisions/schema.js';
import { batchOf } from '../../src/formats/objects.js';
import { bindRequest, EMPTY_CATALOG } from '../../src/sql/request.js';
import { candidatesOf, expectedTop, type Sighting, windowAt } from '../support/oracle.js';
import { Dice, keyOf, OBJECTS, SLICE, START } from '../support/sightings.js';

const bound = await bindRequest(EMPTY_CATALOG, collisionsSql());
const locations = builtInTable(bound.kind === 'definitions' ? bound.catalog : EMPTY_CATALOG, 'locations');
const at = (no: string, slice: number, ci: string) => ({ no, ct: START + slice * SLICE, lac: '1', ci });
const scan = (rows: object[], no: string, options = {}) => scanBatches([batchOf(locations, rows)], no, options);

test('agrees with brute force on records in any order, with repeats, deletes and any bounds', async () => {
  let compared = 0;
  for (let seed = 1; seed <= 150; seed++) {
    const dice = new Dice(seed);
    const present = new Map<string, Sighting>();
    let newest = 0;
    const batches = Array.from({ length: 1 + dice.below(6) }, () => {
      const rows = Array.from({ length: 1 + dice.below(300) }, () => {
        const row = dice.sighting(START + dice.below(8) * SLICE);
        if (present.size > 0 && dice.fraction() < 0.1) {
          const doomed = dice.pick([row, ...present.values()]);
          present.delete(keyOf(doomed));
          return { ...doomed, _op: 'delete' };
        }
        present.set(keyOf(row), row);
        newest = Math.max(newest, row.ct);
        return row;
      });
      return batchOf(locations, rows);
    });
    const sliceMs = dice.pick([SLICE, SLICE / 3, SLICE * 2]);
    const from = dice.pick([undefined, START + 1, START + SLICE * 1.5]);
    const until = from === undefined ? undefined : dice.pick([undefined, START + SLICE * 5.5]);
    const options = { sliceMs, from, until, maxMismatches: dice.below(5), limit: dice.pick([3, 20]) };
    const no = dice.pick(OBJECTS);
    const { document } = await scanBatches(batches, no, { ...options, windowMs: 4 * sliceMs });
    const bounds = from === undefined ? windowAt(newest, sliceMs, 4) : { origin: from };
    expect(document.top, `seed ${seed}`).toEqual(expectedTop(present.values(), no, { ...options, ...bounds }));
    compared += document.top.length;
  }
  expect(compared).toBeGreaterThan(300);
});

test('says why a list is empty', async () => {
  const rows = [at('a', 0, 'x'), at('b', 0, 'x'), at('a', 1, 'x'), at('b', 1, 'y'), at('c', 1, 'z')];
  expect((await scan(rows, 'nobody')).empty?.reason).toBe('never-seen');
  expect((await scan(rows, 'x')).empty?.reason).toBe('never-seen');
  expect((await scan(rows, 'c')).empty?.reason).toBe('met-nobody');
  expect((await scan(rows, 'a', { maxMismatches: 0 })).empty).toMatchObject({
    reason: 'all-dropped',
    dropped: 1,
    best: candidatesOf(rows, 'a')[0],
  });
  expect(await scan(rows, 'a', { maxMismatches: null })).toMatchObject({ empty: null, records: 5 });
});

test('the window ends with the newest slice, or at "until"', async () => {
  const rows = [at('a', 0, 'x'), at('b', 0, 'x'), at('c', 672, 'x')];
  const iso = (slice: number) => new Date(START + slice * SLICE).toISOString();
  expect((await scan(rows, 'a')).document).toMatchObject({ top: [], window: { from: iso(1), until: iso(673) } });
  expect((await scan(rows, 'a', { until: START + 672 * SLICE })).document).toMatchObject({
    top: [{ no: 'b' }],
    window: { from: iso(0), until: iso(672) },
  });
  expect((await scan([], 'a')).document.window).toBeNull();
  await expect(scan(rows, 'a', { from: START, until: START })).rejects.toThrow(/earlier/);
});
