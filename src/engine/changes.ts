/** What a write's changes mean, apart from their rows. A cluster's leader applies the same rules. */
import { Refusal } from '../rows/refusal.js';
import { refuseFuture } from '../rows/time.js';
import type { TableSchema } from '../rows/types.js';
import type { Change } from './api.js';
import { type Counts, sumOf } from './status.js';

export interface Circumstances {
  /** Refuses a name that no table has. */
  table(name: string): TableSchema;
  note(key: string): string | null;
  now: number;
}

/** Throws if the change could not be applied. */
export function checkChange(change: Change, { table, note, now }: Circumstances): void {
  if (change.kind === 'rows') {
    const { name, definition } = table(change.batch.table);
    if ((change.batch.definition ?? definition) === definition) return;
    throw new Refusal(
      'conflict',
      `The table ${name} was redefined while these rows were on their way. Send them again.`,
    );
  }
  if (change.kind === 'clock') {
    if (!table(change.table).window)
      throw new Refusal('invalid', `The table ${change.table} has no window, and so no clock.`);
    refuseFuture(change.time, now);
  } else if (change.kind === 'note' && change.expected !== undefined && note(change.key) !== change.expected) {
    throw new Refusal('conflict', 'A write that this one follows was not applied.');
  }
}

/** The notes that the changes set, once each change has its `counts`. */
export function notesSetBy(changes: Change[], counts: Counts[]): [key: string, value: string | null][] {
  return changes.flatMap((change, at): [string, string | null][] => {
    if (change.kind !== 'note') return [];
    const { key, value, countsOf } = change;
    return [
      [key, countsOf === undefined ? value : `${value}\n${JSON.stringify(sumOf(counts.slice(at - countsOf, at)))}`],
    ];
  });
}
