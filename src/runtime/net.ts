import type { Column } from '../rows/types.js';
import { KeyTable } from './maps/key-table.js';
import { Rows } from './rows.js';

/**
 * Adds up the weights of equal rows and drops the zeros. The weight is the last word. If `offsets` is
 * given, only those columns are compared and kept. Rows that are all insertions are returned as they are.
 */
export function net(rows: Rows, columns: Column[], offsets?: number[]): Rows {
  const { words, width, end } = rows;
  const weightAt = width - 1;
  let firstRemoval = weightAt;
  while (firstRemoval < end && words[firstRemoval] > 0) firstRemoval += width;
  if (firstRemoval >= end) return rows;

  const kept = offsets ?? Array.from({ length: weightAt }, (_, offset) => offset);
  const totals = new KeyTable(
    kept.length + 1,
    kept.map((offset) => columns[offset]),
    rows.count,
  );
  const key = new Float64Array(kept.length);
  for (let at = 0; at < end; at += width) {
    for (let i = 0; i < kept.length; i++) key[i] = words[at + kept[i]];
    const row = totals.upsert(key, 0);
    totals.words[row * totals.width + kept.length] += words[at + weightAt];
  }
  const netted = new Rows(width, totals.size);
  for (let at = 0; at < totals.size * totals.width; at += totals.width) {
    if (totals.words[at + kept.length] === 0) continue;
    const to = netted.append();
    for (let i = 0; i < kept.length; i++) netted.words[to + kept[i]] = totals.words[at + i];
    netted.words[to + weightAt] = totals.words[at + kept.length];
  }
  return netted;
}
