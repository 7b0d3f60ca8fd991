/** DuckDB's vectors as bytes. Its own accessors make an object and a string of every cell. */
import bindings, { type Vector } from '@duckdb/node-bindings';
import type { Draft } from '../draft.js';

/** Puts the cell of one row into the draft. */
export type CellReader = (row: number) => void;

/** A string is its length and up to 12 bytes, or its length, a prefix and a pointer. */
const ENTRY_BYTES = 16;
const INLINE_BYTES = 12;
const PREFIX_BYTES = 4;

/**
 * The SQL for `textCells`: a text, and what follows its prefix. Fetching a string that is not inline takes over a
 * microsecond, and this spares it for ids of up to 16 bytes.
 */
export const withTail = (column: string, isBlob: boolean): string =>
  isBlob ? `row(${column}, '')` : `row(${column}::VARCHAR, substr(${column}::VARCHAR, ${PREFIX_BYTES + 1}))`;

export function textCells(vector: Vector, count: number, draft: Draft, slot: number): CellReader {
  const children = [0, 1].map((child) => bindings.struct_vector_get_child(vector, child));
  const [texts, tails] = children.map((child) => asBuffer(bindings.vector_get_data(child, count * ENTRY_BYTES)));
  const isValid = validity(children[0], count);
  const joined = Buffer.alloc(PREFIX_BYTES + INLINE_BYTES);
  return (row) => {
    if (!isValid(row)) return draft.value(slot, null);
    const start = row * ENTRY_BYTES + 4;
    const length = texts.readUInt32LE(start - 4);
    if (length <= INLINE_BYTES) return draft.text(slot, texts, start, start + length);
    // `substr` counts characters, so the lengths agree only if the prefix is ASCII.
    if (length > joined.length || PREFIX_BYTES + tails.readUInt32LE(start - 4) !== length) {
      return draft.text(slot, asBuffer(bindings.vector_get_string_data(children[0], row) as Uint8Array), 0, length);
    }
    for (let at = 0; at < length; at++)
      joined[at] = at < PREFIX_BYTES ? texts[start + at] : tails[start + at - PREFIX_BYTES];
    draft.text(slot, joined, 0, length);
  };
}

export function doubleCells(
  vector: Vector,
  count: number,
  draft: Draft,
  slot: number,
  put: (value: number) => void,
): CellReader {
  const { buffer, byteOffset } = bindings.vector_get_data(vector, count * 8);
  const values = new Float64Array(buffer, byteOffset, count);
  const isValid = validity(vector, count);
  return (row) => (isValid(row) ? put(values[row]) : draft.value(slot, null));
}

function validity(vector: Vector, count: number): (row: number) => boolean {
  const bits: Uint8Array | null = bindings.vector_get_validity(vector, Math.ceil(count / 8));
  return (row) => bits === null || (bits[row >> 3] & (1 << (row & 7))) !== 0;
}

const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);
