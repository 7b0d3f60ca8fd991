import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { batchOf } from '../../src/formats/objects.js';
import { open, Refusal, type TopDocument } from '../../src/index.js';
import { restoreBackup, restoreInto } from '../../src/service/backup.js';
import { MAX_QUEUED_BYTES } from '../../src/service/facade.js';
import { MAX_LABEL_BYTES, MAX_WATCHES } from '../../src/service/screening.js';
import { scratchFolder } from '../support/folders.js';
import { serviceOn } from '../support/in-thread.js';
import { MemoryStore } from '../support/memory-store.js';
import { Dice, SLICE, START } from '../support/sightings.js';

const HOUR = 3_600_000;
const meeting = (slice: number, ...objects: string[]) =>
  objects.map((no) => ({ no, ct: START + slice * SLICE, lac: '1', ci: '2' }));
const caller = { actor: 'tester', route: 'test' };

describe('on its own thread', () => {
  test('a write resolves after its documents, refusals cross intact, and a closed service says so', async () => {
    const data = scratchFolder();
    const cotrail = await open(data);
    const seen: TopDocument[] = [];
    await cotrail.watch('error');
    const stop = cotrail.subscribe('error', (document) => seen.push(document));
    const batch = batchOf(cotrail.catalog.tables[0], meeting(0, 'error', 'b'));
    await cotrail.write([batch]);
    expect(batch.columns[0].byteLength).toBe(0);
    stop();
    await cotrail.send('locations', meeting(1, 'error', 'b'));
    expect(seen.map(({ top }) => top)).toEqual([[], [{ rank: 1, no: 'b', collisions: 1, mismatches: 0 }]]);

    const refusal = await cotrail.sql('CREATE VIEW v AS\n SELECT nothing FROM locations').catch((error) => error);
    expect(refusal).toBeInstanceOf(Refusal);
    expect(refusal).toMatchObject({ kind: 'invalid', details: { line: 2 } });
    await expect(open(data)).rejects.toThrow(/in use/);
    await cotrail.close();
    await expect(cotrail.status()).rejects.toMatchObject({ kind: 'unavailable' });
  });

  test('a backup restores to the same lists and offsets, and versions do not go back', async () => {
    const cotrail = await open(scratchFolder());
    await cotrail.watch('a');
    await cotrail.send('locations', meeting(0, 'a', 'b'));
    await cotrail.write([], { notes: { offset: '42' } });
    const bytes = await buffer(cotrail.backup());
    for (let slice = 1; slice < 20; slice++) await cotrail.send('locations', meeting(slice, 'a', 'c'));
    const latest = cotrail.top('a') as TopDocument;
    await cotrail.close();

    const data = join(scratchFolder(), 'restored');
    await expect(restoreBackup(Readable.from([bytes.subarray(0, -1)]), data)).rejects.toThrow(/cut short/);
    expect(readdirSync(data)).toEqual([]);
    await restoreBackup(Readable.from([bytes]), data);
    await expect(restoreBackup(Readable.from([bytes]), data)).rejects.toThrow(/not empty/);
    const restored = await open(data, { mustExist: true });
    expect(restored.top('a')?.top).toEqual([{ rank: 1, no: 'b', collisions: 1, mismatches: 0 }]);
    expect(restored.top('a')?.version).toBeGreaterThan(latest.version);
    expect(await restored.notes('offset')).toEqual({ offset: '42' });
    await restored.close();
  });
});

test('a backup reads back in pieces of any size, and any damage is refused', async () => {
  const service = await serviceOn();
  await service.send('locations', meeting(0, 'a', 'b'));
  const bytes = await buffer(service.backup());
  const dice = new Dice(1);
  async function* pieces(whole: Buffer, size: number) {
    for (let at = 0; at < whole.length; at += size) yield whole.subarray(at, at + size);
  }
  for (const size of [1, 13, 1000]) {
    const store = new MemoryStore();
    await restoreInto(store, pieces(bytes, size), Date.now);
    expect((await (await serviceOn(store.crash())).scan('a')).document.top).toMatchObject([{ no: 'b' }]);
  }
  for (let run = 0; run < 200; run++) {
    const at = dice.below(run < 100 ? 80 : bytes.length);
    const damaged = Buffer.from(run % 4 === 0 ? bytes.subarray(0, at) : bytes);
    damaged[at] ^= 1 << dice.below(8);
    await expect(restoreInto(new MemoryStore(), pieces(damaged, 500), Date.now)).rejects.toBeInstanceOf(Refusal);
  }
});

test('a version changes with the list or with catchingUp, and with nothing else', async () => {
  const service = await serviceOn();
  const told: string[][] = [];
  await service.send('locations', meeting(0, 'a', 'b'));
  const { document } = await service.watch('a', { maxMismatches: 3 });
  service.onTop((changed) => told.push(changed));
  expect(await service.watch('a', { label: 'van' })).toEqual({ created: false, document });
  expect(service.watches()).toEqual([{ no: 'a', maxMismatches: 3, label: 'van' }]);
  const json = service.topJson('a');
  await service.send('locations', meeting(1, 'c', 'd'));
  expect(service.topJson('a')).not.toBe(json);
  expect(service.top('a')?.version).toBe(document.version);
  expect(told).toEqual([]);

  await Promise.all([service.setBehind('one', true), service.setBehind('two', true), service.setBehind('one', false)]);
  expect(service.top('a')).toMatchObject({ catchingUp: true, top: document.top });
  await service.setBehind('two', false);
  expect(service.top('a')?.catchingUp).toBe(false);
  expect([await service.unwatch('a'), await service.unwatch('a'), service.top('a')]).toEqual([true, false, undefined]);
  expect(told).toEqual([['a'], ['a'], ['a']]);
});

test('a repeated key is applied once and gets the first answer, at once, later and after a crash', async () => {
  const store = new MemoryStore();
  let service = await serviceOn(store);
  await service.sql(`CREATE TABLE t (at TIMESTAMP NOT NULL) WITH (time_column = 'at', slice = '1 hour', retention = '1 hour');
    CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM t`);
  await service.moveClock('t', START);
  const send = (fingerprint = 'same') =>
    service.send('t', [{ at: START }, { at: START - HOUR }], { idempotencyKey: 'k', fingerprint });
  const answers = await Promise.all([send(), send(), send()]);
  service = await serviceOn(store.crash());
  answers.push(await send());
  expect(answers).toEqual(Array(4).fill({ accepted: 1, expired: 1, waiting: 0 }));
  await expect(send('other')).rejects.toMatchObject({ kind: 'conflict' });
  expect(await service.rows('total')).toEqual([{ n: 1 }]);
});

test('notes commit with their rows, can be compared first, and go with their table', async () => {
  const service = await serviceOn();
  await service.sql('CREATE TABLE t (n INT)');
  const advance = (from: string | null, to: string) =>
    service.send('t', [{ n: 1 }], { notes: { 'table/t/offset': to }, expectedNotes: { 'table/t/offset': from } });
  const outcomes = await Promise.allSettled([advance(null, '1'), advance('1', '2'), advance('3', '4')]);
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'rejected']);
  expect(await service.notes('table/')).toEqual({ 'table/t/offset': '2' });
  await service.sql('DROP TABLE t');
  expect(await service.notes('table/')).toEqual({});
});

describe('definitions', () => {
  test('a folder keeps its slice and window', async () => {
    let store = new MemoryStore();
    await expect(serviceOn(new MemoryStore(), { sliceMs: 11 * 60_000 })).rejects.toThrow(/11 minutes.*whole number/);
    await (await serviceOn(store, { sliceMs: 60_000, windowMs: HOUR })).close();
    await expect(serviceOn(store.reopen(), { windowMs: 2 * HOUR })).rejects.toThrow(/1 minute and a window of 1 hour/);
    store = store.reopen();
    expect((await serviceOn(store)).catalog.tables[0].window).toMatchObject({ sliceMs: 60_000, slices: 60 });
  });

  test('--sql adds what is new, leaves what is there, and refuses what has changed', async () => {
    const store = new MemoryStore();
    const first = await serviceOn(store, { sql: ['CREATE TABLE t (n INT DEFAULT 1)'] });
    await first.send('t', [{ n: 5 }]);
    await first.close();
    const known = '-- é\ncreate table t (\n  n int default 1\n);\n';
    const start = (sql: string) => serviceOn(store.reopen(), { sql: [sql] });
    expect(await (await start(`${known}CREATE MATERIALIZED VIEW v AS SELECT n FROM t`)).rows('v')).toEqual([{ n: 5 }]);
    await expect(start(`${known}CREATE VIEW v AS SELECT m FROM t`)).rejects.toThrow(/line 5/);
    await expect(start('CREATE TABLE t (n INT DEFAULT 2)')).rejects.toThrow(/another definition/);
    await expect(start('DROP TABLE t')).rejects.toThrow(/only create/);
  });

  test('no built-in relation can be dropped', async () => {
    const service = await serviceOn();
    const { tables, views } = service.catalog;
    const drops = [
      ...tables.map(({ name }) => `TABLE ${name}`),
      ...views.map((view) => `${view.materialized ? 'MATERIALIZED ' : ''}VIEW ${view.name}`),
    ];
    expect(drops).toHaveLength(8);
    for (const drop of drops.flatMap((drop) => [drop, `${drop} CASCADE`]))
      await expect(service.sql(`Drop ${drop}`)).rejects.toThrow(/is built in/);
    await expect(service.sql('DROP SCHEMA public; DROP FUNCTION f(int)')).rejects.toThrow(/only tables/);
    const again = `DROP MATERIALIZED VIEW companions; ${views.at(-1)?.definition}`;
    await expect(service.sql(again)).rejects.toThrow(/is built in/);
  });
});

test('with the wall clock, an idle feed expires', async () => {
  let now = START;
  const service = await serviceOn(undefined, { clock: 'wall', windowMs: HOUR }, () => now);
  await service.send('locations', meeting(0, 'a', 'b'));
  await service.watch('a');
  const lengths = [];
  for (now of [START + HOUR - 1, START + HOUR]) {
    await service.tick();
    lengths.push(service.top('a')?.top.length);
  }
  expect(lengths).toEqual([1, 0]);
});

test('watches are limited, by every way in', async () => {
  const service = await serviceOn();
  const many = Array.from({ length: MAX_WATCHES - 1 }, (_, n) => ({ no: `w${n}` }));
  const outcomes = await Promise.allSettled([
    service.send('watches', many),
    service.watch('last'),
    service.watch('over'),
  ]);
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'rejected']);
  await expect(service.sql("INSERT INTO watches (no) VALUES ('over')")).rejects.toMatchObject({ kind: 'no-room' });
  await expect(service.send('watches', [{ no: 'over' }])).rejects.toMatchObject({ kind: 'no-room' });
  expect((await service.watch('last', { label: 'still changeable' })).created).toBe(false);
});

test('what one way in refuses, the others do too', async () => {
  const service = await serviceOn();
  const label = 'x'.repeat(MAX_LABEL_BYTES);
  await service.watch('a', { label, maxMismatches: 0 });
  await service.send('watches', [{ no: 'a', _op: 'update', label: null }]);
  const refused = [
    () => service.watch('a', { label: `${label}x` }),
    () => service.send('watches', [{ no: 'a', max_mismatches: -1 }]),
    () => service.sql('UPDATE watches SET max_mismatches = -1'),
    () => service.sql(`INSERT INTO watches (no) VALUES ('${'x'.repeat(257)}')`),
    () => service.sql("INSERT INTO locations VALUES ('a', '2023-01-01', '1', '1.00000E+11')"),
    () => service.moveClock('locations', -1e18),
    () => service.scan('a', { from: 1e18 }),
  ];
  for (const call of refused) await expect(call()).rejects.toMatchObject({ kind: 'invalid' });
  expect(service.watches()).toEqual([{ no: 'a', maxMismatches: 0, label: null }]);
});

test('closing lets the writes that were called end first, audit entries and all', async () => {
  const store = new MemoryStore();
  const service = await serviceOn(store);
  await Promise.all([service.send('watches', [{ no: 'a' }], { caller }), service.close()]);
  await expect(service.watch('b')).rejects.toMatchObject({ kind: 'unavailable' });
  expect(await (await serviceOn(store.crash())).auditTrail()).toMatchObject([{ action: 'watch', objects: ['a'] }]);
});

test('a full queue refuses a write and leaves its rows alone', async () => {
  const service = await serviceOn();
  const roomy = () => {
    const batch = batchOf(service.catalog.tables[0], meeting(0, 'a'));
    const column = new Float64Array(new ArrayBuffer(MAX_QUEUED_BYTES * 0.6), 0, 1);
    column.set(batch.columns[0]);
    return { ...batch, columns: batch.columns.with(0, column) };
  };
  const [first, second] = [service.write([roomy()]), roomy()];
  await expect(service.write([second])).rejects.toMatchObject({ kind: 'overloaded' });
  await first;
  expect(await service.write([second])).toMatchObject({ accepted: 1 });
});

describe('the audit trail', () => {
  test('has whom SQL and rows name, has a repeated query once, and survives a crash', async () => {
    const store = new MemoryStore();
    const service = await serviceOn(store);
    await service.send('locations', meeting(0, 'a', 'b'), { caller });
    await service.send('watches', [{ no: 'a' }, { no: 'b' }], { caller });
    await service.sql("UPDATE watches SET label = 'x' WHERE no = 'b'", { caller });
    await service.sql('DELETE FROM watches', { caller });
    await service.sql("CREATE VIEW trail AS SELECT ct FROM locations WHERE no = 'a'", { caller });
    for (let time = 0; time < 3; time++) await service.audit({ ...caller, action: 'query', objects: ['b'] });
    const restarted = await serviceOn(store.crash());
    await restarted.audit({ ...caller, action: 'erase', objects: ['tester'] });
    const brief = async (query = {}) =>
      (await restarted.auditTrail(query)).map((entry) => `${entry.action} ${entry.objects.sort()}`);
    expect(await brief()).toEqual(['erase tester', 'query b', 'query a', 'unwatch a,b', 'watch b', 'watch a,b']);
    expect(await brief({ object: 'a', limit: 2 })).toEqual(['query a', 'unwatch a,b']);
    expect(await brief({ object: 'tester' })).toEqual(['erase tester']);
  });

  test('is bounded, and queries do not push out the rest', async () => {
    const service = await serviceOn();
    await service.audit({ ...caller, action: 'watch', objects: ['kept'] });
    const name = (n: number) => String(n).padStart(250, '0');
    await service.audit({ ...caller, action: 'query', objects: Array.from({ length: 40_000 }, (_, n) => name(n)) });
    const found = async (object: string) => (await service.auditTrail({ object })).length;
    expect([await found('kept'), await found(name(0)), await found(name(39_999))]).toEqual([1, 0, 1]);
  });
});
