import { expect, test } from 'vitest';
import { bindRequest, EMPTY_CATALOG } from '../../src/sql/request.js';
import { fuzz, type Subject } from '../fuzz/run.js';
import { cellOf, run, shown } from './interpreter.js';

async function openInterpreter(): Promise<Subject> {
  let catalog = EMPTY_CATALOG;
  const tables = {};
  return {
    async define(sql) {
      ({ catalog } = await bindRequest(catalog, sql));
      for (const { name } of catalog.tables) tables[name] ??= [];
    },
    async play(_, models) {
      for (const [i, { name, columns, window }] of catalog.tables.entries()) {
        tables[name] = models[i].rows.map((row) => [
          ...columns.map((column) => cellOf(column.type, row[column.name])),
          ...(window ? [Math.floor(Date.parse(row.at) / window.sliceMs) * window.sliceMs] : []),
        ]);
      }
    },
    async rows(name) {
      const { plan } = catalog.views.find((view) => view.name === name);
      return run(plan, tables).map(([row, copies]) => ({
        values: row.map((cell, i) => shown(plan.columns[i].type, cell)),
        copies,
      }));
    },
    async close() {},
  };
}

const queries = Number(process.env.FUZZ_QUERIES ?? 40);

test('the plans of random queries give the rows that DuckDB gives', { timeout: queries * 2000 }, async () => {
  const tally = await fuzz(openInterpreter, {
    family: 'any',
    queries,
    seeds: { next: Number(process.env.FUZZ_SEED ?? 1) },
    steps: 2,
  });
  expect(tally.withRows).toBeGreaterThan(queries / 2);
  expect(tally.beyondDuckDb).toBeLessThan(queries / 10);
});
