import { afterEach, expect, test, vi } from 'vitest';
import { SqlEngine } from '../support/sql-engine.js';

const SCHEMA = `
  CREATE TABLE events (who TEXT, at TIMESTAMP, PRIMARY KEY (who, at)) WITH (time_column = 'at', slice = '1 day', retention = '9 days');
  CREATE TABLE t (x INT);
  CREATE MATERIALIZED VIEW by_who AS SELECT who, count(*) AS n FROM events GROUP BY who;
  CREATE MATERIALIZED VIEW pairs AS SELECT a.x, b.x AS y FROM t a, t b;`;
const range = (count) => [...Array(count).keys()];
const everyDay = (who) => range(8).map((day) => ({ who, at: Date.UTC(2024, 0, 1 + day) }));
const xs = (count) => range(count).map((x) => ({ x }));

/** Each turn takes one step. */
function shortenTurns() {
  let ms = performance.now();
  vi.spyOn(performance, 'now').mockImplementation(() => (ms += 20));
}

afterEach(() => vi.restoreAllMocks());

test.each([
  ['is taken', (subject) => subject.write({ t: xs(2) })],
  ['is taken back', (subject) => expect(subject.write({ t: xs(5000) })).rejects.toMatchObject({ kind: 'no-room' })],
  ['drops a view', (subject) => subject.sql('DROP MATERIALIZED VIEW pairs')],
])('a write that %s need not wait for a purge, which still leaves no deleted row', async (_, write) => {
  const subject = await SqlEngine.open(SCHEMA, 1 << 20);
  await subject.write({ events: range(200).flatMap((n) => everyDay(`w${n}`)) });
  await subject.restart({ checkpoint: true });
  await subject.sql("DELETE FROM events WHERE who = 'w7'");
  const { engine } = subject;
  const runSizes = ({ partitions }) => [...partitions.values()].map(({ runs }) => runs.map(({ entries }) => entries));
  const stored = () => [engine.state.table('events').map, ...engine.state.view('by_who').maps].flatMap(runSizes);

  shortenTurns();
  const purged = engine.checkpoint({ purge: true });
  await write(subject);
  expect(stored().at(-1)[0]).toBe(2 * 200);
  await purged;
  // A key is two entries: its group and its row.
  expect(stored()).toEqual(Array(9).fill([2 * 199]));
  expect(engine.words.findText('w7')).toBe(-1);
  await subject.restart({ checkpoint: false });
  expect(await subject.rows('by_who')).toHaveLength(199);
});
