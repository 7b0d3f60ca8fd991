/** Who watched, queried or erased whom. Entries are notes, so they commit, back up and purge with everything else. */
import type { Erasures } from '../collisions/erasures.js';
import type { Change } from '../engine/api.js';
import type { AuditEntry, AuditEvent } from './api.js';
import { NoteRing } from './note-ring.js';
import type { WriteTarget } from './write-target.js';

/** For queries, and as much again for the rest: about 50,000 entries each. */
const MAX_BYTES = 8 * 2 ** 20;
const PREFIX = 'audit/';
const OBJECTS_AN_ENTRY = 100;

const numberOf = (key: string): number => Number(key.slice(key.lastIndexOf('/') + 1));

export class Audit {
  private readonly queries: NoteRing;
  private readonly changes: NoteRing;
  private lastNumber = 0;

  constructor(
    private readonly engine: WriteTarget,
    private readonly erasures: Erasures,
    private readonly now: () => number,
  ) {
    this.queries = new NoteRing(engine.notes, `${PREFIX}query/`, MAX_BYTES);
    this.changes = new NoteRing(engine.notes, `${PREFIX}change/`, MAX_BYTES);
    for (const [key] of this.naming([''])) this.lastNumber = Math.max(this.lastNumber, numberOf(key));
  }

  async record(events: AuditEvent[]): Promise<void> {
    await this.engine.write(this.notesOf(events));
  }

  /** The changes that record `events`, to be put in the write that they tell of. */
  notesOf(events: AuditEvent[]): Change[] {
    return events.flatMap((event) => [...this.notesFor(event)].flat());
  }

  trail({ object, limit = 1000 }: { object?: string; limit?: number }): AuditEntry[] {
    const names = object === undefined ? undefined : [object, this.erasures.pseudonym(object)];
    const found: AuditEntry[] = [];
    const candidates = this.naming(names?.map((name) => JSON.stringify(name)) ?? ['']);
    for (const [, value] of candidates.sort(([a], [b]) => numberOf(b) - numberOf(a))) {
      if (found.length >= limit) break;
      const entry = JSON.parse(value) as AuditEntry;
      if (names?.some((name) => entry.objects.includes(name)) ?? true) found.push(entry);
    }
    return found;
  }

  /** The changes that put an erased object's pseudonym in place of its id. */
  pseudonymise(no: string): Change[] {
    return this.naming([JSON.stringify(no)]).flatMap(([key, value]) => this.put(key, JSON.parse(value)));
  }

  private *notesFor({ actor, route, action, relation, objects }: AuditEvent): Iterable<Change[]> {
    const time = new Date(this.now()).toISOString();
    const { prefix } = action === 'query' ? this.queries : this.changes;
    for (let first = 0; first === 0 || first < objects.length; first += OBJECTS_AN_ENTRY) {
      const some = objects.slice(first, first + OBJECTS_AN_ENTRY);
      yield this.put(prefix + ++this.lastNumber, { time, actor, route, action, relation, objects: some });
    }
  }

  private put(key: string, entry: AuditEntry): Change[] {
    const objects = entry.objects.map((no) => (this.erasures.has(no) ? this.erasures.pseudonym(no) : no));
    return (entry.action === 'query' ? this.queries : this.changes).put(key, JSON.stringify({ ...entry, objects }));
  }

  /** The stored notes whose JSON includes one of these pieces. */
  private naming(pieces: string[]): [string, string][] {
    return [...this.engine.notes].filter(
      ([key, value]) => key.startsWith(PREFIX) && pieces.some((piece) => value.includes(piece)),
    );
  }
}
