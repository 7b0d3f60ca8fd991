import { join } from 'node:path';
import { expect, test } from 'vitest';
import { open } from '../../src/index.js';
import { RocksStore } from '../../src/store/rocks-store.js';
import { filesHolding, scratchFolder } from '../support/folders.js';
import { serviceOn } from '../support/in-thread.js';
import { MemoryStore } from '../support/memory-store.js';
import { SLICE, START } from '../support/sightings.js';

const SECRET = 'erase-me-4711';
const HOUR = 3_600_000;
const caller = { actor: 'tester', route: 'test' };
const at = (no: string, ct: number) => ({ no, ct, lac: '1', ci: '2' });
const history = [0, 1, 2].flatMap((slice) => ['a', 'b', SECRET].map((no) => at(no, START + slice * SLICE)));
const holds = (store: MemoryStore, text: string) =>
  Object.values(store.contents).some((space) => [...space.values()].some((value) => value.includes(text)));

test('an erased id leaves every file within seconds, and no way in brings it back', async () => {
  const data = join(scratchFolder(), 'data');
  let cotrail = await open(data);
  await cotrail.send('locations', history);
  await cotrail.sql('CREATE MATERIALIZED VIEW everyone AS SELECT DISTINCT no FROM locations');
  await cotrail.sql(`INSERT INTO watches (no) VALUES ('a'), ('${SECRET}')`, { caller });
  await cotrail.close();
  cotrail = await open(data);
  expect(cotrail.top('a')?.top.map((row) => row.no)).toEqual(['b', SECRET]);
  expect(filesHolding(data, SECRET)).not.toEqual([]);

  await cotrail.erase(SECRET);
  await cotrail.audit({ ...caller, action: 'erase', objects: [SECRET] });
  await expect.poll(() => filesHolding(data, SECRET), { timeout: 20_000 }).toEqual([]);

  for (let start = 0; start < 2; start++) {
    expect(await cotrail.send('locations', history)).toEqual({ accepted: 6, expired: 3, waiting: 0 });
    await cotrail.sql(`INSERT INTO locations VALUES ('${SECRET}', '2023-07-31 16:00:00', '1', '2')`, { caller });
    const answers = [
      cotrail.top('a'),
      cotrail.watches(),
      await cotrail.scan('a'),
      await cotrail.rows('everyone'),
      await cotrail.auditTrail(),
    ];
    expect(JSON.stringify(answers)).not.toContain(SECRET);
    expect(cotrail.top('a')?.top.map((row) => row.no)).toEqual(['b']);
    expect(filesHolding(data, SECRET)).toEqual([]);
    await cotrail.close();
    cotrail = await open(data);
  }
  const trail = await cotrail.auditTrail({ object: SECRET });
  expect(trail.map((entry) => entry.action)).toEqual(['change', 'change', 'erase', 'watch']);
  await cotrail.close();
});

test('erasing an object that is not stored bars its past, but not its future', async () => {
  let now = START + 2 * SLICE;
  const service = await serviceOn(undefined, {}, () => now);
  const [, counts] = await Promise.all([service.erase(SECRET), service.send('locations', history)]);
  expect(counts).toMatchObject({ accepted: 6, expired: 3 });
  now += 1;
  await service.send('locations', [at(SECRET, now)]);
  expect((await service.watch('a')).document.top).toMatchObject([{ no: 'b' }, { no: SECRET, collisions: 1 }]);
});

test('UPDATE cannot rename records to an erased id', async () => {
  const service = await serviceOn();
  await service.send('locations', history);
  await service.erase(SECRET);
  await service.sql(`UPDATE locations SET no = '${SECRET}' WHERE no = 'b'`, {});
  expect((await service.scan(SECRET)).empty?.reason).toBe('never-seen');
});

test('an erasure reaches records that are waiting', async () => {
  const store = new MemoryStore();
  const service = await serviceOn(store);
  const later = START + 30 * 24 * HOUR;
  await service.send('locations', history);
  expect(await service.send('locations', [at(SECRET, later), at('a', later)])).toMatchObject({ waiting: 2 });
  await service.erase(SECRET);
  await service.moveClock('locations', later);
  expect(await service.scan('a')).toMatchObject({ records: 1, empty: { reason: 'met-nobody' } });
  await service.close();
  expect(holds(store, SECRET)).toBe(false);
});

test('a purge that a crash cut off is made up for, and waits for reads that hold the bytes', async () => {
  let now = Date.now();
  let store = new MemoryStore();
  let service = await serviceOn(store, {}, () => now);
  await service.send('locations', history);
  await service.erase(SECRET);
  store = store.crash();
  service = await serviceOn(store, {}, () => now);
  expect(holds(store, SECRET)).toBe(true);
  now += 3000;
  const scan = service.scan('a');
  await service.tick();
  expect((await scan).document.top).toMatchObject([{ no: 'b' }]);
  expect(holds(store, SECRET)).toBe(false);
});

test('an expired slice leaves every file within the hour, and an erased object at the first tick after 2 seconds', async () => {
  let now = Date.now();
  const data = scratchFolder();
  const service = await serviceOn(await RocksStore.open(data), { windowMs: HOUR }, () => now);
  const after = (ms: number) => {
    now += ms;
    return service.tick();
  };
  await service.watch('a');
  await service.send('locations', [...history, at('erase-me-too', START)]);
  await after(0);
  await after(HOUR);
  expect(filesHolding(data, 'erase-me-too')).toEqual([expect.stringMatching(/\.sst$/)]);
  await service.erase('erase-me-too');
  await after(2000);
  await expect.poll(() => filesHolding(data, 'erase-me-too')).toEqual([]);

  await service.moveClock('locations', START + 2 * HOUR);
  expect(filesHolding(data, SECRET)).not.toEqual([]);
  await after(HOUR);
  await expect.poll(() => filesHolding(data, SECRET)).toEqual([]);
  await service.close();
});
