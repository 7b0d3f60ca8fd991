/**
 * Puts all requests in one order, and merges the shards' lists. Each step is one transaction over the shards' logs,
 * the ledger, the lists and the outcomes, so a leader that is replaced leaves nothing half done and can add nothing.
 */

import type { Log } from '../kafka/api.js';
import type { Topic } from '../kafka/exchanges.js';
import type { PlacedMessage } from '../kafka/producer.js';
import type { Attempt, Job } from '../kafka/task.js';
import type { Transactions } from '../kafka/transactions.js';
import type { Batch } from '../rows/batch.js';
import { Ledger } from './ledger.js';
import { Merger } from './merger.js';
import { type Report, type Request, unpack } from './messages.js';
import type { Replica } from './replica.js';
import { Rounds, type RoundsOptions } from './rounds.js';
import { extentOf, Tail } from './tail.js';
import { checkRetention, type Layout, openTopic, ROLES, type Role, trim } from './topics.js';

export interface LeaderOptions extends Layout, Omit<RoundsOptions, 'shards'> {
  replica: Replica;
  log: Log;
  /** Shuts out earlier leaders, and brings `replica` up to all that they wrote. */
  takeOver(attempt: Attempt): Promise<Transactions>;
}

/** The shards work on one barrier while the next is made ready. Beyond that, requests wait in the inbox. */
const MAX_BACKLOG = 2;
const ROUND_BYTES = 8 * 2 ** 20;
const TRIM_EVERY_MS = 10_000;
/** The inbox's id, and the offset of its first request that is not carried out. */
const INBOX = 'inbox';

export const leaderJob = (options: LeaderOptions): Job => ({
  name: 'the leader',
  async run(attempt) {
    const transactions = await options.takeOver(attempt);
    const opened = await Promise.all(ROLES.map(async (role) => [role, await openTopic(attempt.client, options, role)]));
    const topics: Record<Role, Topic> = Object.fromEntries(opened);
    await checkRetention(attempt.client, options);
    const ledger = await Ledger.load(attempt, topics.ledger);
    const [requests, { end }] = [await extentOf(attempt, topics.inbox), await extentOf(attempt, topics.reports)];
    const [id, offset] = ledger.read(INBOX, ['', 0]);
    if (id === topics.inbox.id) requests.start = Math.min(Math.max(requests.start, offset), requests.end);
    const inbox = new Tail(attempt, topics.inbox, requests);
    const reports = new Tail(attempt, topics.reports, { start: end, end });
    try {
      await new Term(options, transactions, topics, ledger, inbox, reports).lead(attempt);
    } finally {
      inbox.close();
      reports.close();
    }
  },
});

/** It begins with a full barrier. It ends when a shard starts, since that one knows of no earlier barrier. */
class Term {
  private readonly merger: Merger;
  private readonly rounds: Rounds;
  private readonly trails = new Map<string, Batch[]>();
  private isOver = false;
  /** The inbox's offset as the ledger has it. */
  private committed: number;

  constructor(
    private readonly options: LeaderOptions,
    private readonly transactions: Transactions,
    private readonly topics: Record<Role, Topic>,
    private readonly ledger: Ledger,
    private readonly inbox: Tail,
    private readonly reports: Tail,
  ) {
    const { lists } = options.replica;
    this.committed = inbox.offset;
    this.merger = new Merger(new Map(lists.listed), lists.head, options.shape);
    this.rounds = new Rounds(ledger, this.merger, { ...options, shards: options.shape.shards });
  }

  async lead({ client, healthy, stopping }: Attempt): Promise<void> {
    const { merger, rounds, inbox, reports } = this;
    await this.commit([]);
    for (let trimAt = 0; !this.isOver && !stopping.aborted;) {
      healthy();
      this.hearReports();
      merger.mergeFinished(rounds.isBehind);
      const hasRoom = merger.backlog < MAX_BACKLOG;
      const hasWritten = await this.commit(hasRoom ? await this.carryOutRound() : []);
      if (!hasWritten && !this.isOver) {
        await Promise.race(hasRoom ? [reports.wait(), inbox.wait()] : [reports.wait()]);
      } else if (hasWritten && Date.now() > trimAt) {
        trimAt = Date.now() + TRIM_EVERY_MS;
        await trim(client, this.topics.inbox, this.committed, this.options.log);
      }
    }
  }

  private async carryOutRound(): Promise<PlacedMessage[]> {
    const requests: Request[] = [];
    let bytes = 0;
    for (const message of this.inbox.take()) {
      try {
        requests.push(unpack<Request>(message.value()));
      } catch {
        this.options.log.warn(
          { topic: this.topics.inbox.name, offset: message.offset },
          "skipped a message that is not cotrail's",
        );
      }
      bytes += message.valueLength;
      if (bytes >= ROUND_BYTES) break;
    }
    const newcomers = this.rounds.askForTrails(requests);
    this.trails.clear();
    if (newcomers.length > 0) await this.commit([]);
    for (this.hearReports(); this.trails.size < newcomers.length; this.hearReports()) {
      if (this.isOver) return [];
      await this.reports.wait();
    }
    this.committed = this.inbox.offset;
    this.ledger.write(INBOX, [this.topics.inbox.id, this.committed]);
    return this.rounds.carryOut(requests, this.trails);
  }

  private hearReports(): void {
    for (const message of this.reports.take()) {
      const report = unpack<Report>(message.value());
      if (report.kind === 'started') this.isOver = true;
      else if (report.kind === 'lists') this.merger.hear(report);
      else if (report.position === this.rounds.position) this.trails.set(report.no, report.batches);
    }
  }

  /** False if there was nothing to write. */
  private async commit(outcomes: PlacedMessage[]): Promise<boolean> {
    const { topics } = this;
    const writes: [Topic, PlacedMessage[]][] = [
      [topics.shards, this.rounds.takeEntries()],
      [topics.ledger, this.ledger.takeChanges()],
      [topics.lists, this.merger.take()],
      [topics.answers, outcomes],
    ];
    await this.transactions.commit(writes);
    return writes.some(([, messages]) => messages.length > 0);
  }
}
