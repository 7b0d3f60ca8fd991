/** What must commit with a write is there after a crash if, and only if, the write is. */
import { expect, test } from 'vitest';
import { NoteRing } from '../../src/service/note-ring.js';
import { serviceOn, type TestService } from '../support/in-thread.js';
import { MemoryStore } from '../support/memory-store.js';
import { START } from '../support/sightings.js';

const DAY = 86_400_000;
const caller = { actor: 'tester', route: 'test' };
const seen = (no: string, day: number) => ({ no, ct: START + day * DAY, lac: '1', ci: '2' });

/** The services that a restart finds after a crash before each step of `write`, and after its last. */
async function afterEachCrash(write: (service: TestService) => Promise<unknown>) {
  const store = new MemoryStore();
  const service = await serviceOn(store);
  await service.erase('erased');
  await service.send('locations', [seen('a', 0)]);
  await service.watch('a');
  const found: MemoryStore[] = [];
  store.beforeStep = () => found.push(new MemoryStore(store.contents));
  await write(service);
  return Promise.all([...found, store.crash()].map((one) => serviceOn(one)));
}

const summaryOf = async (service: TestService) =>
  JSON.stringify([service.watches(), (await service.scan('a')).records, service.catalog.views.length]);

test.each<[string, string, (service: TestService) => Promise<unknown>]>([
  ['a watch', 'watch', (service) => service.watch('b', {}, { caller })],
  ['an unwatch', 'unwatch', (service) => service.unwatch('a', { caller })],
  ['an erasure', 'erase', (service) => service.erase('a', { caller })],
  ['rows of watches', 'watch', (service) => service.send('watches', [{ no: 'b' }], { caller })],
  ['a DELETE', 'change', (service) => service.sql('DELETE FROM locations', { caller })],
  ['a view', 'query', (service) => service.sql("CREATE VIEW v AS SELECT ct FROM locations WHERE no = 'a'", { caller })],
])('no crash parts %s from its audit entry', async (_, action, write) => {
  const services = await afterEachCrash(write);
  const summaries = await Promise.all(services.map(summaryOf));
  expect(summaries.at(-1)).not.toBe(summaries[0]);
  for (const [at, service] of services.entries())
    expect(await service.auditTrail()).toMatchObject(summaries[at] === summaries[0] ? [] : [{ action }]);
});

test('a keyed write that is repeated after any crash reports its true counts, and counts once', async () => {
  const rows = [seen('b', 0), seen('old', -9), seen('erased', 0), seen('stray', 50)];
  const write = (service: TestService) => service.send('locations', rows, { idempotencyKey: 'k' });
  const beside = (service: TestService) => service.send('locations', [seen('older', -9)]);
  for (const service of await afterEachCrash((service) => Promise.all([beside(service), write(service)]))) {
    expect(await write(service)).toEqual({ accepted: 1, expired: 2, waiting: 1 });
    expect((await service.status()).tables[0]).toMatchObject({ accepted: 2, waiting: 1 });
  }
});

test('a commit that breaks off half applied fails the service, and a restart has the write', async () => {
  const store = new MemoryStore();
  const service = await serviceOn(store);
  await service.watch('a');
  service.onTop(() => {
    throw new Error('out of luck');
  });
  const failure = { kind: 'unavailable', message: expect.stringMatching(/needs a restart: out of luck/) };
  await expect(service.send('locations', [seen('a', 0), seen('b', 0)])).rejects.toMatchObject(failure);
  expect(await service.failed).toMatchObject(failure);
  expect(() => service.top('a')).toThrow(/has stopped/);
  expect((await serviceOn(store.crash())).top('a')?.top).toMatchObject([{ no: 'b' }]);
});

test('notes stay within their budget though some of the writes that remove them are refused', () => {
  const notes = new Map<string, string>();
  const ring = new NoteRing(notes, 'n/', 10, () => 1);
  for (let number = 0; number < 1000; number++) {
    const changes = ring.put(`n/${number}`, 'value');
    if (number % 3 === 0) continue;
    for (const { key, value } of changes) value === null ? notes.delete(key) : notes.set(key, value);
  }
  expect([...notes.keys()]).toEqual([989, 991, 992, 994, 995, 997, 998].map((number) => `n/${number}`));
});
