/** A scenario is tables, views, and steps that change rows, move clocks, create views and restart. */
import { Choices, emptyTape, simpler, type Tape } from './choices.js';
import { drawView } from './queries.js';
import { drawTable, drawValue, HOUR, START, type Table, tableSql } from './schemas.js';
import { drawShapeTables, drawShapeView } from './shapes.js';

export type Row = Record<string, string | null>;

export type Step =
  | { kind: 'rows'; batches: { table: string; rows: Row[] }[] }
  | { kind: 'clock'; table: string; time: number }
  | { kind: 'deleteWhere'; table: string; a: string }
  | { kind: 'createViews' }
  | { kind: 'restart'; checkpoint: boolean };

/** Views of any form over random tables, or of the shapes that the compiler has rules for. */
export type Family = 'any' | 'shapes';

export interface Scenario {
  family: Family;
  tables: Table[];
  views: { name: string; tape: Tape }[];
  steps: Step[];
  memoryBytes: number;
}

const DRAW_VIEW = { any: drawView, shapes: drawShapeView };

export const viewSql = ({ family, tables }: Scenario, { name, tape }: Scenario['views'][number]): string =>
  DRAW_VIEW[family](new Choices(tape), tables, name);

export function drawScenario(random: () => number, family: Family, viewCount: number, stepCount: number): Scenario {
  const choices = new Choices(emptyTape(), random);
  const tables =
    family === 'shapes' ? drawShapeTables(choices) : choices.several(1, 3, (each, i) => drawTable(each, `t${i}`));
  const views = Array.from({ length: viewCount }, (_, i) => {
    const own = choices.part('view');
    DRAW_VIEW[family](own, tables, `v${i}`);
    return { name: `v${i}`, tape: own.tape };
  });
  const written = new Map<Table, Row[]>(tables.map((table) => [table, []]));
  let now = START;

  const drawRow = (table: Table, deletePercent: number): Row => {
    const earlier = written.get(table) as Row[];
    const fresh: Row = Object.fromEntries(table.columns.map((column) => [column.name, drawValue(choices, column)]));
    // An empty id is a bad row.
    for (const name of table.key ?? []) fresh[name] ||= 'c';
    if (table.window) fresh.at = new Date(now - choices.pick([0, 0, 1, 2, 3, 5, 9]) * (HOUR / 3)).toISOString();
    if (earlier.length > 0 && choices.percent(deletePercent))
      return { ...earlier.splice(choices.below(earlier.length), 1)[0], _op: 'delete' };
    if (earlier.length > 0 && choices.percent(15)) {
      const old = choices.pick(earlier);
      if (!table.key) return old;
      const { name } = choices.pick(table.columns.filter((column) => column.name !== 'at'));
      return { [name]: fresh[name], ...Object.fromEntries(table.key.map((key) => [key, old[key]])), _op: 'update' };
    }
    earlier.push(fresh);
    return fresh;
  };
  const drawRows = (some: Table[], deletePercent: number): Step => ({
    kind: 'rows',
    batches: some.map((table) => ({
      table: table.name,
      rows: choices.several(1, table.name === 'seen' ? 30 : 8, () => drawRow(table, deletePercent)),
    })),
  });
  const windowed = tables.filter((table) => table.window);
  const steps = [drawRows(tables, 0)];
  while (steps.length < stepCount) {
    now += choices.pick([0, 1, 2, 4]) * (HOUR / 3);
    steps.push(
      choices.oneOf<Step>(
        [8, () => drawRows([choices.pick(tables)], 30)],
        [4, () => drawRows(tables, 30)],
        [2, () => drawRows([choices.pick(tables)], 100)],
        [1, () => ({ kind: 'deleteWhere', table: choices.pick(tables).name, a: choices.pick(['1', '2', '100']) })],
        [
          windowed.length,
          () => ({ kind: 'clock', table: choices.pick(windowed).name, time: now + choices.pick([1, 2, 6]) * HOUR }),
        ],
        [2, () => ({ kind: 'restart', checkpoint: choices.percent(50) })],
      ),
    );
  }
  steps.splice(choices.pick([0, 0, 1, 2]), 0, { kind: 'createViews' });
  return { family, tables, views, steps, memoryBytes: choices.pick([1 << 28, 1 << 16, 1]) };
}

/** Scenarios that are one step smaller. */
function* smaller(scenario: Scenario): Generator<Scenario> {
  const { views, steps } = scenario;
  if (views.length > 1) for (const view of views) yield { ...scenario, views: [view] };
  if (views.length > 1) for (const at of views.keys()) yield { ...scenario, views: views.toSpliced(at, 1) };
  if (scenario.memoryBytes < 1 << 28) yield { ...scenario, memoryBytes: 1 << 28 };
  for (const at of [...steps.keys()].reverse())
    if (steps[at].kind !== 'createViews') yield { ...scenario, steps: steps.toSpliced(at, 1) };
  for (const [at, view] of views.entries()) {
    const seen = new Set<string>();
    const { length } = viewSql(scenario, view);
    for (const tape of simpler(view.tape)) {
      const sql = viewSql(scenario, { ...view, tape });
      if (sql.length < length && !seen.has(sql) && seen.add(sql))
        yield { ...scenario, views: views.with(at, { ...view, tape }) };
    }
  }
  for (const [at, step] of steps.entries()) {
    if (step.kind !== 'rows') continue;
    const withBatches = (batches: typeof step.batches): Scenario => ({
      ...scenario,
      steps: steps.with(at, { ...step, batches }),
    });
    for (const [i, batch] of step.batches.entries()) {
      if (step.batches.length > 1) yield withBatches(step.batches.toSpliced(i, 1));
      if (batch.rows.length === 1) continue;
      for (const row of batch.rows.keys())
        yield withBatches(step.batches.with(i, { ...batch, rows: batch.rows.toSpliced(row, 1) }));
    }
  }
}

const MAX_SHRINK_TRIES = 400;

/** A scenario that still fails, and none of whose smaller forms does, unless the tries ran out. */
export async function shrink(scenario: Scenario, fails: (scenario: Scenario) => Promise<boolean>): Promise<Scenario> {
  let [best, skipped, tries] = [scenario, 0, 0];
  for (;;) {
    let [position, improved] = [0, false];
    for (const candidate of smaller(best)) {
      // What failed to help just before is not tried again until the rest has been.
      if (position++ < skipped) continue;
      if (tries++ === MAX_SHRINK_TRIES) return best;
      if (!(await fails(candidate))) continue;
      [best, skipped, improved] = [candidate, best.views.length > 1 ? 0 : position - 1, true];
      break;
    }
    if (!improved && skipped === 0) return best;
    if (!improved) skipped = 0;
  }
}

export const describe = (scenario: Scenario): string =>
  [
    ...scenario.tables.map(tableSql),
    ...scenario.views.map((view) => viewSql(scenario, view)),
    `memoryBytes: ${scenario.memoryBytes}`,
    ...scenario.steps.map((step) => JSON.stringify(step)),
  ].join('\n');
