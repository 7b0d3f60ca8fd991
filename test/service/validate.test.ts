import { expect, test } from 'vitest';
import { serviceOn } from '../support/in-thread.js';
import { MemoryStore } from '../support/memory-store.js';
import { expectedTop } from '../support/oracle.js';
import { Dice, SLICE, START } from '../support/sightings.js';

const VIEW = 'CREATE MATERIALIZED VIEW sightings AS SELECT no, count(*) AS n FROM locations GROUP BY no';
const dice = new Dice(1);
const records = Array.from({ length: 500 }, () => dice.sighting(START + dice.below(4) * SLICE));

type Saved = Record<'tables' | 'views', { maps: number[][][] }[]>;

/** A service whose checkpoint has lost what `damage` takes out of its manifest. */
async function reopenedWith(damage: (manifest: Saved) => void) {
  const store = new MemoryStore();
  const service = await serviceOn(store, { sql: [VIEW] });
  await service.send('watches', [{ no: '7' }, { no: '9' }]);
  await service.send('locations', records);
  await service.close();
  const reopened = store.reopen();
  const manifest = JSON.parse(String(reopened.contents.state.get('m')));
  damage(manifest);
  reopened.contents.state.set('m', Buffer.from(JSON.stringify(manifest)));
  return serviceOn(reopened);
}

test('sound state passes, while ingest goes on', async () => {
  const service = await reopenedWith(() => {});
  const validation = service.validate();
  for (let slice = 4; slice < 20; slice++) await service.send('locations', [dice.sighting(START + slice * 60 * SLICE)]);
  expect(await validation).toEqual({ ok: true, checked: 3, differences: [] });
  expect(await service.validate(['7'])).toEqual({ ok: true, checked: 1, differences: [] });
  await expect(service.validate(['007'])).rejects.toMatchObject({ kind: 'not-found' });
});

test('views that have lost their rows fail, with the rows that they should have', async () => {
  const service = await reopenedWith(({ views }) => {
    for (const view of views) view.maps = view.maps.map(() => []);
  });
  const { ok, differences } = await service.validate();
  expect(ok).toBe(false);
  const missing = differences.filter(({ watched }) => watched === '7');
  expect(missing).toMatchObject(expectedTop(records, '7').map((expected) => ({ live: null, expected })));
  expect(differences.some(({ view }) => view === 'sightings')).toBe(true);
});

test('a table that has lost a slice fails', async () => {
  const service = await reopenedWith(({ tables }) => tables[0].maps[0].pop());
  expect(await service.validate(['9'])).toMatchObject({ ok: false, checked: 1 });
});

test('a list that has outlived its watch fails', async () => {
  const service = await reopenedWith(({ tables }) => tables[1].maps[0].pop());
  const { differences } = await service.validate();
  expect(differences).toHaveLength(40);
  expect(differences[0]).toMatchObject({ view: 'companions', rank: 1, expected: null });
});
