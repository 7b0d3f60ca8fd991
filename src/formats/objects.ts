import type { Batch } from '../rows/batch.js';
import type { TableSchema } from '../rows/types.js';
import { BatchBuilder } from './batch-builder.js';
import { IGNORED } from './slots.js';

/** Rows that a program holds as objects, under the table's own column names. A bad one is thrown as a Refusal. */
export function batchOf(table: TableSchema, rows: readonly object[], now?: () => number): Batch {
  const builder = new BatchBuilder(table, {}, { now });
  rows.forEach((row, index) => {
    builder.draft.begin();
    for (const [name, value] of Object.entries(row)) {
      const slot = builder.slots.named(name);
      if (slot !== IGNORED && value !== undefined) builder.draft.value(slot, value);
    }
    builder.endRow(index + 1);
  });
  return builder.finish();
}
