import { describe, expect, test } from 'vitest';
import { Engine } from '../../src/engine/engine.js';
import { batchOf } from '../../src/formats/objects.js';
import { MemoryStore } from '../support/memory-store.js';
import { SqlEngine } from '../support/sql-engine.js';

const DAY = 86_400_000;
const START = Date.UTC(2024, 0, 1);
const EVENTS = `
  CREATE TABLE events (who TEXT, at TIMESTAMP, PRIMARY KEY (who, at)) WITH (time_column = 'at', slice = '1 day', retention = '3 days');`;
const BY_WHO = 'CREATE MATERIALIZED VIEW v AS SELECT who, count(*) AS n FROM events GROUP BY who;';
const event = (who, day) => ({ who, at: START + day * DAY });
const range = (count) => [...Array(count).keys()];

/** As a live feed sends them, so that they may be made to wait. */
const send = ({ engine }, rows) => engine.write([{ kind: 'rows', batch: batchOf(engine.catalog.tables[0], rows) }]);
const clockDay = ({ engine }) => (engine.window('events').clock - START) / DAY;

describe('one wrong timestamp', () => {
  test('waits, through a restart too, and applies when the clock reaches it', async () => {
    const subject = await SqlEngine.open(EVENTS + BY_WHO);
    const receipt = await send(subject, [event('a', 0), event('stray', 50), event('a', 1), event('old', -9)]);
    expect(receipt).toMatchObject({ accepted: 2, waiting: 1, expired: 1 });
    await subject.restart({ checkpoint: true });
    expect([clockDay(subject), await subject.rows('v')]).toEqual([1, [['a', 2]]]);
    await subject.moveClock('events', START + 50 * DAY);
    expect(await subject.rows('v')).toEqual([['stray', 1]]);
  });

  test('can be deleted while it waits', async () => {
    const subject = await SqlEngine.open(EVENTS + BY_WHO);
    await send(subject, [event('a', 0), event('stray', 50), event('kept', 50)]);
    await subject.sql("DELETE FROM events WHERE who = 'stray'");
    await subject.moveClock('events', START + 50 * DAY);
    expect(await subject.rows('v')).toEqual([['kept', 1]]);
  });

  test('does not wait if it evicts nothing, or is from the last day of wall time', async () => {
    const subject = await SqlEngine.open(EVENTS);
    expect(await send(subject, [event('a', 0), event('a', 2)])).toMatchObject({ accepted: 2 });
    expect(await send(subject, [{ who: 'a', at: Date.UTC(2025, 11, 31, 12) }])).toMatchObject({ accepted: 1 });
  });

  test('moves the clock to the median after 100 distinct ones in a row, and no sooner', async () => {
    const subject = await SqlEngine.open(EVENTS);
    const strays = range(100).map((day) => event('a', 100 + day));
    await send(subject, [
      event('a', 0),
      ...strays.slice(0, 60),
      event('b', 0),
      ...strays.slice(0, 99),
      ...strays.slice(0, 99),
    ]);
    await subject.restart({ checkpoint: true });
    expect(clockDay(subject)).toBe(0);
    await send(subject, strays.slice(99));
    expect(clockDay(subject)).toBe(150);
  });
});

test('an expired slice leaves every map, the dictionary and the store', async () => {
  const store = new MemoryStore();
  const engine = await Engine.open({ store, memoryBytes: 1 << 28, now: Date.now });
  const labels = 'CREATE MATERIALIZED VIEW labels AS SELECT DISTINCT slice::text AS label, who FROM events;';
  await engine.write([{ kind: 'sql', sql: EVENTS + BY_WHO + labels }]);
  await send(
    { engine },
    range(5000).map((number) => event(`secret${number}`, number % 3)),
  );
  await engine.checkpoint();
  const stored = () =>
    [...store.contents.state, ...store.contents.log].map(([key, value]) => key[0] + value.toString('latin1'));
  expect(stored().join()).toContain('secret');

  await engine.write([{ kind: 'clock', table: 'events', time: START + 5 * DAY }]);
  await engine.checkpoint({ purge: true });
  expect(stored().join()).not.toContain('secret');
  expect(stored().filter((entry) => entry.startsWith('r'))).toEqual([]);
  expect(await engine.status()).toMatchObject({ texts: 0, tables: [{ rows: 0 }] });
});

test('a purge waits only for the snapshots that are older than it', async () => {
  const subject = await SqlEngine.open(EVENTS);
  const { engine } = subject;
  await send(subject, [event('gone', 0)]);
  const older = await engine.read((reader) => reader.snapshot(['events']));
  await subject.sql('DELETE FROM events');
  const purged = engine.checkpoint({ purge: true });
  const newer = await engine.read((reader) => reader.snapshot(['events']));
  const seen = [];
  for await (const { columns } of older.scan('events')) seen.push(older.words.text(columns[0][0]));
  expect(seen).toEqual(['gone']);
  older.release();
  await purged;
  await engine.read((reader) => reader.select('events', { who: 'gone' }));
  expect(engine.words.findText('gone')).toBe(-1);
  newer.release();
});

test('a view fills from stored rows while writes and expiry go on', async () => {
  const subject = await SqlEngine.open(EVENTS);
  await send(
    subject,
    range(200_000).map((number) => ({ who: `w${number % 7}`, at: START + number * 1200 })),
  );
  const latest =
    'CREATE MATERIALIZED VIEW latest AS SELECT DISTINCT ON (who, slice) who, at FROM events ORDER BY who, slice, at DESC';
  const created = subject.sql(BY_WHO + latest);
  const deleted = await subject.sql("DELETE FROM events WHERE who = 'w1' AND at > TIMESTAMP '2024-01-03 12:00:00'");
  const advanced = await send(subject, [event('w2', 3), event('new', 3)]);
  expect((await created).position).toBeGreaterThan(Math.max(deleted.position, advanced.position));
  expect(await subject.validate()).toEqual({ checked: 2, differences: [] });
});

test.each([
  ['in steps', BY_WHO],
  [
    'at once',
    'CREATE MATERIALIZED VIEW v AS SELECT e.who, count(o.who) AS n FROM events e LEFT JOIN events o ON (o.slice, o.at) = (e.slice, e.at) AND o.who < e.who GROUP BY 1',
  ],
])('a large slice expires %s', async (_, view) => {
  const subject = await SqlEngine.open(EVENTS + view);
  await send(
    subject,
    range(80_000).map((number) => ({ who: `w${number % 7}`, at: START + (number >> 1) * 2300 })),
  );
  await subject.moveClock('events', START + 3 * DAY);
  expect(await subject.validate()).toEqual({ checked: 1, differences: [] });
  expect(await subject.rows('v')).toHaveLength(7);
});

describe('what cannot fit', () => {
  const PAIRS = 'CREATE MATERIALIZED VIEW pairs AS SELECT a.who AS a, b.who AS b FROM events a, events b;';
  const crowd = range(5000).map((number) => event(`w${number}`, 0));

  test('a view is refused, and leaves nothing behind', async () => {
    const subject = await SqlEngine.open(EVENTS, 1 << 20);
    await send(subject, crowd);
    await expect(subject.sql(PAIRS)).rejects.toMatchObject({ kind: 'no-room' });
    await subject.sql(BY_WHO);
    expect(subject.engine.catalog.views.map(({ name }) => name)).toEqual(['v']);
  });

  test('a write is taken back, and the engine goes on as if it had never come', async () => {
    const subject = await SqlEngine.open(EVENTS + BY_WHO + PAIRS, 1 << 20);
    const { engine } = subject;
    await send(subject, [event('saved', -2)]);
    await engine.checkpoint();
    await send(subject, [event('logged', -1)]);
    const before = [engine.position, engine.catalog, engine.words.findText('logged')];
    await expect(send(subject, [...crowd, event('later', 1)])).rejects.toMatchObject({ kind: 'no-room' });
    expect([engine.position, engine.catalog, engine.words.findText('logged')]).toEqual(before);
    expect(await subject.rows('v')).toEqual([
      ['logged', 1],
      ['saved', 1],
    ]);
    await send(subject, [event('logged', 0)]);
    await subject.restart({ checkpoint: true });
    expect(await subject.rows('v')).toEqual([
      ['logged', 2],
      ['saved', 1],
    ]);
    expect([(await subject.engine.status()).texts, (await subject.validate()).differences]).toEqual([2, []]);
  });
});

test('dropping a view and its table frees all their state', async () => {
  const subject = await SqlEngine.open(EVENTS + BY_WHO);
  await send(subject, [event('a', 0)]);
  await subject.sql('DROP MATERIALIZED VIEW v; DROP TABLE events');
  await subject.restart({ checkpoint: true });
  expect(await subject.engine.status()).toMatchObject({ texts: 0, tables: [] });
});

test('a view whose program has changed since the checkpoint is made again from the tables', async () => {
  const store = new MemoryStore();
  const options = { memoryBytes: 1 << 28, now: Date.now };
  const engine = await Engine.open({ store, ...options });
  await engine.write([{ kind: 'sql', sql: EVENTS + BY_WHO }]);
  await send({ engine }, [event('a', 0), event('a', 1)]);
  await engine.checkpoint();
  const manifest = store.contents.state.get('m').toString().replace('count(*) AS n', 'count(*) AS n, min(at) AS first');
  await store.write('state', [{ kind: 'put', key: Buffer.from('m'), value: Buffer.from(manifest) }]);
  const reopened = await Engine.open({ store: store.reopen(), ...options });
  expect(await reopened.read((reader) => reader.select('v', {}))).toEqual([
    { who: 'a', n: 2, first: '2024-01-01T00:00:00.000Z' },
  ]);
});

describe('modifications', () => {
  const ACCOUNTS = `
    CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL);
    CREATE MATERIALIZED VIEW v AS SELECT * FROM accounts;`;

  test('each statement sees the ones before it', async () => {
    const subject = await SqlEngine.open(ACCOUNTS);
    await subject.sql('INSERT INTO accounts VALUES (1, 10), (2, 20)');
    await subject.sql(`
      INSERT INTO accounts VALUES (3, 30); UPDATE accounts SET id = id + 1;
      DELETE FROM accounts WHERE id = 3; UPDATE accounts SET balance = balance + id WHERE balance > 10`);
    expect(await subject.rows('v')).toEqual([
      [2, 10],
      [4, 34],
    ]);
  });

  test.each([
    ['UPDATE accounts SET id = 2 WHERE id = 1', /same primary key/],
    ['UPDATE accounts SET balance = balance / 0', /may not be NULL/],
    ['UPDATE accounts SET balance = balance * 2000000000', /does not fit/],
  ])('%s is refused, with all that came before it', async (statement, cause) => {
    const subject = await SqlEngine.open(ACCOUNTS);
    await subject.sql('INSERT INTO accounts VALUES (1, 10)');
    await expect(subject.sql(`INSERT INTO accounts VALUES (2, 20); ${statement}`)).rejects.toThrow(cause);
    expect(await subject.rows('v')).toEqual([[1, 10]]);
  });
});
