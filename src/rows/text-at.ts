import type { Batch } from './batch.js';

/** The UTF-8 of a text cell. It shares the batch's memory. */
export function textAt({ columns, texts: { bytes, ends } }: Batch, column: number, row: number): Buffer {
  const [start, end] = [ends[columns[column][row] - 1] ?? 0, ends[columns[column][row]]];
  return Buffer.from(bytes.buffer, bytes.byteOffset + start, end - start);
}
