/** Small commits among crowds, where a ranking keeps only the front of each list and skips the lists that it can. */
import { expect, test } from 'vitest';
import { collisionsSql } from '../../src/collisions/schema.js';
import { seededRandom } from '../../src/workload/random.js';
import { expectedTop, windowAt } from '../support/oracle.js';
import { SqlEngine } from '../support/sql-engine.js';

const SLICE = 900_000;
const SLICES = 12;
const START = Date.UTC(2024, 0, 1);
const seeds = Array.from({ length: Number(process.env.CROWD_SEEDS ?? 3) }, (_, index) => index + 1);

test.each(seeds)('lists equal brute force after every commit: seed %i', async (seed) => {
  const random = seededRandom(seed);
  const below = (n) => Math.floor(random() * n);
  const sql = collisionsSql({ sliceMs: SLICE, windowMs: SLICES * SLICE });
  const subject = await SqlEngine.open(sql, seed % 3 === 0 ? 400_000 : undefined);
  const bounds = new Map([0, 1, 2].map((watch) => [`o${watch}`, watch * 2]));
  await subject.write({ watches: [...bounds].map(([no, max_mismatches]) => ({ no, max_mismatches })) });
  let records = [];
  let fullLists = 0;

  for (let step = 0; step < 400; step++) {
    const slice = step >> 2;
    const arrivals = Array.from({ length: step % 4 === 0 ? 150 : 1 + below(4) }, () => ({
      no: `o${Math.floor(random() ** 2 * 250)}`,
      ct: START + (slice - (below(8) === 0 ? below(5) : 0)) * SLICE + below(900) * 1000,
      lac: '1',
      ci: String(below(3)),
    }));
    const gone = records.filter(() => step % 7 === 0 && below(300) === 0);
    const keyOf = (record) => Object.values(record).join();
    const goneKeys = new Set(gone.map(keyOf));
    const window = windowAt(START + slice * SLICE, SLICE, SLICES);
    records = [...records.filter((record) => !goneKeys.has(keyOf(record))), ...arrivals];
    records = records.filter(({ ct }) => ct >= window.from);
    await subject.write({ locations: [...gone.map((record) => ({ ...record, _op: 'delete' })), ...arrivals] });
    if (below(40) === 0) {
      bounds.set('o1', below(6));
      await subject.write({ watches: [{ no: 'o1', max_mismatches: bounds.get('o1') }] });
    }
    if (below(100) === 0) await subject.restart({ checkpoint: below(2) === 0 });

    const rows = await subject.rows('companions');
    for (const [watched, maxMismatches] of bounds) {
      const shown = rows
        .filter((row) => row[0] === watched)
        .map(([, rank, no, collisions, mismatches]) => ({ rank, no, collisions, mismatches }))
        .sort((a, b) => a.rank - b.rank);
      expect(shown, `step ${step}, ${watched}`).toEqual(expectedTop(records, watched, { ...window, maxMismatches }));
      if (shown.length === 20) fullLists++;
    }
  }
  expect(fullLists).toBeGreaterThan(600);
});
