/** The ways in which a pair that has failed its bound can come to pass it. Random histories seldom reach them. */
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { SqlEngine } from '../support/sql-engine.js';

const SLICE = 900_000;
const START = Date.UTC(2024, 0, 1);
const at = (no, slice, place, second = 0) => ({ no, ct: START + slice * SLICE + second * 1000, lac: '1', ci: place });
const deleted = (record) => ({ ...record, _op: 'delete' });
const range = (count) => [...Array(count).keys()];
const bystanders = range(40).map((number) => `other${number}`);

describe.each(['runs on', 'restarts', 'is evicted'])('when the engine %s between steps', (mode) => {
  /** `w` and `c` end the first `apart` slices in different places and meet in the next, with a bound of 2. */
  async function parked(apart, others = []) {
    const subject = await SqlEngine.open(
      readFileSync('schemas/collisions.sql', 'utf8'),
      mode === 'is evicted' ? 1 : undefined,
    );
    const list = async () => {
      if (mode === 'restarts') await subject.restart({ checkpoint: true });
      return (await subject.rows('companions')).sort((a, b) => a[1] - b[1]).map((row) => row.slice(2).join());
    };
    const locations = [
      ...range(apart).flatMap((slice) => [at('w', slice, 'x'), ...['c', ...others].map((no) => at(no, slice, 'y'))]),
      at('w', apart, 'x'),
      at('c', apart, 'x'),
    ];
    await subject.write({ watches: [{ no: 'w', max_mismatches: 2 }], locations });
    expect(await list()).toEqual([]);
    return { subject, list };
  }

  test.each([3, 200])('expiry wakes a pair with %i mismatches in just the right slice', async (apart) => {
    const { subject, list } = await parked(apart);
    for (const expired of [1, 40, 150, apart - 3].filter((count) => count < apart - 2)) {
      await subject.moveClock('locations', START + (671 + expired) * SLICE);
      expect(await list()).toEqual([]);
    }
    await subject.moveClock('locations', START + (671 + apart - 2) * SLICE);
    expect(await list()).toEqual(['c,1,2']);
  });

  test.each([
    ['a raised bound', { watches: [{ no: 'w', max_mismatches: 200 }] }, 'c,1,200'],
    [
      'late records that end the slices together',
      { locations: range(198).map((slice) => at('c', slice, 'x', 9)) },
      'c,199,2',
    ],
    [
      "deletes of the member's records",
      { locations: range(198).map((slice) => deleted(at('c', slice, 'y'))) },
      'c,1,2',
    ],
    [
      "deletes of the member's records, among those of too many others to wake one by one",
      { locations: ['c', ...bystanders].flatMap((no) => range(198).map((slice) => deleted(at(no, slice, 'y')))) },
      'c,1,2',
    ],
    [
      "deletes of the partition's records",
      { locations: range(198).map((slice) => deleted(at('w', slice, 'x'))) },
      'c,1,2',
    ],
  ])('%s wake it', async (_, change, row) => {
    const { subject, list } = await parked(200, bystanders);
    await subject.write(change);
    expect(await list()).toEqual([row]);
  });

  test('rows far down the order come back when all those above them go', async () => {
    const { subject, list } = await parked(3);
    const crowd = range(150).map((number) => at(`m${String(number).padStart(3, '0')}`, 3, 'x'));
    await subject.write({ locations: crowd });
    expect((await list())[19]).toBe('m019,1,0');
    await subject.write({ locations: crowd.slice(0, 140).map(deleted) });
    expect(await list()).toEqual(crowd.slice(140).map(({ no }) => `${no},1,0`));
  });
});
