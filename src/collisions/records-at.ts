import type { Batch } from '../rows/batch.js';

/** Some rows of a batch of `locations`, with only the texts that they use. */
export function recordsAt(batch: Batch, rows: number[]): Batch {
  const { bytes, ends } = batch.texts;
  const kept = { bytes: new Uint8Array(bytes.length), ends: new Uint32Array(Math.min(ends.length, 3 * rows.length)) };
  /** By old number: the new one, plus one. */
  const numbers = new Int32Array(ends.length);
  let [texts, length] = [0, 0];
  const keep = (text: number): number => {
    for (let at = text === 0 ? 0 : ends[text - 1]; at < ends[text]; at++) kept.bytes[length++] = bytes[at];
    kept.ends[texts++] = length;
    numbers[text] = texts;
    return texts;
  };
  const [no, ct, lac, ci] = batch.columns;
  const columns = [no, ct, lac, ci].map((column) => {
    const words = new Float64Array(rows.length);
    for (let at = 0; at < rows.length; at++) {
      const word = column[rows[at]];
      words[at] = column === ct ? word : (numbers[word | 0] || keep(word | 0)) - 1;
    }
    return words;
  });
  const { ops } = batch;
  return {
    ...batch,
    count: rows.length,
    columns,
    ops: ops && Uint8Array.from(rows, (row) => ops[row]),
    texts: { bytes: kept.bytes.subarray(0, length), ends: kept.ends.subarray(0, texts) },
  };
}
