/** Carries out requests a round at a time. A round ends in a barrier, if it changed anything that the lists show. */
import { randomBytes } from 'node:crypto';
import { HASH_KEY } from '../collisions/erasures.js';
import { LOCATIONS, WATCHES } from '../collisions/schema.js';
import type { PlacedMessage } from '../kafka/producer.js';
import { type Batch, Op } from '../rows/batch.js';
import { textAt } from '../rows/text-at.js';
import { note } from '../service/note-ring.js';
import { Writer } from '../service/writer.js';
import type { Catalog } from '../sql/plan.js';
import type { Ledger } from './ledger.js';
import type { Merger } from './merger.js';
import { type Barrier, pack, type Request, type Result, resultOf } from './messages.js';
import { homeOf } from './placement.js';
import { Sequencer } from './sequencer.js';

export interface RoundsOptions {
  catalog: Catalog;
  shards: number;
  clock: 'event' | 'wall';
  /** The instances that are in the group now. */
  members(): string[];
}

const POSITION = 'position';
const ERASURES = 'erasures';
/** The instances that have a source that is behind. */
const BEHIND = 'behind';

export class Rounds {
  private readonly sequencer: Sequencer;
  private readonly writer: Writer;
  private wasBehind = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly merger: Merger,
    private readonly options: RoundsOptions,
  ) {
    if (!ledger.notes.has(HASH_KEY)) ledger.set(HASH_KEY, randomBytes(32).toString('hex'));
    ledger.write(BEHIND, this.behind());
    this.sequencer = new Sequencer(options.catalog, ledger, options.shards);
    const owe = () => note(ERASURES, String(ledger.read(ERASURES, 0) + 1));
    this.writer = new Writer(this.sequencer, this.sequencer.watched, { owe }, Date.now);
    this.putBarrier(true);
  }

  /** That of the last barrier. */
  get position(): number {
    return this.ledger.read(POSITION, 0);
  }

  get isBehind(): boolean {
    return this.behind().length > 0;
  }

  /** What the shards' logs are to get. */
  takeEntries(): PlacedMessage[] {
    return this.sequencer.logs.take();
  }

  /** Returns the objects that `requests` may need in every shard, and asks their home shards for their records. */
  askForTrails(requests: Request[]): string[] {
    const { logs } = this.sequencer;
    const { shards } = this.options;
    const newcomers = [...new Set(requests.flatMap(subjectsOf))].filter((no) => !logs.isGuest(no));
    for (let shard = 0; shard < shards; shard++) {
      const objects = newcomers.filter((no) => homeOf(no, shards) === shard);
      if (objects.length > 0) logs.append(shard, { kind: 'trails', position: this.position, objects });
    }
    return newcomers;
  }

  /** `trails` are those that were asked for. Resolves to the outcomes. */
  async carryOut(requests: Request[], trails: Map<string, Batch[]>): Promise<PlacedMessage[]> {
    const { sequencer } = this;
    const { logs, watched } = sequencer;
    for (const [no, trail] of trails) logs.invite(no, trail);
    const results: Result[] = [];
    for (const request of requests) results.push(await resultOf(() => this.obey(request)));
    const isWallAhead = this.options.clock === 'wall' && Date.now() >= (sequencer.window?.until ?? 0);
    if (isWallAhead) await this.writer.moveClock(LOCATIONS, Date.now());

    const mayLeave = new Set([...trails.keys(), ...sequencer.changedWatches]);
    if (sequencer.hasNews || trails.size > 0 || this.isBehind !== this.wasBehind) this.putBarrier(false);
    for (const request of requests) if (request.kind === 'question') this.putQuestion(request);
    logs.dismiss([...mayLeave].filter((no) => !watched.has(no)));
    const { position } = this;
    return requests.map(({ member, id }, at) => pack({ kind: 'outcome', id, position, ...results[at] }, 0, member));
  }

  private async obey(request: Request): Promise<unknown> {
    const { writer, ledger } = this;
    switch (request.kind) {
      case 'write':
        return writer.write(request.batches, request.options);
      case 'clock':
        return writer.moveClock(request.table, request.time);
      case 'watch':
        return writer.watch(request.no, request.settings, request.options);
      case 'unwatch':
        return writer.unwatch(request.no, request.options);
      case 'erase': {
        const before = ledger.notes.get(ERASURES);
        await writer.erase(request.no, request.options);
        // A request that repeats its idempotency key erases nothing.
        if (ledger.notes.get(ERASURES) === before) return;
        this.sequencer.hasNews = true;
        return this.sequencer.logs.appendToAll({ kind: 'remove', objects: [request.no], isErasure: true });
      }
      case 'behind': {
        const others = ledger.read<string[]>(BEHIND, []).filter((member) => member !== request.member);
        return ledger.write(BEHIND, request.isBehind ? [...others, request.member] : others);
      }
      case 'notes':
        return Object.fromEntries(ledger.under(request.prefix));
      case 'audit':
        return writer.audit.record([request.event]);
      case 'audit-trail':
        return writer.audit.trail(request.query);
    }
  }

  /** An instance that has left cannot take back what it said, so it no longer counts. */
  private behind(): string[] {
    return this.ledger.read<string[]>(BEHIND, []).filter((member) => this.options.members().includes(member));
  }

  private putBarrier(isFull: boolean): void {
    const { sequencer } = this;
    const { facts, window } = sequencer;
    const position = this.position + 1;
    const named = [...(isFull ? sequencer.watched : sequencer.changedWatches)];
    const watches = new Map(named.map((no) => [no, sequencer.watchOf(no)]));
    const bounds: Barrier['watches'] = Array.from(watches, ([no, watch]) => [no, watch?.maxMismatches ?? null]);
    this.wasBehind = this.isBehind;
    this.ledger.write(POSITION, position);
    sequencer.logs.appendToAll({ kind: 'barrier', position, clock: facts.clock, isFull, watches: bounds });
    this.merger.expect({ position, isFull, watches, window, counts: facts.counts, catchingUp: this.wasBehind });
    sequencer.changedWatches.clear();
    sequencer.hasNews = false;
  }

  private putQuestion(request: Request & { kind: 'question' }): void {
    const { logs } = this.sequencer;
    const { question } = request;
    if (question.kind === 'evidence') logs.append(homeOf(question.candidate, this.options.shards), request);
    else logs.appendToAll(request);
  }
}

function subjectsOf(request: Request): string[] {
  if (request.kind === 'watch') return [request.no];
  if (request.kind === 'question') return request.question.kind === 'scan' ? [request.question.no] : [];
  if (request.kind !== 'write') return [];
  const subjects: string[] = [];
  for (const batch of request.batches.filter(({ table }) => table === WATCHES)) {
    for (let row = 0; row < batch.count; row++) {
      if ((batch.ops?.[row] ?? Op.upsert) === Op.upsert) subjects.push(textAt(batch, 0, row).toString());
    }
  }
  return subjects;
}
