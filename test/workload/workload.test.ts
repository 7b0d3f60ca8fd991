import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { workloadBatches } from '../../src/workload/batches.js';
import { DEFAULT_START_MS, objectName, slices } from '../../src/workload/workload.js';
import { locations, rowsOf, textsOf } from '../support/tables.js';

// Figures measured on different days are comparable only while these hold. They come from the profiles' reference script.
test.each([
  [{ profile: 'city', objects: 300, days: 8, seed: 3 }, '2104cccc9252f8c5'],
  [{ profile: 'uniform', objects: 250, days: 0.5, seed: 4_000_000_000 }, '82d047f672386cec'],
])('%j is fixed, record for record', (options, digest) => {
  const hash = createHash('sha256');
  for (const triples of slices(options)) hash.update(`${triples.join(',')}\n`);
  expect(hash.digest('hex').slice(0, 16)).toBe(digest);
});

test('batches hold the same records, moved to the start time, with each text once', () => {
  const options = { profile: 'uniform', objects: 2500, days: 0.02 };
  const expected = [];
  for (const triples of slices(options)) {
    for (let at = 0; at < triples.length; at += 3) {
      const [object, second, place] = triples.subarray(at);
      const ct = new Date(second * 1000 + 60_000).toISOString();
      expected.push([objectName(object), ct, 40_000 + Math.floor(place / 64), 66_000_000 + place].join());
    }
  }
  const batches = [...workloadBatches({ ...options, startMs: DEFAULT_START_MS + 60_000 }, 7000)];
  expect(batches.flatMap((batch) => rowsOf(locations, batch).map((row) => Object.values(row).join()))).toEqual(
    expected,
  );
  for (const batch of batches) expect(new Set(textsOf(batch)).size).toBe(batch.texts.ends.length);
});
