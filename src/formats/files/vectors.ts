/** DuckDB's vectors as bytes. Its own accessors make an object and a string of every cell. */
import bindings, { type Vector } from '@duckdb/node-bindings';
import type { Draft } from '../draft.js';

/** Puts the cell of one row into the draft. */
export type CellReader = (row: number) => void;

/** A string is its length and up to 12 bytes, or its length, a prefix and a pointer. */
const ENTRY_BYTES = 16;
const INLINE_BYTES = 12;
/** Far less than a page, so the bytes between two strings this close are mapped too. */
const MAX_GAP_BYTES = 64;

export function doubleCells(vector: Vector, count: number, put: (value: number) => void): CellReader {
  const { buffer, byteOffset } = bindings.vector_get_data(vector, count * 8);
  const values = new Float64Array(buffer, byteOffset, count);
  return (row) => put(values[row]);
}

/** Rows must be asked for in order, and only those that are not NULL. */
export function textCells(vector: Vector, count: number, draft: Draft, slot: number): CellReader {
  const entries = asBuffer(bindings.vector_get_data(vector, count * ENTRY_BYTES));
  const words = new Uint32Array(entries.buffer, entries.byteOffset, count * 4);
  const isValid = validity(vector, count);
  // As a distance from the run's start, since an address may have more bits than a float keeps.
  const offsetOf = (row: number, from: number): number =>
    (words[row * 4 + 3] - words[from * 4 + 3]) * 2 ** 32 + (words[row * 4 + 2] - words[from * 4 + 2]);
  let run = { bytes: entries, first: 0, last: -1 };

  /** Long strings mostly lie one after another, so one call fetches many. */
  function runFrom(first: number): typeof run {
    let size = 0;
    let next = first;
    for (; next < count; next++) {
      if (!isValid(next) || words[next * 4] <= INLINE_BYTES) continue;
      const offset = offsetOf(next, first);
      if (offset < 0 || offset > size + MAX_GAP_BYTES) break;
      size = Math.max(size, offset + words[next * 4]);
    }
    const pointerAt = entries.byteOffset + first * ENTRY_BYTES + 8;
    const bytes = bindings.get_data_from_pointer(entries.buffer as ArrayBuffer, pointerAt, size);
    return { bytes: asBuffer(bytes), first, last: next - 1 };
  }

  return (row) => {
    const length = words[row * 4];
    const isInline = length <= INLINE_BYTES;
    if (!isInline && row > run.last) run = runFrom(row);
    const start = isInline ? row * ENTRY_BYTES + 4 : offsetOf(row, run.first) | 0;
    draft.text(slot, isInline ? entries : run.bytes, start, start + length);
  };
}

export function validity(vector: Vector, count: number): (row: number) => boolean {
  const bits: Uint8Array | null = bindings.vector_get_validity(vector, Math.ceil(count / 8));
  return (row) => bits === null || (bits[row >> 3] & (1 << (row & 7))) !== 0;
}

const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);
