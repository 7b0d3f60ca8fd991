/** Applies a write once for each key. The key's note commits with the write, so a crash cannot part them. */
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Change, EngineApi } from '../engine/api.js';
import { Refusal } from '../rows/refusal.js';
import type { Idempotent } from './api.js';
import { NoteRing } from './note-ring.js';

/** About 70,000 keys. */
const MAX_BYTES = 8 * 2 ** 20;

/** Gives the changes that record an outcome, to be put in the write that has it. */
export type Remember<Outcome> = (outcome: Outcome) => Change[];

const digest = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 22);

export class Idempotency {
  private readonly ring: NoteRing;
  private readonly running = new Map<string, Promise<unknown>>();

  constructor(
    private readonly engine: EngineApi,
    private readonly now: () => number,
  ) {
    this.ring = new NoteRing(engine.notes, 'once/', MAX_BYTES);
  }

  /** A first call reaches `write` before this returns, which keeps writes in order. Outcomes are JSON, with no ids. */
  async once<Outcome>(options: Idempotent, write: (remember: Remember<Outcome>) => Promise<Outcome>): Promise<Outcome> {
    if (options.idempotencyKey === undefined) return write(() => []);
    const key = this.ring.prefix + digest(options.idempotencyKey);
    const fingerprint = digest(options.fingerprint ?? '');
    while (this.running.has(key)) await this.running.get(key)?.catch(() => {});
    const stored = this.engine.notes.get(key);
    if (stored === undefined) {
      const first = this.first(key, fingerprint, write).finally(() => this.running.delete(key));
      this.running.set(key, first);
      return first;
    }
    const [, firstFingerprint, outcome] = JSON.parse(stored) as [number, string, Outcome];
    if (firstFingerprint === fingerprint) return outcome;
    throw new Refusal('conflict', 'this Idempotency-Key was used for a different request');
  }

  /** A write whose outcome is known only afterwards records the likely one, and is corrected before it answers. */
  private async first<Outcome>(
    key: string,
    fingerprint: string,
    write: (remember: Remember<Outcome>) => Promise<Outcome>,
  ): Promise<Outcome> {
    let recorded: Outcome | undefined;
    const remember: Remember<Outcome> = (outcome) => {
      recorded = outcome;
      return this.ring.put(key, JSON.stringify([this.now(), fingerprint, outcome]));
    };
    const outcome = await write(remember);
    if (!isDeepStrictEqual(outcome, recorded)) await this.engine.write(remember(outcome));
    return outcome;
  }
}
