/** Applies a write once for each key. The key's note commits with the write, so a crash cannot part them. */
import { createHash } from 'node:crypto';
import type { Change } from '../engine/api.js';
import type { Counts } from '../engine/status.js';
import { Refusal } from '../rows/refusal.js';
import type { Idempotent } from './api.js';
import { NoteRing } from './note-ring.js';
import type { WriteTarget } from './write-target.js';

const MAX_KEYS = 100_000;

/**
 * Gives the changes that record an outcome, to be put in the write that has it. With `countsOf`, the engine adds the
 * counts of that many changes just before them, which are known only once they are applied.
 */
export type Remember<Outcome> = (outcome: Outcome, countsOf?: number) => Change[];

const digest = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 22);

export class Idempotency {
  private readonly ring: NoteRing;
  private readonly running = new Map<string, Promise<unknown>>();

  constructor(
    private readonly engine: WriteTarget,
    private readonly now: () => number,
  ) {
    this.ring = new NoteRing(engine.notes, 'once/', MAX_KEYS, () => 1);
  }

  /** A first call reaches `write` before this returns, which keeps writes in order. Outcomes are JSON, with no ids. */
  async once<Outcome>(
    options: Idempotent,
    write: (remember: Remember<Outcome>) => Promise<Outcome>,
    withCounts: (outcome: Outcome, counts: Counts) => Outcome = (outcome) => outcome,
  ): Promise<Outcome> {
    if (options.idempotencyKey === undefined) return write(() => []);
    const key = this.ring.prefix + digest(options.idempotencyKey);
    const fingerprint = digest(options.fingerprint ?? '');
    while (this.running.has(key)) await this.running.get(key)?.catch(() => {});
    const stored = this.engine.notes.get(key);
    if (stored === undefined) {
      const remember: Remember<Outcome> = (outcome, countsOf) => {
        const [own, ...removals] = this.ring.put(key, JSON.stringify([this.now(), fingerprint, outcome]));
        return [{ ...own, countsOf }, ...removals];
      };
      const first = write(remember).finally(() => this.running.delete(key));
      this.running.set(key, first);
      return first;
    }
    const [record, counts] = stored.split('\n');
    const [, firstFingerprint, outcome] = JSON.parse(record) as [number, string, Outcome];
    if (firstFingerprint === fingerprint) return counts ? withCounts(outcome, JSON.parse(counts)) : outcome;
    throw new Refusal('conflict', 'this Idempotency-Key was used for a different request');
  }
}
