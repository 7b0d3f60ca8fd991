import type { TopDocument } from './types.js';

/** Epoch milliseconds; `until` is excluded. */
export interface Bounds {
  from: number;
  until: number;
}

export const isoTime = (time: number): string => new Date(time).toISOString();

export const isoWindow = (bounds: Bounds | null): TopDocument['window'] =>
  bounds && { from: isoTime(bounds.from), until: isoTime(bounds.until) };
