/** From a batch, which numbers its own texts, to rows of the engine's words. */
import { ABSENT, type Batch } from '../rows/batch.js';
import { handleOf, idOfHandle, isExact, isHandle, NULL, type TableSchema } from '../rows/types.js';
import type { Dictionary } from '../runtime/dictionary.js';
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
      if (type.kind === 'text') this.renumberTexts(rows, first);
      else if (isExact(type)) this.renumberHandles(rows, first);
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

  private renumberTexts({ words, width, end }: Rows, first: number): void {
    for (let at = first; at < end; at += width) {
      if (words[at] !== NULL && words[at] !== ABSENT) words[at] = this.numberOf(words[at] | 0);
    }
  }

  private renumberHandles({ words, width, end }: Rows, first: number): void {
    for (let at = first; at < end; at += width) {
      if (isHandle(words[at])) words[at] = handleOf(this.numberOf(idOfHandle(words[at])));
    }
  }

  private numberOf(local: number): number {
    if (this.known[local] === 0) {
      const { bytes, ends } = this.batch.texts;
      this.known[local] = this.dictionary.intern(bytes, local === 0 ? 0 : ends[local - 1], ends[local]) + 1;
    }
    return this.known[local] - 1;
  }
}

/**
 * The order in which to apply a batch's rows. Taking those with one text in `column` together keeps their
 * group in the processor's cache, in the table and in every view. Their own order is kept, so a key's is too.
 */
export function orderOf({ count, columns, texts }: Batch, column: number | null): Int32Array {
  const order = new Int32Array(count);
  if (column === null) {
    for (let row = 0; row < count; row++) order[row] = row;
    return order;
  }
  const words = columns[column];
  const starts = new Int32Array(texts.ends.length + 1);
  for (let row = 0; row < count; row++) starts[(words[row] | 0) + 1]++;
  for (let text = 1; text < starts.length; text++) starts[text] += starts[text - 1];
  for (let row = 0; row < count; row++) order[starts[words[row] | 0]++] = row;
  return order;
}
