/** Ingest with very many watches. Validating them all would take longer than the feed, so a sample is. */
import assert from 'node:assert/strict';
import { feedFor, type Stretch, withCotrail } from '../cotrail.js';
import { memoryBytesOf, rateOf, type Scenario, watchedNames, whole } from '../scenario.js';

const VALIDATED_WATCHES = 20;

export const manyWatches = (scenario: Scenario, budget: number): Promise<Stretch> =>
  withCotrail(memoryBytesOf(scenario), async (cotrail) => {
    const total = await feedFor(cotrail, scenario, budget);
    console.log(`  ${whole(total.records)} records, ${whole(rateOf(total))}/s`);
    const sample = watchedNames({ ...scenario, watches: VALIDATED_WATCHES });
    assert(
      sample.some((no) => cotrail.top(no)?.top.length),
      'every list is empty, so validating proves nothing',
    );
    assert.deepEqual(await cotrail.validate(sample), { ok: true, checked: sample.length, differences: [] });
    return total;
  });
