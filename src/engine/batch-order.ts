import type { Batch } from '../rows/batch.js';
import type { TableWindow } from '../rows/types.js';
import { sliceAt } from './admission.js';

/** A counting sort walks all the batch's texts, so it is not worth it for far fewer rows than that. */
const MAX_TEXTS_PER_ROW = 8;
const KEPT_ROWS = 1 << 18;

const kept = new Int32Array(KEPT_ROWS * 2);

/**
 * The order in which to apply a batch's rows, without those before the time `from`. Those of one slice, and within
 * it those with one text in `column`, are taken together, which keeps their part of the table and of every view in
 * the processor's cache. Their own order is kept, so a key's is too. The result is good until the next call.
 */
export function orderOf(batch: Batch, window: TableWindow | null, from: number, column: number | null): Int32Array {
  const { count, columns, texts } = batch;
  const space = count <= KEPT_ROWS ? kept : new Int32Array(count * 2);
  const [order, spare] = [space.subarray(0, count), space.subarray(count, count * 2)];
  if (!window) {
    for (let row = 0; row < count; row++) order[row] = row;
    return order;
  }
  const starts = sortBySlice(columns[window.timeColumn], window, from, spare, order);
  for (let rank = 1; column !== null && rank + 1 < starts.length; rank++) {
    const rows = order.subarray(starts[rank], starts[rank + 1]);
    if (rows.length * MAX_TEXTS_PER_ROW >= texts.ends.length)
      sortByText(rows, columns[column], texts.ends.length, spare);
  }
  return order.subarray(starts[1]);
}

/** Fills `order` with the expired rows and then each slice's. Returns where each of those starts, and the end. */
function sortBySlice(
  times: Float64Array,
  window: TableWindow,
  from: number,
  ranks: Int32Array,
  order: Int32Array,
): number[] {
  const rankOf = new Map<number, number>();
  const sizes = [0];
  for (let row = 0; row < order.length;) {
    const slice = sliceAt(times[row], window);
    const rank = slice < from ? 0 : (rankOf.get(slice) ?? sizes.length);
    if (rank === sizes.length) rankOf.set(slice, sizes.push(0) - 1);
    const first = row;
    do ranks[row++] = rank;
    while (row < order.length && times[row] >= slice && times[row] < slice + window.sliceMs);
    sizes[rank] += row - first;
  }
  const starts = [0];
  for (const [rank, size] of sizes.entries()) starts.push(starts[rank] + size);
  const cursors = [...starts];
  for (let row = 0; row < order.length;) {
    const rank = ranks[row];
    let to = cursors[rank];
    do order[to++] = row++;
    while (row < order.length && ranks[row] === rank);
    cursors[rank] = to;
  }
  return starts;
}

/** A stable counting sort. */
function sortByText(rows: Int32Array, numbers: Float64Array, textCount: number, spare: Int32Array): void {
  const starts = new Int32Array(textCount + 1);
  spare.set(rows);
  for (let index = 0; index < rows.length; index++) starts[(numbers[rows[index]] | 0) + 1]++;
  for (let number = 1; number < textCount; number++) starts[number] += starts[number - 1];
  for (let index = 0; index < rows.length; index++) rows[starts[numbers[spare[index]] | 0]++] = spare[index];
}
