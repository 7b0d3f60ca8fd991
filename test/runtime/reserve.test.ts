/** A ranking whose pairs outgrow their share of memory. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectedTop, windowAt } from '../support/oracle.js';
import { Dice, SLICE, START } from '../support/sightings.js';
import { SqlEngine } from '../support/sql-engine.js';

const WINDOW = 96;
const schema = readFileSync('schemas/collisions.sql', 'utf8').replace("'7 days'", "'1 day'");
const range = (count) => [...Array(count).keys()];
const at = (no, slice, place, second = 0) => ({ no, ct: START + slice * SLICE + second * 1000, lac: '1', ci: place });
const deleted = (record) => ({ ...record, _op: 'delete' });

async function rowsIn(subject, name) {
  const map = subject.engine.state.maps.find(({ spec }) => spec.name === name);
  let count = 0;
  for (const partition of map.partitions.keys()) for await (const rows of map.scan(partition)) count += rows.count;
  return count;
}

const listOf = async (subject, watched) =>
  (await subject.rows('companions'))
    .filter((row) => row[0] === watched)
    .map(([, rank, no, collisions, mismatches]) => ({ rank, no, collisions, mismatches }))
    .sort((a, b) => a.rank - b.rank);

test.each([
  [1, 1],
  [2, 40_000],
  [3, 20_000],
])('lists agree with brute force through a random history (seed %i, %i bytes)', async (seed, memory) => {
  const dice = new Dice(seed);
  const subject = await SqlEngine.open(schema, memory);
  const bounds = { w0: 2, w1: 10, w2: 200 };
  const watches = () => Object.entries(bounds).map(([no, bound]) => ({ no, max_mismatches: bound }));
  // Members come and go, so those that failed their bound come to pass it.
  const members = range(150).map((number) => ({
    no: `m${number}`,
    from: dice.below(200) - 40,
    slices: dice.below(130),
  }));
  let records = [];
  let mostReserved = 0;
  await subject.write({ watches: watches() });
  for (let slice = 0; slice < 260; slice += 4) {
    const added = range(4).flatMap((step) => {
      const present = members.filter(({ from, slices }) => slice >= from && slice < from + slices).map(({ no }) => no);
      return [...Object.keys(bounds), ...present].map((no) => at(no, slice + step, `p${dice.below(30)}`));
    });
    const victim = dice.below(6) === 0 ? dice.pick([...added, { no: 'w0' }, { no: 'w1' }]).no : null;
    const gone = new Set(records.filter(({ no }) => no === victim && dice.below(8) > 0));
    if (dice.below(16) === 0) bounds.w1 = dice.below(40);
    await subject.write({ locations: [...added, ...[...gone].map(deleted)], watches: watches() });
    const window = windowAt(added.at(-1).ct, SLICE, WINDOW);
    records = [...records, ...added].filter((record) => !gone.has(record) && record.ct >= window.from);
    if (dice.below(24) === 0) await subject.restart({ checkpoint: dice.below(2) === 0 });
    else if (dice.below(8) === 0) await subject.engine.checkpoint({ purge: dice.below(2) === 0 });
    for (const [no, maxMismatches] of Object.entries(bounds)) {
      const expected = expectedTop(records, no, { ...window, origin: START, maxMismatches });
      expect(await listOf(subject, no), `${no} at slice ${slice}`).toEqual(expected);
    }
    mostReserved = Math.max(mostReserved, await rowsIn(subject, 'companions_reserve'));
  }
  expect(mostReserved).toBeGreaterThan(30);
});

/** `w` meets 200 others in each of 20 slices, and each of them once. */
async function crowded() {
  const subject = await SqlEngine.open(schema, 100_000);
  await subject.write({ watches: [{ no: 'w' }] });
  const slices = range(20).map((slice) =>
    ['w', ...range(200).map((n) => `m${slice}-${n}`)].map((no) => at(no, slice, 'x')),
  );
  for (const locations of slices) await subject.write({ locations });
  return { subject, slices };
}

test('most pairs leave the table', async () => {
  const { subject } = await crowded();
  expect(await rowsIn(subject, 'companions_pairs')).toBeLessThan(800);
  expect(await rowsIn(subject, 'companions_reserve')).toBeGreaterThan(3200);
});

test('a purge leaves no copy of a deleted pair', async () => {
  const { subject, slices } = await crowded();
  const stored = async () =>
    (await rowsIn(subject, 'companions_pairs')) + (await rowsIn(subject, 'companions_reserve'));
  const before = await stored();
  await subject.write({ locations: slices[5].slice(1, 11).map(deleted) });
  await subject.engine.checkpoint({ purge: true });
  expect(await stored()).toBe(before - 10);
});

test.each([
  ['is removed', (subject) => subject.write({ watches: [deleted({ no: 'w' })] })],
  ['expires', (subject) => subject.moveClock('locations', START + 2 * WINDOW * SLICE)],
])('nothing is left of a watch that %s', async (_, end) => {
  const { subject } = await crowded();
  await end(subject);
  expect([await rowsIn(subject, 'companions_pairs'), await rowsIn(subject, 'companions_reserve')]).toEqual([0, 0]);
});

test("a list is right after the number of its cutoff's text has gone to another", async () => {
  const { subject, slices } = await crowded();
  const best = slices[0].slice(1).sort((a, b) => (a.no < b.no ? -1 : 1));
  await subject.write({ locations: best.slice(25).map(deleted) });
  await subject.engine.checkpoint();
  await subject.write({ locations: range(175).map((n) => at(`z${n}`, 19, 'elsewhere')) });
  const newcomers = range(20).map((n) => at(`y${n}`, 19, 'x'));
  await subject.write({ locations: [...best.slice(10, 25).map(deleted), ...newcomers] });
  const records = [slices[0][0], ...best.slice(0, 10), ...slices.slice(1).flat(), ...newcomers];
  expect(await listOf(subject, 'w')).toEqual(expectedTop(records, 'w', { origin: START }));
});
