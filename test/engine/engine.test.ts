import { describe, expect, test, vi } from 'vitest';
import { Engine } from '../../src/engine/engine.js';
import { batchOf } from '../../src/formats/objects.js';
import { Refusal } from '../../src/rows/refusal.js';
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

describe('only a row that is stored with a new time moves the clock', () => {
  const STATES = `
    CREATE TABLE states (id INT PRIMARY KEY, version INT, note TEXT, at TIMESTAMP NOT NULL)
      WITH (time_column = 'at', slice = '1 day', retention = '3 days', version_column = 'version');
    CREATE MATERIALIZED VIEW v AS SELECT id, version, note FROM states;`;
  const state = (id, version, day, more = {}) => ({ id, version, note: 'first', at: START + day * DAY, ...more });

  test('not a stale version, nor an update of nothing', async () => {
    const subject = await SqlEngine.open(STATES);
    await subject.write({ states: [state(1, 5, 0)] });
    await subject.write({ states: [state(1, 1, 9), state(2, 1, 9, { _op: 'update' })] });
    expect(await subject.rows('v')).toEqual([[1, 5, 'first']]);
  });

  test('not an UPDATE of other columns of waiting rows', async () => {
    const subject = await SqlEngine.open(STATES);
    await send(
      subject,
      range(300).map((id) => state(id, 1, id % 2 === 0 ? 0 : 150)),
    );
    await subject.sql("UPDATE states SET note = 'second'");
    expect((await subject.rows('v')).map((row) => row[2])).toEqual(Array(150).fill('second'));
  });

  test.each([
    ['replaces it when the clock gets there', [], [[1, 2, 'first']], [[1, 3, 'far']]],
    ['outlasts an update of it', [{ id: 1, note: 'new', _op: 'update' }], [[1, 2, 'new']], [[1, 3, 'far']]],
    ['outlasts an older version', [state(1, 2, 1, { note: 'new' })], [[1, 2, 'new']], [[1, 3, 'far']]],
    ['gives way to a correction', [state(1, 3, 1)], [[1, 3, 'first']], []],
    ['goes with it', [{ id: 1, _op: 'delete' }], [], []],
  ])('a waiting row leaves the row of its key in place, and %s', async (_, next, before, after) => {
    const subject = await SqlEngine.open(STATES);
    const far = state(1, 3, 50, { note: 'far' });
    expect(await send(subject, [state(1, 1, 0), state(1, 2, 1), far])).toMatchObject({ waiting: 1 });
    await subject.restart({ checkpoint: true });
    await send(subject, next);
    expect(await subject.rows('v')).toEqual(before);
    await subject.moveClock('states', START + 50 * DAY);
    expect(await subject.rows('v')).toEqual(after);
  });

  test.each([
    [2, [[1, 3, 'far']]],
    [4, [[1, 4, 'new']]],
  ])('of a row that waited and its current row at version %i, the newer stays', async (version, rows) => {
    const subject = await SqlEngine.open(STATES);
    await send(subject, [state(9, 1, 0), state(1, 1, 2), state(1, 3, 4, { note: 'far' })]);
    await send(subject, [{ id: 1, version, note: 'new', _op: 'update' }]);
    await subject.moveClock('states', START + 4 * DAY);
    expect(await subject.rows('v')).toEqual(rows);
    expect((await subject.engine.status()).tables[0].rows).toBe(1);
  });

  test('a stale version does not bring the clock nearer to a row that must wait', async () => {
    const subject = await SqlEngine.open(STATES);
    await send(subject, [state(3, 1, -2), state(4, 1, -1), state(1, 5, 0), state(2, 1, 0)]);
    expect(await send(subject, [state(1, 1, 0.9), state(2, 2, 1.8)])).toMatchObject({ waiting: 1 });
    expect(await subject.rows('v')).toContainEqual([2, 1, 'first']);
  });

  test('and later statements of a request do not see a stale INSERT', async () => {
    const subject = await SqlEngine.open(STATES);
    await subject.write({ states: [state(1, 5, 0), state(2, 5, 0)] });
    await subject.sql(`
      INSERT INTO states VALUES (1, 1, 'stale', '2024-01-01'), (2, 1, 'stale', '2024-01-01');
      DELETE FROM states WHERE id = 1; UPDATE states SET version = 9 WHERE id = 2`);
    expect(await subject.rows('v')).toEqual([[2, 9, 'first']]);
  });
});

test('rows for a table that has since been redefined are refused', async () => {
  const subject = await SqlEngine.open('CREATE TABLE t (id TEXT)');
  const batch = batchOf(subject.engine.catalog.tables[0], [{ id: 'abc' }]);
  await subject.sql('DROP TABLE t; CREATE TABLE t (id INT)');
  await expect(subject.engine.write([{ kind: 'rows', batch }])).rejects.toThrow(/redefined/);
});

test('a purge is whole even if a snapshot ends in the middle of it', async () => {
  const store = new MemoryStore();
  const engine = await Engine.open({ store, memoryBytes: 1 << 28, now: Date.now });
  await engine.write([{ kind: 'sql', sql: EVENTS }]);
  await send({ engine }, [event('secret', 0)]);
  const snapshot = await engine.read((reader) => reader.snapshot(['events']));
  await engine.write([{ kind: 'sql', sql: 'DELETE FROM events' }]);
  store.beforeStep = (step) => step === 'sync' && snapshot.release();
  await engine.checkpoint({ purge: true });
  expect(Buffer.concat([...store.contents.state.values()]).includes('secret')).toBe(false);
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
  expect(store.contents.runs.size).toBeGreaterThan(0);

  await engine.write([{ kind: 'clock', table: 'events', time: START + 5 * DAY }]);
  await engine.checkpoint({ purge: true });
  expect(stored().join()).not.toContain('secret');
  expect(store.contents.runs.size).toBe(0);
  expect(await engine.status()).toMatchObject({ texts: 0, tables: [{ rows: 0 }] });
});

test('a purge waits only for the snapshots that are older than it', async () => {
  const subject = await SqlEngine.open(EVENTS);
  const { engine } = subject;
  await send(subject, [event('gone', 0)]);
  const older = await engine.read((reader) => reader.snapshot(['events']));
  await subject.sql('DELETE FROM events');
  const purged = engine.checkpoint({ purge: true });
  await expect.poll(() => engine.committer.checkpoints.isBehindLog).toBe(false);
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

  test('the writes beside it go through, and no reader sees the state being made again', async () => {
    const subject = await SqlEngine.open(EVENTS + BY_WHO + PAIRS, 1 << 20);
    const { engine } = subject;
    await engine.write([{ kind: 'note', key: 'offset', value: '1' }]);
    const seen = new Set();
    const get = MemoryStore.prototype.get;
    vi.spyOn(MemoryStore.prototype, 'get').mockImplementationOnce(function (...parameters) {
      const sample = () => seen.add(`${engine.notes.get('offset')} ${engine.catalog.views.length}`);
      let turns = Promise.resolve();
      for (const _ of range(200)) turns = turns.then(sample);
      return get.apply(this, parameters);
    });
    const outcomes = await Promise.allSettled([send(subject, crowd), send(subject, [event('small', 0)])]);
    expect([outcomes.map(({ status }) => status), [...seen]]).toEqual([['rejected', 'fulfilled'], ['1 2']]);
    expect(await subject.rows('v')).toEqual([['small', 1]]);
  });

  test('so is one that would number too many rows, even if the process died before refusing it', async () => {
    const store = new MemoryStore();
    const options = { memoryBytes: 1 << 20, now: Date.now };
    const engine = await Engine.open({ store, ...options });
    const numbered =
      'CREATE MATERIALIZED VIEW v AS SELECT row_number() OVER (ORDER BY a.slice) FROM events a, events b, events c';
    await engine.write([{ kind: 'sql', sql: EVENTS + numbered }]);
    let afterCrash: MemoryStore | undefined;
    store.beforeStep = (step) => {
      if (step === 'write' && store.contents.log.size === 2) afterCrash ??= new MemoryStore(store.contents);
    };
    await expect(send({ engine }, crowd)).rejects.toMatchObject({ kind: 'no-room' });
    const reopened = await Engine.open({ store: afterCrash, ...options });
    expect((await reopened.status()).tables[0].rows).toBe(0);
  });

  test('expiry is never refused, however far it multiplies', async () => {
    const sums = range(60).map((n) => `sum(x + ${n}) AS s${n}`);
    const subject = await SqlEngine.open(
      `${EVENTS} CREATE TABLE t (x INT);
       CREATE MATERIALIZED VIEW v AS SELECT ${sums} FROM (SELECT DISTINCT who, x FROM events, t) pairs`,
      1 << 20,
    );
    await subject.write({ t: range(500).map((x) => ({ x })) });
    for (const part of range(4)) await send(subject, crowd.slice(part * 100, part * 100 + 100));
    await subject.moveClock('events', START + 3 * DAY);
    expect(await subject.rows('v')).toEqual([Array(60).fill(null)]);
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

test('a read that fails during recovery loses no acknowledged write', async () => {
  const options = { memoryBytes: 1 << 28, now: Date.now };
  const store = new MemoryStore();
  const engine = await Engine.open({ store, ...options });
  await engine.write([{ kind: 'sql', sql: EVENTS + BY_WHO }]);
  await send({ engine }, [event('a', 0)]);
  await engine.checkpoint();
  await send({ engine }, [event('a', 0.5)]);

  const failing = store.crash();
  const get = failing.get.bind(failing);
  // A run's first block, which only the replay reads.
  const isBlock = (key) => /^r.{12}0{8}$/.test(key);
  failing.get = (space, keys) =>
    keys.some(isBlock) ? Promise.reject(new Refusal('unavailable', 'cannot be read')) : get(space, keys);
  const outcome = await Engine.open({ store: failing, ...options }).catch((error) => error);

  const reopened = await Engine.open({ store: failing.crash(), ...options });
  expect(await reopened.read((reader) => reader.select('v', {}))).toEqual([{ who: 'a', n: 2 }]);
  expect(outcome).toMatchObject({ message: 'cannot be read' });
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
