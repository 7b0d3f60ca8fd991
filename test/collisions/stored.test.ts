import { expect, test } from 'vitest';
import { serviceOn } from '../support/in-thread.js';
import { candidatesOf, expectedTop } from '../support/oracle.js';
import { Dice, OBJECTS, SLICE, START } from '../support/sightings.js';

async function filled(seed: number) {
  const dice = new Dice(seed);
  const records = Array.from({ length: 600 }, () => dice.sighting(START + dice.below(8) * SLICE));
  const service = await serviceOn();
  await service.send('locations', records);
  return { dice, records, service };
}

test('a scan of stored records agrees with brute force, for any object, slice and bounds', async () => {
  const { dice, records, service } = await filled(1);
  for (let run = 0; run < 150; run++) {
    const no = dice.pick(OBJECTS);
    const options = {
      from: dice.pick([undefined, START + SLICE, START + 1, START + SLICE * 1.5]),
      until: dice.pick([undefined, START + SLICE * 6, START + SLICE * 5.5]),
      sliceMs: dice.pick([undefined, SLICE / 3, SLICE * 3]),
      maxMismatches: dice.below(6),
      limit: dice.pick([2, 50]),
    };
    const { document } = await service.scan(no, options);
    expect(document.top, JSON.stringify(options)).toEqual(
      expectedTop(records, no, { ...options, origin: options.from }),
    );
  }
});

test("with no options, a scan explains a watch's empty list by the watch's own bound", async () => {
  const { records, service } = await filled(2);
  const no = OBJECTS.find((no) => expectedTop(records, no, { maxMismatches: 0 }).length === 0) as string;
  expect((await service.scan(no)).empty).toBeNull();
  expect((await service.watch(no, { maxMismatches: 0 })).document.top).toEqual([]);
  expect((await service.scan(no)).empty).toMatchObject({ reason: 'all-dropped', best: candidatesOf(records, no)[0] });
});

test('evidence adds up to the counts of every candidate, listed or dropped', async () => {
  const { records, service } = await filled(3);
  await service.watch('7', { maxMismatches: 3 });
  const candidates = candidatesOf(records, '7');
  expect(candidates.length).toBeGreaterThan(20);
  for (const { no, collisions, mismatches } of candidates) {
    expect(await service.evidence('7', no)).toMatchObject({ collisions, mismatches, maxMismatches: 3 });
  }
  expect(await service.evidence('7', 'stranger')).toMatchObject({ collisions: 0, slices: [] });
  await expect(service.evidence('007', '7')).rejects.toMatchObject({ kind: 'not-found' });
});

test('evidence shows the places behind a slice that is both a collision and a mismatch', async () => {
  const service = await serviceOn();
  const [x, y] = [
    { lac: '1', ci: '23' },
    { lac: '12', ci: '3' },
  ];
  await service.watch('a');
  await service.send('locations', [
    { no: 'a', ct: START, ...y },
    { no: 'a', ct: START, ...x },
    { no: 'b', ct: START + 5, ...x },
    { no: 'b', ct: START + SLICE, ...x },
  ]);
  expect((await service.evidence('a', 'b')).slices).toEqual([
    {
      slice: '2023-07-31T16:00:00.000Z',
      collision: true,
      mismatch: true,
      shared: [x],
      watched: { places: [x, y], last: y },
      candidate: { places: [x], last: x },
    },
  ]);
});
