import { expect, test } from 'vitest';
import { SqlEngine } from '../support/sql-engine.js';
import { fuzz, type Subject } from './run.js';
import type { Scenario } from './scenario.js';

async function openEngine({ memoryBytes }: Scenario): Promise<Subject> {
  const db = await SqlEngine.open('', memoryBytes);
  return {
    define: (sql) => db.sql(sql),
    async play(step) {
      if (step.kind === 'rows')
        await db.write(Object.fromEntries(step.batches.map(({ table, rows }) => [table, rows])));
      else if (step.kind === 'clock') await db.moveClock(step.table, step.time);
      else if (step.kind === 'deleteWhere') await db.sql(`DELETE FROM ${step.table} WHERE a <= ${step.a}`);
      else if (step.kind === 'restart') await db.restart(step);
    },
    rows: (view) => db.weightedRows(view),
    close: () => db.engine.close(),
  };
}

const total = Number(process.env.FUZZ_QUERIES ?? 40);
const firstSeed = Number(process.env.FUZZ_SEED ?? 1);

/** A long run is many tests, so that one difference does not hide the rest. */
const QUERIES_A_TEST = 500;

const runs = [
  { family: 'any', all: total, steps: 7 },
  { family: 'shapes', all: total / 4, steps: 20 },
].flatMap(({ all, ...run }) => {
  const [parts, seeds] = [Math.ceil(all / QUERIES_A_TEST), { next: firstSeed }];
  return Array.from({ length: parts }, (_, part) => ({ ...run, seeds, part: part + 1, queries: all / parts }));
});

test.for(runs)(
  'views equal DuckDB after every commit and restart: $family, part $part',
  { timeout: QUERIES_A_TEST * 5000 },
  async (run, { annotate }) => {
    const tally = await fuzz(openEngine, run);
    await annotate(JSON.stringify(tally));
    expect(tally.withRows).toBeGreaterThan(run.queries / 2);
    expect(tally.beyondDuckDb).toBeLessThan(run.queries / 5);
  },
);
