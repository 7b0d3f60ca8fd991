import { afterEach, expect, test, vi } from 'vitest';
import { Checkpointer } from '../../src/engine/checkpointer.js';
import { Engine } from '../../src/engine/engine.js';
import { backupBytes, restoreInto } from '../../src/service/backup.js';
import { MemoryStore } from '../support/memory-store.js';
import { SqlEngine } from '../support/sql-engine.js';

const HOUR = 3_600_000;
const SQL = `
  CREATE TABLE events (who INT, at TIMESTAMP, PRIMARY KEY (who, at)) WITH (time_column = 'at', slice = '1 hour', retention = '60 hours');
  CREATE MATERIALIZED VIEW v AS SELECT who % 3 AS kind, count(*) AS n FROM (SELECT DISTINCT who, slice FROM events) GROUP BY 1;`;
const event = (who, hour) => ({ who, at: Date.UTC(2024, 0, 1) + hour * HOUR });
const everyHour = (who) => Array.from({ length: 50 }, (_, hour) => event(who, hour));

afterEach(() => vi.restoreAllMocks());

test('commits go on between the turns of a checkpoint, which then holds them all', async () => {
  const subject = await SqlEngine.open(SQL);
  await subject.write({ events: everyHour(0) });
  let time = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => {
    time += 15;
    return time;
  });
  const [turns, saves] = ['takeTurn', 'save'].map((method) => vi.spyOn(Checkpointer.prototype, method));
  let [written, duringTurns] = [0, 0];
  while (saves.mock.calls.length === 0) {
    if (turns.mock.calls.length > 0) duringTurns++;
    await subject.write({ events: [event(++written * 3 + 1, written % 50)] });
  }
  expect(duringTurns).toBeGreaterThan(5);
  await subject.engine.read(async () => {});
  await subject.restart({ checkpoint: false });
  expect(await subject.rows('v')).toEqual([
    [0, 50],
    [1, written],
  ]);
});

test('a slice that late rows have left alone becomes one run, and less readily each time', async () => {
  const subject = await SqlEngine.open(SQL);
  const runs = () => subject.engine.state.table('events').map.freeze(event(0, 0).at).length;
  const runsAfterEachCheckpoint = async (who) => {
    await subject.write({ events: [event(who, 0)] });
    const counts = [];
    for (let checkpoint = 0; checkpoint < 6; checkpoint++) {
      await subject.engine.checkpoint();
      counts.push(runs());
    }
    return counts;
  };
  await subject.write({ events: Array.from({ length: 100 }, (_, who) => event(who, 0)) });
  await subject.engine.checkpoint();
  expect(await runsAfterEachCheckpoint(100)).toEqual([2, 1, 1, 1, 1, 1]);
  expect(await runsAfterEachCheckpoint(101)).toEqual([2, 2, 2, 2, 1, 1]);
});

test('a backup has the runs that its checkpoint names, even if a merge has replaced them since', async () => {
  const subject = await SqlEngine.open(SQL);
  for (const who of [0, 1, 2, 3]) {
    await subject.write({ events: everyHour(who) });
    const store = new MemoryStore();
    await restoreInto(store, backupBytes(subject.engine.backup()), Date.now);
    const restored = await Engine.open({ store: store.reopen(), memoryBytes: 1 << 28, now: Date.now });
    expect(await restored.read((reader) => reader.select('events', {}))).toHaveLength((who + 1) * 50);
    await subject.write({ events: [event(who, 0)] });
    await subject.restart({ checkpoint: true });
  }
});
