/** What can be run, at what size, and which runs each part of the table needs. */
import { fill } from './runs/fill.js';
import { kafkaToKafka } from './runs/kafka.js';
import { latency } from './runs/latency.js';
import { everyPath } from './runs/paths.js';
import { type PEERS, race } from './runs/race.js';
import { manyWatches } from './runs/watches.js';
import type { Scenario } from './scenario.js';

export interface Settings {
  isQuick: boolean;
  /** Seconds of ingest, in place of each run's own. */
  budget?: number;
  peerBudget?: number;
  windowDays?: number;
}

interface Run<Figures> {
  scenario: Scenario;
  /** The longest that it usually takes, with its default budget, on two cores. */
  minutes: number;
  measure(): Promise<Figures>;
}

const scenarioOf = (profile: Scenario['profile'], objects: number, days: number, watches: number): Scenario => ({
  profile,
  objects,
  days,
  watches,
});

const FULL: Record<'city' | 'uniform' | 'deep' | 'wide' | 'kafka', Scenario> & { paths: Scenario[] } = {
  city: scenarioOf('city', 8000, 9, 1000),
  uniform: scenarioOf('uniform', 8000, 9, 100),
  deep: scenarioOf('city', 80_000, 9, 1000),
  wide: { ...scenarioOf('uniform', 8_000_000, 3 / 96, 20), memoryGb: 4 },
  kafka: scenarioOf('city', 8000, 0.25, 1000),
  paths: [scenarioOf('city', 40, 0.5, 40), scenarioOf('city', 400, 3, 40)],
};

const QUICK: typeof FULL = {
  city: scenarioOf('city', 80, 7.5, 10),
  uniform: scenarioOf('uniform', 80, 7.5, 5),
  deep: scenarioOf('city', 800, 9, 10),
  wide: scenarioOf('uniform', 20_000, 3 / 96, 20),
  kafka: scenarioOf('city', 80, 0.5, 10),
  paths: FULL.paths.slice(0, 1),
};

/** Enough for every workload to be fed whole. */
const FULL_RUN_SECONDS = 6600;

export function runsFor({ isQuick, ...given }: Settings) {
  const { city, uniform, deep, wide, kafka, paths } = isQuick ? QUICK : FULL;
  const budget = (seconds: number): number => given.budget ?? (isQuick ? Math.min(seconds / 20, 12) : seconds);
  const run = <Figures>(
    scenario: Scenario,
    minutes: number,
    measure: (scenario: Scenario) => Promise<Figures>,
  ): Run<Figures> => ({
    scenario,
    minutes,
    measure: () => measure(scenario),
  });
  // DuckDB is the one peer that can finish.
  const against = (peer: keyof typeof PEERS, scenario: Scenario) => {
    const [minutes, seconds] = peer === 'duckdb' ? [7, FULL_RUN_SECONDS] : [1.5, isQuick ? 1 : 40];
    return run(scenario, minutes, () => race(peer, scenario, given.peerBudget ?? seconds));
  };
  const load = isQuick
    ? { perSecond: 10_000, seconds: 2, windowDays: 0.25 }
    : { perSecond: 100_000, seconds: 40, windowDays: given.windowDays ?? 2 };
  return {
    city: run(city, 3, () => fill(city, budget(FULL_RUN_SECONDS), ['scan', 'duckdb'])),
    uniform: run(uniform, 5, () => fill(uniform, budget(FULL_RUN_SECONDS), ['scan', 'duckdb'])),
    'flink-city': against('flink', city),
    'flink-uniform': against('flink', uniform),
    'db-ivm-city': against('db-ivm', city),
    'db-ivm-uniform': against('db-ivm', uniform),
    'duckdb-city': against('duckdb', city),
    'duckdb-uniform': against('duckdb', uniform),
    kafka: run(kafka, 2.5, kafkaToKafka),
    latency: run(city, 2, () => latency(city, load)),
    paths: run(paths[paths.length - 1], 4, () => everyPath(paths)),
    deep: run(deep, 27, () => fill(deep, budget(FULL_RUN_SECONDS), ['duckdb'])),
    watches: run({ ...deep, watches: deep.watches * 10 }, 105, (many) => manyWatches(many, budget(FULL_RUN_SECONDS))),
    wide: run(wide, 33, () => fill(wide, budget(FULL_RUN_SECONDS), ['scan'])),
  };
}

type Runs = ReturnType<typeof runsFor>;
export type RunName = keyof Runs;
export type FiguresOf<Name extends RunName> = Awaited<ReturnType<Runs[Name]['measure']>>;

/** A run's own name is a part too. A run that several parts need is made once. */
export const PARTS: Record<string, RunName[]> = {
  peers: ['flink-city', 'flink-uniform', 'db-ivm-city', 'db-ivm-uniform', 'duckdb-city', 'duckdb-uniform'],
  scale: ['city', 'uniform', 'deep', 'wide'],
  reads: ['latency'],
  register: ['city', 'uniform', 'deep'],
  scan: ['city', 'uniform'],
  disk: ['city', 'uniform'],
  memory: ['deep', 'wide'],
  restart: ['deep'],
};
