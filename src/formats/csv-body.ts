/** A CSV body is either a program's, which is taken by RFC 4180, or a file as somebody saved it. */
import type { BatchBuilder } from './batch-builder.js';
import { CsvReader } from './csv.js';
import { csvShape } from './files/csv-shape.js';
import type { Decoder } from './payload.js';
import { IGNORED } from './slots.js';

const HEAD_BYTES = 65_536;

export function csvBodyDecoder(builder: BatchBuilder): Decoder {
  const { slots } = builder;
  const isColumn = (name: string): boolean => slots.named(name) !== IGNORED;
  return (bytes, start, end) => {
    const head = bytes.subarray(start, Math.min(end, start + HEAD_BYTES));
    const lineEnd = head.indexOf('\n');
    const fields = head.toString('utf8', 0, lineEnd < 0 ? head.length : lineEnd).split(',');
    // Without names to go by, a short first row could pass for a title.
    const isPlain = slots.hasPositions || fields.some((field) => isColumn(field.replaceAll('"', '').trim()));
    new CsvReader(builder, isPlain ? {} : csvShape(head, isColumn)).readWhole(bytes, start, end);
  };
}
