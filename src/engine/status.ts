/** What the engine reports of itself. It names no Node type, since the package exports it. */

export interface Counts {
  accepted: number;
  expired: number;
  waiting: number;
}

export function sumOf(parts: Counts[]): Counts {
  const total = (name: keyof Counts): number => parts.reduce((sum, part) => sum + part[name], 0);
  return { accepted: total('accepted'), expired: total('expired'), waiting: total('waiting') };
}

/** Epoch milliseconds; `until` is excluded. */
export interface Window {
  from: number;
  until: number;
  clock: number;
}

/** The counts are of all rows that have arrived, so `waiting` does not fall when the clock reaches a row. */
export interface TableStatus extends Counts {
  name: string;
  rows: number;
  window: Window | null;
}

export interface EngineStatus {
  position: number;
  tables: TableStatus[];
  cacheBytes: number;
  diskBytes: number;
  texts: number;
  commits: number;
  commitSeconds: number;
  /** Why writes are refused, while they are. */
  failure: string | null;
}
