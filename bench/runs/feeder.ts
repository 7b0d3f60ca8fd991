/** The process that `fill` starts and kills. It holds cotrail and the generator, and nothing else takes its memory. */
import { open, type TopDocument, type TopRow } from '../../dist/index.js';
import { objectName } from '../../dist/workload/workload.js';
import { feedFor, listsOf } from '../cotrail.js';
import { memoryBytesOf, type Scenario, timed, WINDOW_SLICES } from '../scenario.js';

export interface Job {
  data: string;
  scenario: Scenario;
  budget: number;
  /** Objects to register as watches afterwards, and objects to scan for. */
  registered: number[];
  scanned: number[];
}

export interface Answer {
  seconds: number;
  list: TopRow[];
}

export type Fed = Awaited<ReturnType<typeof run>>;

async function run({ data, scenario, budget, registered, scanned }: Job) {
  const cotrail = await open(data, { memoryBytes: memoryBytesOf(scenario) });
  const stored = async (): Promise<{ rows: number; diskBytes: number }> => {
    const { tables, diskBytes } = await cotrail.status();
    return { rows: tables.find(({ name }) => name === 'locations')?.rows ?? 0, diskBytes };
  };
  const withExpiry: Awaited<ReturnType<typeof stored>>[] = [];
  const total = await feedFor(cotrail, scenario, budget, async ({ slices }) => {
    if (slices > WINDOW_SLICES) withExpiry.push(await stored());
  });
  const atEnd = { ...(await stored()), residentBytes: process.resourceUsage().maxRSS * 1024 };
  const inTurn = async (objects: number[], ask: (no: string) => Promise<{ document: TopDocument }>) => {
    const answers: Answer[] = [];
    for (const object of objects) {
      const { seconds, result } = await timed(() => ask(objectName(object)));
      answers.push({ seconds, list: result.document.top });
    }
    return answers;
  };
  const watches = await inTurn(registered, (no) => cotrail.watch(no));
  const scans = await inTurn(scanned, (no) => cotrail.scan(no));
  return { total, atEnd, withExpiry, watches, scans, lists: listsOf(cotrail, scenario) };
}

process.on('disconnect', () => process.exit(1));
process.send?.(await run(JSON.parse(process.argv[2])));
