/** A CSV body is either a program's, which is taken by RFC 4180, or a file as somebody saved it. */
import type { BatchBuilder } from '../formats/batch-builder.js';
import { CsvReader } from '../formats/csv.js';
import { csvShape } from '../formats/files/csv-shape.js';
import { IGNORED } from '../formats/slots.js';

const HEAD_BYTES = 65_536;

export function readCsvBody(bytes: Buffer, builder: BatchBuilder): void {
  const { slots } = builder;
  const isColumn = (name: string): boolean => slots.named(name) !== IGNORED;
  const head = bytes.subarray(0, HEAD_BYTES);
  const lineEnd = head.indexOf('\n');
  const fields = head.toString('utf8', 0, lineEnd < 0 ? head.length : lineEnd).split(',');
  // Without names to go by, a short first row could pass for a title.
  const isPlain = slots.hasPositions || fields.some((field) => isColumn(field.replaceAll('"', '').trim()));
  new CsvReader(builder, isPlain ? {} : csvShape(head, isColumn)).readWhole(bytes, 0, bytes.length);
}
