/** Times every way in and out once, on a small input and a large one. Each must come to the same lists. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { open } from '../../dist/index.js';
import { type Broker, withBroker } from '../broker.js';
import { feedFor, listsOf, withFolder } from '../cotrail.js';
import type { Context } from '../paths/context.js';
import { makeInputs } from '../paths/inputs.js';
import { fromFiles, throughKafka, throughRest } from '../paths/ways-in.js';
import { ontoKafka, throughCommands } from '../paths/ways-out.js';
import { type Scenario, timed, watchedNames, whole } from '../scenario.js';

export interface PathTimes {
  records: number;
  /** By group, then by path. */
  seconds: Record<string, Record<string, number>>;
}

const timePaths = (scenario: Scenario, broker: Broker): Promise<PathTimes> =>
  withFolder(async (folder) => {
    const filled = join(folder, 'filled');
    const cotrail = await open(filled);
    const { records } = await feedFor(cotrail, scenario);
    const lists = listsOf(cotrail, scenario);
    await cotrail.close();
    assert(lists[0].length > 0, 'the first list is empty, so comparing it proves nothing');
    console.log(`  ${whole(records)} records`);

    const seconds: PathTimes['seconds'] = {};
    const note: Context['note'] = (group, path, taken) => {
      seconds[group] = { ...seconds[group], [path]: taken };
      console.log(`  ${whole(taken * 1000).padStart(7)} ms  ${group}: ${path}`);
    };
    const time: Context['time'] = async (group, path, run) => {
      const { result, seconds: taken } = await timed(run);
      note(group, path, taken);
      return result;
    };
    const inputs = await makeInputs(scenario, folder);
    const context = { ...inputs, scenario, broker, filled, watched: watchedNames(scenario), lists, note, time };
    for (const paths of [fromFiles, throughRest, throughKafka, throughCommands, ontoKafka]) await paths(context);
    return { records, seconds };
  });

export const everyPath = (sizes: Scenario[]): Promise<PathTimes[]> =>
  withBroker(1, async (broker) => {
    const times: PathTimes[] = [];
    for (const scenario of sizes) times.push(await timePaths(scenario, broker));
    return times;
  });
