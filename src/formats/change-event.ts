/** What a Debezium change event does to a table, whether it came as JSON or as Avro. */
import { ABSENT, Op } from '../rows/batch.js';
import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import type { BatchBuilder } from './batch-builder.js';

/** What Debezium sends for a large value that an update did not touch. */
const UNCHANGED = '__debezium_unavailable_value';

/** Fills the draft with that image of the row. False if the event has none. */
export type ReadImage = (image: 'before' | 'after') => boolean;

export function applyChange(builder: BatchBuilder, op: string, read: ReadImage): void {
  const put = (image: 'before' | 'after', rowOp: Op): void => {
    if (!read(image)) throw new Refusal('invalid', `the change event with op ${quoted(op)} has no "${image}"`);
    builder.endRow(1, rowOp);
  };
  if (op === 'c' || op === 'r') put('after', Op.upsert);
  else if (op === 'd') put('before', Op.delete);
  else if (op === 'u') {
    if (!builder.table.primaryKey || changesKey(builder, read)) put('before', Op.delete);
    if (read('after')) builder.endRow(1, leaveUnchanged(builder) ? Op.update : Op.upsert);
    else put('after', Op.upsert);
  } else if (op !== 'm') throw new Refusal('invalid', `a change event's op must be c, r, u or d, not ${quoted(op)}`);
}

/** The source's key need not be the table's. An old image that lacks the table's key cannot tell. */
function changesKey({ draft, table }: BatchBuilder, read: ReadImage): boolean {
  const keyOf = (image: 'before' | 'after'): number[] =>
    read(image) && draft.fault === null ? (table.primaryKey ?? []).map((column) => draft.cells[column]) : [];
  const before = keyOf('before');
  return before.length > 0 && before.every(Number.isFinite) && keyOf('after').some((word, i) => word !== before[i]);
}

function leaveUnchanged(builder: BatchBuilder): boolean {
  const { cells, texts } = builder.draft;
  const marker = texts.find(UNCHANGED);
  let found = false;
  builder.table.columns.forEach(({ type }, column) => {
    if (type.kind !== 'text' || cells[column] !== marker) return;
    cells[column] = ABSENT;
    found = true;
  });
  return found;
}
