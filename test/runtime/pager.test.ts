import { expect, test } from 'vitest';
import { Pager } from '../../src/runtime/maps/pager.js';

function resident(tableBytes, blockBytes) {
  const run = { cachedBytes: blockBytes, forgetBlocks: () => Object.assign(run, { cachedBytes: 0 }) };
  const own = { lastUsed: 0, demand: 0, filterBytes: 0, tableBytes, runs: [run], forgetFilter() {} };
  return Object.assign(own, { evictTable: async () => Object.assign(own, { tableBytes: 0 }) });
}

test.each([
  ['lie idle', 100, [500, 0]],
  ['are in use', 0, [0, 400]],
])('a table in use, beside blocks that %s', async (_, idlePasses, keptBytes) => {
  const pager = new Pager(null, 1000);
  const [table, blocks] = [resident(500, 0), resident(0, 400)];
  pager.use(blocks);
  for (let pass = 0; pass < idlePasses; pass++) await pager.trim(0);
  pager.use(table);
  await pager.trim(0);
  expect([table.tableBytes, blocks.runs[0].cachedBytes]).toEqual(keptBytes);
});
