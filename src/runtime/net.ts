import type { Column } from '../rows/types.js';
import { KeyTable, rowOf } from './maps/key-table.js';
import { SPAN } from './maps/probe.js';
import { Rows } from './rows.js';

const SPAN_ROWS = new Int32Array(SPAN);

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
  const keys = new Float64Array(SPAN * kept.length);
  for (let from = 0; from < end; from += SPAN * width) {
    const count = Math.min(SPAN, (end - from) / width);
    for (const [i, offset] of kept.entries()) {
      for (let index = 0; index < count; index++) keys[index * kept.length + i] = words[from + index * width + offset];
    }
    totals.upsertAll(keys, 0, kept.length, count, SPAN_ROWS);
    for (let index = 0; index < count; index++) {
      totals.words[rowOf(SPAN_ROWS[index]) * totals.width + kept.length] += words[from + index * width + weightAt];
    }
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
