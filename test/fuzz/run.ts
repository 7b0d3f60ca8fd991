/** Plays scenarios on a subject, and compares every view with DuckDB after every step. */
import { bindRequest, EMPTY_CATALOG } from '../../src/sql/request.js';
import { breaksReference, Reference, type WeightedRow } from '../../src/validation/reference.js';
import { seededRandom } from '../../src/workload/random.js';
import { TableModel } from './model.js';
import { describe, drawScenario, type Scenario, type Step, shrink, viewSql } from './scenario.js';
import { tableSql } from './schemas.js';

export interface Subject {
  define(sql: string): Promise<void>;
  /** The models are as they should be after the step. */
  play(step: Step, models: TableModel[]): Promise<void>;
  rows(view: string): Promise<WeightedRow[]>;
  close(): Promise<void>;
}

export interface Tally {
  queries: number;
  /** Queries that gave rows at some step. */
  withRows: number;
  /** Queries that DuckDB could not compute at some step, most often for a number past its 38 digits. */
  beyondDuckDb: number;
}

type Open = (scenario: Scenario) => Promise<Subject>;

/** Throws at the first difference. */
export async function play(scenario: Scenario, open: Open): Promise<Tally> {
  const tables = scenario.tables.map(tableSql).join('\n');
  const views = scenario.views.map((view) => viewSql(scenario, view)).join('\n');
  const { catalog } = await bindRequest(EMPTY_CATALOG, tables + views);
  const models = scenario.tables.map((table) => new TableModel(table));
  const modelOf = (name) => models.find(({ table }) => table.name === name);
  const tablesUnder = (name) =>
    catalog.views.find((view) => view.name === name)?.dependsOn.flatMap(tablesUnder) ?? [name];
  // DuckDB takes most of the time, so it is not asked again about what it has just agreed with.
  const seen = new Map();
  const hasChanged = (key, state) => seen.get(key) !== seen.set(key, JSON.stringify(state)).get(key);
  const [withRows, beyond] = [new Set(), new Set()];
  const subject = await open(scenario);
  let reference = await Reference.open();
  const loadTables = async () => {
    for (const [i, table] of catalog.tables.entries()) {
      if (!hasChanged(table, models[i].rows)) continue;
      await reference.load(table, [
        models[i].rows.map((row) => ({ values: table.columns.map(({ name }) => row[name]), copies: 1 })),
      ]);
    }
  };
  try {
    await subject.define(tables);
    let hasViews = false;
    for (let step of scenario.steps) {
      if (step.kind === 'rows')
        step = {
          ...step,
          batches: step.batches.map(({ table, rows }) => ({ table, rows: modelOf(table).apply(rows) })),
        };
      else if (step.kind === 'clock') modelOf(step.table).moveClock(step.time);
      else if (step.kind === 'deleteWhere') {
        const model = modelOf(step.table);
        model.rows = model.rows.filter(({ a }) => a === null || Number(a) > Number(step.a));
      }
      await (step.kind === 'createViews' ? subject.define(views) : subject.play(step, models));
      hasViews ||= step.kind === 'createViews';
      if (!hasViews) continue;
      await loadTables();
      for (const view of catalog.views.filter(({ name }) => /^v\d+$/.test(name))) {
        const rows = await subject.rows(view.name);
        if (rows.length > 0) withRows.add(view);
        if (!hasChanged(view, [rows, tablesUnder(view.name).map((name) => modelOf(name).rows)])) continue;
        const differences = await reference.compare(catalog, view, [rows]).catch(async (error) => {
          if (
            !/^(Out of Range|Conversion|Not implemented|INTERNAL) Error|DECIMAL|INT128|DuckDB loses|BindBuiltinScalar/.test(
              error.message,
            )
          )
            throw error;
          beyond.add(view);
          if (breaksReference(error)) {
            reference.close();
            reference = await Reference.open();
            seen.clear();
            await loadTables();
          }
          return [];
        });
        if (differences.length > 0)
          throw new Error(`wrong rows in ${view.name}: ${JSON.stringify(differences.slice(0, 3))}`);
      }
    }
  } finally {
    reference.close();
    await subject.close();
  }
  return { queries: scenario.views.length, withRows: withRows.size, beyondDuckDb: beyond.size };
}

const VIEWS_PER_SCENARIO = 5;

const MAX_PLAN_JSON = 200_000;

/** Drops the few views whose plans are huge, since they would take most of the time. */
async function withinLimits(scenario: Scenario): Promise<Scenario> {
  const views = [];
  for (const view of scenario.views) {
    const isHuge = await bindRequest(
      EMPTY_CATALOG,
      scenario.tables.map(tableSql).join('') + viewSql(scenario, view),
    ).then(
      ({ catalog }) => JSON.stringify(catalog.views.at(-1).plan).length > MAX_PLAN_JSON,
      (error) => /has more than \d+ parts|at most \d+ inputs/.test(error.message),
    );
    if (!isHuge) views.push(view);
  }
  return { ...scenario, views };
}

/** Throws the first failure, shrunk. Each scenario takes the next of `seeds`. */
export async function fuzz(open: Open, { family, queries, seeds, steps }): Promise<Tally> {
  const total: Tally = { queries: 0, withRows: 0, beyondDuckDb: 0 };
  const failureOf = (scenario) =>
    play(scenario, open).then(
      () => null,
      (error) => error,
    );
  const kindOf = (error) => error?.message.replace(/^line \d+, column \d+/, '').slice(0, 12);
  while (total.queries < queries) {
    const seed = seeds.next++;
    const scenario = await withinLimits(drawScenario(seededRandom(seed), family, VIEWS_PER_SCENARIO, steps));
    if (scenario.views.length === 0) continue;
    try {
      for (const [name, count] of Object.entries(await play(scenario, open))) total[name] += count;
    } catch (error) {
      const small = await shrink(scenario, async (candidate) => kindOf(await failureOf(candidate)) === kindOf(error));
      const cause = (await failureOf(small)) ?? error;
      throw new Error(`seed ${seed}: ${cause.message}\n${describe(small)}`, { cause });
    }
  }
  return total;
}
