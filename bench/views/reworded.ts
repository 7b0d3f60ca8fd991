/** The built-in collision view against the same question in other words, created on the running service. */
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import type { Cotrail } from '../../dist/index.js';
import type { Batch } from '../../dist/rows/batch.js';
import { objectName } from '../../dist/workload/workload.js';
import { feed, withCotrail } from '../cotrail.js';
import { type Scenario, watchedObjects } from '../scenario.js';
import { assertSameAnswer } from './answers.js';

const SQL = new URL('../../test/support/reworded.sql', import.meta.url);
const REWORDED_LIMIT = 10;

async function secondsToFeed(cotrail: Cotrail, scenario: Scenario): Promise<number> {
  let seconds = 0;
  for await (const day of feed(cotrail, scenario)) seconds += day.seconds;
  return seconds;
}

function asPings(locations: Batch): Batch {
  const [no, ct, lac, ci] = locations.columns;
  return { ...locations, table: 'pings', columns: [ci, lac, ct, no] };
}

/** Sends the watches to `targets`, and the locations to `pings`. */
const redirected = (cotrail: Cotrail): Cotrail => ({
  ...cotrail,
  send: (_, watches) =>
    cotrail.send(
      'targets',
      (watches as { no: string }[]).map(({ no }) => ({ device: no })),
    ),
  write: (batches) => cotrail.write(batches.map(asPings)),
});

export async function reworded(scenario: Scenario): Promise<{ builtIn: number; reworded: number; rows: number }> {
  const builtIn = await withCotrail(undefined, async (cotrail) => ({
    seconds: await secondsToFeed(cotrail, scenario),
    answer: watchedObjects(scenario)
      .map(objectName)
      .flatMap((watched) => {
        const document = cotrail.top(watched);
        assert(document, 'a watch has no list');
        return document.top
          .slice(0, REWORDED_LIMIT)
          .map(({ rank, no, collisions, mismatches }) => [watched, rank, no, collisions, mismatches]);
      }),
  }));
  return withCotrail(undefined, async (cotrail) => {
    await cotrail.sql(await readFile(SQL, 'utf8'));
    const seconds = await secondsToFeed(redirected(cotrail), scenario);
    const answer = (await cotrail.rows('v')).map(({ target, place, other, meetings, misses }) => [
      String(target),
      Number(place),
      String(other),
      Number(meetings),
      Number(misses),
    ]);
    assertSameAnswer(builtIn.answer, answer, 2, 'the reworded view');
    return { builtIn: builtIn.seconds, reworded: seconds, rows: answer.length };
  });
}
