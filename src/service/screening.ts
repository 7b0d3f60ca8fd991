/** What the rows of one write pass on their way to the built-in tables, whichever way they came. */
import type { Erasures } from '../collisions/erasures.js';
import { LOCATIONS, WATCHES } from '../collisions/schema.js';
import { type Batch, Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import type { AuditEvent, Caller } from './api.js';

export const MAX_WATCHES = 100_000;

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
    if (batch.table === LOCATIONS) for (const [no] of objectsOf(batch)) this.objects.change.add(no);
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
    for (const [no, op] of objectsOf(batch)) {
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

/** Both built-in tables begin with `no`. */
function* objectsOf({ count, columns, ops, texts }: Batch): Iterable<[string, number]> {
  const bytes = Buffer.from(texts.bytes.buffer, texts.bytes.byteOffset, texts.bytes.length);
  for (let row = 0; row < count; row++) {
    const text = columns[0][row];
    yield [bytes.toString('utf8', texts.ends[text - 1] ?? 0, texts.ends[text]), ops?.[row] ?? Op.upsert];
  }
}
