/**
 * npm run bench:views -- [messages] [ads] [campaigns] [order-book] [shipping] [reworded]
 *                        [--changes 1000000] [--batch 10000] [--seed 1] [--budget 10]
 *                        [--objects 2000] [--days 2] [--watches 250]
 *
 * With no part named, all run. A rival stops after `--budget` seconds, and is compared with cotrail on the changes
 * that it finished. The last three flags size `reworded`. It fails if answers differ, and only reports on speed.
 */
import assert from 'node:assert/strict';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { describe, type Scenario, whole } from '../scenario.js';
import { assertSameAnswer } from './answers.js';
import { type Run, runCotrail, WRITES_IN_FLIGHT, withEngine } from './cotrail.js';
import { openDbIvm } from './db-ivm.js';
import { openDuckDb } from './duckdb.js';
import { DELETE_SHARE, type Example } from './example.js';
import { ads } from './examples/ads.js';
import { campaigns } from './examples/campaigns.js';
import { messages } from './examples/messages.js';
import { orderBook } from './examples/order-book.js';
import { shipping } from './examples/shipping.js';
import { runPeer } from './peer.js';
import { reworded } from './reworded.js';
import { scaling } from './scaling.js';

const EXAMPLES = [messages, ads, campaigns, orderBook, shipping];
const PARTS = [...EXAMPLES.map(({ name }) => name), 'reworded'];
const DEFAULTS = { changes: 1_000_000, batch: 10_000, seed: 1, budget: 10, objects: 2000, days: 2, watches: 250 };

const { values: flags, positionals: parts } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: 'string' } as const])),
});
for (const part of parts) assert(PARTS.includes(part), `${part} is not one of ${PARTS.join(', ')}`);
for (const [name, value] of Object.entries(flags)) assert(Number(value) > 0, `--${name} must be a positive number`);
const given = Object.fromEntries(Object.entries(flags).map(([name, value]) => [name, Number(value)]));
const { changes, batch: batchSize, seed, budget, objects, days, watches } = { ...DEFAULTS, ...given };

const wanted = (part: string): boolean => parts.length === 0 || parts.includes(part);
const rateOf = (run: Run): string => whole(run.changes / run.seconds);
const times = (ratio: number): string => `${ratio.toFixed(2)}x`;

/** Prints the details, and returns the example's row of the table. */
async function measure(example: Example): Promise<string[]> {
  const workload = { example, seed, batchSize };
  const { tables, program } = await withEngine(example, async (engine) => ({
    tables: engine.catalog.tables,
    program: engine.explain(example.view),
  }));
  const firstOrderProgram = await withEngine(example, async (engine) => engine.explain(example.view), 1);
  // Or else the first run alone would pay for the JIT, and first-order deltas would look better than they are.
  await runCotrail(workload, Math.ceil(changes / 10));
  const own = await runCotrail(workload, changes);
  console.log(`\n${example.name}: cotrail ${rateOf(own)} changes/s`);

  const against = async (who: string, rival: Run): Promise<string> => {
    const same = rival.changes === own.changes ? own : await runCotrail(workload, rival.changes);
    assertSameAnswer(same.answer, rival.answer, example.keyColumns, `${example.name}: ${who}`);
    console.log(
      `  ${who} ${rateOf(rival)}/s and cotrail ${rateOf(same)}/s over ${whole(rival.changes)} changes;`,
      `${whole(rival.answer.length)} rows agree`,
    );
    return `${rateOf(rival)} (${times(rival.seconds / same.seconds)})`;
  };
  const firstOrder =
    firstOrderProgram === program
      ? 'same program'
      : await against('first-order', await runCotrail(workload, changes, { maxJoined: 1, budgetSeconds: budget }));
  const dbIvm = await against('db-ivm', await runPeer(openDbIvm(example), workload, changes, budget));
  const duckDb = await against('DuckDB', await runPeer(await openDuckDb(example, tables), workload, changes, budget));

  const { base, tenfold } = await scaling(workload, changes / 4);
  for (const { nanoseconds, storedRows } of [base, tenfold]) {
    console.log(`  ${whole(nanoseconds)} ns a change with ${whole(storedRows)} rows stored`);
  }
  return [example.name, rateOf(own), firstOrder, dbIvm, duckDb, times(tenfold.nanoseconds / base.nanoseconds)];
}

console.log(`Node ${process.version} on ${availableParallelism()} cores of ${cpus()[0].model} (${process.arch})`);
console.log(
  `${whole(changes)} changes, ${DELETE_SHARE * 100}% deletes, in batches of ${whole(batchSize)};`,
  `cotrail is durable, with ${WRITES_IN_FLIGHT} writes in flight, and its peers are in memory`,
);
const table = [['changes/s', 'cotrail', 'first-order', 'db-ivm', 'DuckDB', 'cost at 10x data']];
const notes: string[] = [];
for (const example of EXAMPLES.filter(({ name }) => wanted(name))) {
  table.push(await measure(example));
  if (example.dbIvmNote) notes.push(`${example.name}: ${example.dbIvmNote}.`);
}
if (wanted('reworded')) {
  const scenario: Scenario = { profile: 'city', objects, days, watches, seed };
  const result = await reworded(scenario);
  notes.push(
    `reworded (${describe(scenario)}): ${result.reworded.toFixed(2)} s, ${times(result.reworded / result.builtIn)} ` +
      `the built-in view's ${result.builtIn.toFixed(2)} s; ${whole(result.rows)} rows agree.`,
  );
}

console.log();
if (table.length > 1) {
  const widths = table[0].map((_, column) => Math.max(...table.map((row) => row[column].length)));
  for (const row of table) console.log(row.map((cell, column) => cell.padStart(widths[column])).join('   '));
  console.log('In brackets: how many times as fast cotrail is on the same changes.');
}
for (const note of notes) console.log(note);
