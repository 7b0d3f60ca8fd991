/** From a batch, which numbers its own texts, to rows of the engine's words. */
import { ABSENT, type Batch } from '../rows/batch.js';
import { handleOf, idOfHandle, isExact, isHandle, NULL, type TableSchema } from '../rows/types.js';
import type { Dictionary } from '../runtime/dictionary.js';
import type { Rows } from '../runtime/rows.js';
import { sliceAt } from './admission.js';

/** Fills `rows` with those from `from` up to `until`, laid out at `offsets`, each with its slice and a weight of 1. */
export function internRows(
  table: TableSchema,
  offsets: number[],
  batch: Batch,
  from: number,
  until: number,
  dictionary: Dictionary,
  rows: Rows,
): void {
  rows.resize(until - from);
  const { words, width, end } = rows;
  const { bytes, ends } = batch.texts;
  // Each is a number plus 1, so that 0 means not yet looked up.
  const known = new Int32Array(ends.length);
  const numberOf = (local: number): number => {
    if (known[local] === 0) known[local] = dictionary.intern(bytes, local === 0 ? 0 : ends[local - 1], ends[local]) + 1;
    return known[local] - 1;
  };

  for (const [index, { type }] of table.columns.entries()) {
    const column = batch.columns[index];
    const isText = type.kind === 'text';
    const mayBeLarge = isExact(type);
    for (let row = from, at = offsets[index]; row < until; row++, at += width) {
      const word = column[row];
      if (isText) words[at] = word === NULL || word === ABSENT ? word : numberOf(word | 0);
      else words[at] = mayBeLarge && isHandle(word) ? handleOf(numberOf(idOfHandle(word))) : word + 0;
    }
  }
  for (let at = width - 1; at < end; at += width) words[at] = 1;
  const { window } = table;
  if (window) {
    const timeAt = offsets[window.timeColumn];
    for (let at = 0; at < end; at += width) words[at] = sliceAt(words[at + timeAt], window);
  }
}
