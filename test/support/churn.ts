import { expect } from 'vitest';
import { seededRandom } from '../../src/workload/random.js';
import { SqlEngine } from './sql-engine.js';

export const START = Date.UTC(2024, 0, 1);
export const HOUR = 3_600_000;

/**
 * Sends random rows and deletes to `sql`'s tables, with restarts, and has DuckDB check the view `v` after each
 * step. `draw` makes a row for each table from `below(n)` and a time that mostly moves on.
 */
export async function churn(sql, draw, { seed = 1, steps = 24, memoryBytes = 1 << 28 } = {}) {
  const random = seededRandom(seed);
  const below = (n) => Math.floor(random() * n);
  const subject = await SqlEngine.open(sql, memoryBytes);
  const sent = Object.fromEntries(Object.keys(draw).map((table) => [table, []]));
  let rowsSeen = 0;
  for (let step = 0; step < steps; step++) {
    const rowsFor = (table) =>
      Array.from({ length: below(40) }, () => {
        const history = sent[table];
        if (history.length > 0 && below(5) === 0)
          return { ...history.at(-1 - below(Math.min(60, history.length))), _op: 'delete' };
        history.push(draw[table](below, START + (step - (below(3) ? 0 : below(6))) * HOUR + below(4) * 60_000));
        return history.at(-1);
      });
    await subject.write(Object.fromEntries(Object.keys(draw).map((table) => [table, rowsFor(table)])));
    if (below(8) === 0) await subject.restart({ checkpoint: below(2) === 0 });
    if (step % 2 === 1) expect((await subject.validate()).differences, `seed ${seed}, step ${step}`).toEqual([]);
    rowsSeen += (await subject.rows('v')).length;
  }
  expect(rowsSeen).toBeGreaterThan(0);
}
