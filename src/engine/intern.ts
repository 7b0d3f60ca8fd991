/** From a batch, which numbers its own texts, to rows of the engine's words. */
import type { Batch } from '../rows/batch.js';
import { handleOf, isExact, type TableSchema } from '../rows/types.js';
import { type Dictionary, numberIn } from '../runtime/dictionary.js';
import { Rows } from '../runtime/rows.js';
import { sliceAt } from './admission.js';

/** Brings batches into one table. A batch's texts are looked up once each. */
export class Interner {
  /** The rows in hand, column after column. */
  private readonly columns = new Rows(1);
  private count = 0;

  constructor(
    private readonly table: TableSchema,
    private readonly offsets: number[],
    private readonly dictionary: Dictionary,
  ) {}

  /** Takes the batch's rows at `order`. It goes a whole column at a time, since the order jumps about in it. */
  take(batch: Batch, order: Int32Array): void {
    const { table, columns } = this;
    const count = order.length;
    const known = new Int32Array(batch.texts.ends.length);
    this.count = count;
    columns.clear();
    columns.resize(count * table.columns.length);
    for (const [index, { type }] of table.columns.entries()) {
      const column = columns.words.subarray(index * count, (index + 1) * count);
      gather(batch.columns[index], order, column);
      if (type.kind === 'text' || isExact(type)) this.renumber(column, type.kind === 'text', batch, known);
    }
  }

  /** Fills `rows` with `count` rows from `first` on, laid out at the offsets, each with its slice and a weight of 1. */
  fill(rows: Rows, first: number, count: number): void {
    const { table, offsets } = this;
    const source = this.columns.words;
    rows.resize(count);
    const { words, width, end } = rows;
    for (let index = 0; index < table.columns.length; index++) {
      for (let at = offsets[index], from = index * this.count + first; at < end; at += width)
        words[at] = source[from++];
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

  /** `known` has, for each of the batch's texts, its number in the dictionary plus 1, or 0. */
  private renumber(words: Float64Array, isText: boolean, { texts }: Batch, known: Int32Array): void {
    const unknown: number[] = [];
    let hasNumbers = false;
    for (let at = 0; at < words.length; at++) {
      const local = numberIn(words[at], isText);
      if (local < 0) continue;
      hasNumbers = true;
      if (known[local] === 0) known[local] = unknown.push(local);
    }
    if (!hasNumbers) return;
    const numbers = new Int32Array(unknown);
    this.dictionary.internAll(texts, numbers);
    for (let index = 0; index < numbers.length; index++) known[unknown[index]] = numbers[index] + 1;
    for (let at = 0; at < words.length; at++) {
      const local = numberIn(words[at], isText);
      if (local >= 0) words[at] = isText ? known[local] - 1 : handleOf(known[local] - 1);
    }
  }
}

/** Adding 0 turns -0 into 0. */
function gather(source: Float64Array, order: Int32Array, target: Float64Array): void {
  for (let index = 0; index < order.length; index++) target[index] = source[order[index]] + 0;
}
