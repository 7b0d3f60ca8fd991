/** The built-in tables and views. */
import { readFileSync } from 'node:fs';
import type { TableSchema, TableWindow } from '../rows/types.js';
import type { Catalog } from '../sql/plan.js';

export const LOCATIONS = 'locations';
export const WATCHES = 'watches';
export const COMPANIONS = 'companions';

export interface Shape {
  sliceMs: number;
  windowMs: number;
}

export const DEFAULT_SHAPE: Shape = { sliceMs: 15 * 60_000, windowMs: 7 * 86_400_000 };
export const DEFAULT_MAX_MISMATCHES = 20;
export const LIST_LENGTH = 20;

const UNITS: [string, number][] = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
  ['millisecond', 1],
];

export function intervalText(ms: number): string {
  const [unit, unitMs] = UNITS.find(([, size]) => ms % size === 0) ?? UNITS[UNITS.length - 1];
  return `${ms / unitMs} ${unit}${ms === unitMs ? '' : 's'}`;
}

/** schemas/collisions.sql, with this slice and window. */
export function collisionsSql({ sliceMs, windowMs }: Shape = DEFAULT_SHAPE): string {
  return readFileSync(new URL('../../schemas/collisions.sql', import.meta.url), 'utf8')
    .replace(/slice = '[^']*'/, `slice = '${intervalText(sliceMs)}'`)
    .replace(/retention = '[^']*'/, `retention = '${intervalText(windowMs)}'`);
}

export const builtInTable = (catalog: Catalog, name: typeof LOCATIONS | typeof WATCHES): TableSchema =>
  catalog.tables.find((table) => table.name === name) as TableSchema;

export function shapeOf(catalog: Catalog): Shape {
  const { sliceMs, slices } = builtInTable(catalog, LOCATIONS).window as TableWindow;
  return { sliceMs, windowMs: sliceMs * slices };
}
