import { expect, test } from 'vitest';
import { seededRandom } from '../../src/workload/random.js';
import { drawScenario, shrink, viewSql } from './scenario.js';

test('a failure shrinks to the little that it needs', async () => {
  const rowsOf = ({ steps }) => steps.flatMap((step) => step.batches ?? []).flatMap((batch) => batch.rows);
  const fails = async (scenario) =>
    scenario.views.some((view) => viewSql(scenario, view).includes('LEFT JOIN')) &&
    rowsOf(scenario).some((row) => row._op === 'delete');
  const scenario = drawScenario(seededRandom(1), 'any', 20, 10);
  expect(await fails(scenario)).toBe(true);

  const small = await shrink(scenario, fails);
  expect(small.views).toHaveLength(1);
  expect(viewSql(small, small.views[0])).toMatch(/^CREATE .{0,150}LEFT JOIN.{0,60}$/);
  expect(rowsOf(small)).toEqual([expect.objectContaining({ _op: 'delete' })]);
});
