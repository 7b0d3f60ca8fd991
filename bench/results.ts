/** The newest figures of each run, a line to a run. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import type { FiguresOf, RunName } from './runs.js';

export type Results = { [Name in RunName]?: { workload: string; machine: string; figures: FiguresOf<Name> } };

export function readResults(file: URL): Results {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
  return Object.assign({}, ...lines.map((line) => JSON.parse(line)));
}

const rounded = (_: string, value: unknown): unknown =>
  typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;

export function mergeResults(file: URL, more: Results): void {
  const runs = Object.entries({ ...readResults(file), ...more });
  writeFileSync(file, runs.map(([name, run]) => `${JSON.stringify({ [name]: run }, rounded)}\n`).join(''));
}
