/** What the rows of one write pass on their way to the built-in tables, whichever way they came. */
import type { Erasures } from '../collisions/erasures.js';
import { LOCATIONS, WATCHES } from '../collisions/schema.js';
import { idFault } from '../formats/ids.js';
import { ABSENT, type Batch, Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import { textAt } from '../rows/text-at.js';
import type { AuditEvent, Caller } from './api.js';

export const MAX_WATCHES = 100_000;
export const MAX_LABEL_BYTES = 1024;

const ID_COLUMNS = new Map([
  [LOCATIONS, [0, 2, 3]],
  [WATCHES, [0]],
]);

/** What all writes share. */
export interface Gate {
  erasures: Erasures;
  watched: ReadonlySet<string>;
  /** New watches in writes that have not yet ended. */
  watchesOnTheirWay: number;
}

export class Screening {
  /** Whom the write names, for the audit trail. */
  readonly objects = {
    watch: new Set<string>(),
    unwatch: new Set<string>(),
    change: new Set<string>(),
    query: new Set<string>(),
  };
  private newWatches = 0;

  constructor(private readonly gate: Gate) {}

  admit(batch: Batch): Batch {
    if (batch.table === WATCHES) this.admitWatches(batch);
    return batch.table === LOCATIONS ? this.gate.erasures.screen(batch) : batch;
  }

  /** A feed's records are not audited, but those that someone changes by hand are. */
  admitFromSql(batch: Batch): Batch {
    // An id that no other way in accepts could be neither unwatched nor erased.
    for (const column of ID_COLUMNS.get(batch.table) ?? []) {
      for (let row = 0; row < batch.count; row++) {
        const id = textAt(batch, column, row);
        const fault = idFault(id, 0, id.length);
        if (fault) throw new Refusal('invalid', `a text in the key of ${batch.table}: ${fault}`);
        if (batch.table === LOCATIONS && column === 0) this.objects.change.add(id.toString());
      }
    }
    return this.admit(batch);
  }

  end(): void {
    this.gate.watchesOnTheirWay -= this.newWatches;
  }

  auditEvents(caller: Caller): AuditEvent[] {
    return Object.entries(this.objects)
      .filter(([, objects]) => objects.size > 0)
      .map(([action, objects]) => ({ ...caller, action: action as AuditEvent['action'], objects: [...objects] }));
  }

  private admitWatches(batch: Batch): void {
    const { gate, objects } = this;
    const [, bounds, labels] = batch.columns;
    for (let row = 0; row < batch.count; row++) {
      const [no, op] = [textAt(batch, 0, row).toString(), batch.ops?.[row] ?? Op.upsert];
      if (op !== Op.delete && bounds[row] < 0 && bounds[row] !== ABSENT) {
        throw new Refusal('invalid', "a watch's bound on mismatches must not be negative");
      }
      if (Number.isFinite(labels[row]) && textAt(batch, 2, row).length > MAX_LABEL_BYTES) {
        throw new Refusal('invalid', `a watch's label may have ${MAX_LABEL_BYTES} bytes at most`);
      }
      if (op === Op.upsert && !gate.watched.has(no) && !objects.watch.has(no)) {
        if (gate.watched.size + gate.watchesOnTheirWay >= MAX_WATCHES) {
          throw new Refusal('no-room', `there may be ${MAX_WATCHES} watches at most: remove some first`);
        }
        gate.watchesOnTheirWay++;
        this.newWatches++;
      }
      if (op === Op.delete) objects.unwatch.add(no);
      else objects.watch.add(no);
      // An UPDATE may come as a delete and an insert.
      if (op === Op.upsert) objects.unwatch.delete(no);
    }
  }
}
