/** From a batch, which numbers its own texts, to rows of the engine's words. */
import type { Batch } from '../rows/batch.js';
import { handleOf, isExact, type TableSchema, type TableWindow } from '../rows/types.js';
import { type Dictionary, numberIn } from '../runtime/dictionary.js';
import type { Rows } from '../runtime/rows.js';
import { sliceAt } from './admission.js';

/** A batch on its way into a table. Its texts are looked up once each, as they are met. */
export class Interner {
  /** For each of the batch's texts, its number in the dictionary plus 1, or 0. */
  private readonly known: Int32Array;

  constructor(
    private readonly table: TableSchema,
    private readonly offsets: number[],
    private readonly batch: Batch,
    private readonly dictionary: Dictionary,
  ) {
    this.known = new Int32Array(batch.texts.ends.length);
  }

  /** Fills `rows` with the batch's rows at `indexes`, laid out at the offsets, each with its slice and a weight of 1. */
  fill(rows: Rows, indexes: Int32Array): void {
    const { table, offsets, batch } = this;
    rows.resize(indexes.length);
    const { words, width, end } = rows;
    for (const [index, { type }] of table.columns.entries()) {
      const column = batch.columns[index];
      const first = offsets[index];
      for (let i = 0, at = first; i < indexes.length; i++, at += width) words[at] = column[indexes[i]] + 0;
      if (type.kind === 'text' || isExact(type)) this.renumber(rows, first, type.kind === 'text');
    }
    for (let at = width - 1; at < end; at += width) words[at] = 1;
    const { window } = table;
    if (!window) return;
    const timeAt = offsets[window.timeColumn];
    for (let at = 0, slice = Number.NaN; at < end; at += width) {
      const time = words[at + timeAt];
      if (!(time >= slice && time < slice + window.sliceMs)) slice = sliceAt(time, window);
      words[at] = slice;
    }
  }

  private renumber({ words, width, end }: Rows, first: number, isText: boolean): void {
    const { known } = this;
    const unknown: number[] = [];
    let hasNumbers = false;
    for (let at = first; at < end; at += width) {
      const local = numberIn(words[at], isText);
      if (local < 0) continue;
      hasNumbers = true;
      if (known[local] === 0) known[local] = unknown.push(local);
    }
    if (!hasNumbers) return;
    const numbers = new Int32Array(unknown);
    this.dictionary.internAll(this.batch.texts, numbers);
    for (let index = 0; index < numbers.length; index++) known[unknown[index]] = numbers[index] + 1;
    for (let at = first; at < end; at += width) {
      const local = numberIn(words[at], isText);
      if (local >= 0) words[at] = isText ? known[local] - 1 : handleOf(known[local] - 1);
    }
  }
}

/**
 * The order in which to apply a batch's rows, without those before the time `from`. Those of one slice, and within
 * it those with one text in `column`, are taken together, which keeps their part of the table and of every view in
 * the processor's cache. Their own order is kept, so a key's is too.
 */
export function orderOf(batch: Batch, window: TableWindow | null, from: number, column: number | null): Int32Array {
  const { count, columns, texts } = batch;
  let order: Int32Array = new Int32Array(count);
  for (let row = 0; row < count; row++) order[row] = row;
  if (!window) return order;
  const ranks = new Int32Array(count);
  if (column !== null) {
    ranks.set(columns[column].subarray(0, count));
    order = sortedByRank(order, ranks, texts.ends.length);
  }
  const times = columns[window.timeColumn];
  const slices = new Map<number, number>();
  let live = 0;
  for (let row = 0, slice = Number.NaN, rank = 0; row < count; row++) {
    if (!(times[row] >= slice && times[row] < slice + window.sliceMs)) {
      slice = sliceAt(times[row], window);
      rank = slice < from ? 0 : (slices.get(slice) ?? slices.size + 1);
      if (rank > slices.size) slices.set(slice, rank);
    }
    ranks[row] = rank;
    if (rank > 0) live++;
  }
  return slices.size === 1 && live === count
    ? order
    : sortedByRank(order, ranks, slices.size + 1).subarray(count - live);
}

/** A stable counting sort of `rows`, whose `ranks` are below `limit`. */
function sortedByRank(rows: Int32Array, ranks: Int32Array, limit: number): Int32Array {
  const starts = new Int32Array(limit + 2);
  for (let row = 0; row < ranks.length; row++) starts[ranks[row] + 1]++;
  for (let rank = 1; rank < starts.length; rank++) starts[rank] += starts[rank - 1];
  const sorted = new Int32Array(rows.length);
  for (let index = 0; index < rows.length; index++) sorted[starts[ranks[rows[index]]]++] = rows[index];
  return sorted;
}
