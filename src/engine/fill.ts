import { Refusal } from '../rows/refusal.js';
import type { Dataflow } from '../runtime/dataflow.js';
import { scanRuns } from '../runtime/maps/merge.js';
import type { Run } from '../runtime/maps/run.js';
import { Rows } from '../runtime/rows.js';
import { type Observer, type Relations, ROWS_PER_PASS, type State } from './state.js';
import type { Table } from './table.js';

/** Past this, the fill stops making way for commits. */
const MAX_BACKLOG_WORDS = 1 << 24;

interface Input {
  /** The table's slices when the fill began. */
  frozen: Map<number, Run[]>;
  /** Its changes since. */
  backlog: Rows;
}

/** Brings new views up to date: first from the stored rows, a step at a time between commits, and then from what those commits changed. */
export class Fill implements Observer {
  private readonly inputs = new Map<Table, Input>();
  private readonly chunks: AsyncGenerator<{ table: Table; rows: Rows }>;
  private readonly release: () => void;

  constructor(
    private readonly state: State,
    { tables }: Relations,
    private readonly views: Dataflow[],
  ) {
    for (const stage of views.flatMap(({ program }) => program.stages)) {
      const table = stage.kind === 'source' && tables.get(stage.table.name);
      if (!table || this.inputs.has(table)) continue;
      const frozen = new Map(table.slices.map((slice) => [slice, table.map.freeze(slice)]));
      this.inputs.set(table, { frozen, backlog: new Rows(table.changes.width) });
    }
    for (const view of views) view.begin();
    this.chunks = this.readStored();
    this.release = state.holds.take();
    state.observers.add(this);
    state.unfinished = views;
  }

  get isShort(): boolean {
    return [...this.inputs.keys()].reduce((sum, { rowCount }) => sum + rowCount, 0) <= ROWS_PER_PASS;
  }

  get isUrgent(): boolean {
    return [...this.inputs.values()].some(({ backlog }) => backlog.end > MAX_BACKLOG_WORDS);
  }

  changed(table: Table, rows: Rows): void {
    this.inputs.get(table)?.backlog.appendAll(rows);
  }

  /** Feeds one pass of stored rows. Returns false once there are none left. */
  async step(): Promise<boolean> {
    if (this.state.unfinished !== this.views)
      throw new Refusal('unavailable', 'The engine took back a write while the view was filling. Try again.');
    const { done, value } = await this.chunks.next();
    if (!done) await this.propagate(new Map([[value.table.schema.name, value.rows]]), false);
    return !done;
  }

  /** After this the views are current, so no commit may run before they are installed. */
  async finish(): Promise<void> {
    while (await this.step());
    await this.propagate(new Map(), false);
    const changes = new Map<string, Rows>();
    for (const [table, { frozen, backlog }] of this.inputs) {
      const { name } = table.schema;
      const from = table.window?.from ?? Number.NEGATIVE_INFINITY;
      const isLive = (slice: number): boolean => !table.schema.window || slice >= from;
      for (const [slice, runs] of frozen) {
        if (isLive(slice)) continue;
        for (const view of this.views) await view.expire(name, slice, () => scanRuns(this.state.pager, runs));
      }
      const live = new Rows(backlog.width);
      for (let at = 0; at < backlog.end; at += backlog.width)
        if (isLive(backlog.words[at])) live.copy(backlog.words, at);
      changes.set(name, live);
    }
    // In one pass, because a stage that reads a table's own map sees it as it is now.
    await this.state.pager.withPassWords(Number.POSITIVE_INFINITY, () => this.propagate(changes, true));
  }

  close(): void {
    this.state.observers.delete(this);
    this.state.unfinished = [];
    this.state.pager.forgetRequests();
    this.release();
  }

  private async propagate(changes: Map<string, Rows>, settles: boolean): Promise<void> {
    for (const view of this.views) await view.propagate((name) => changes.get(name), settles);
    await this.state.trim();
  }

  private async *readStored(): AsyncGenerator<{ table: Table; rows: Rows }> {
    // The largest goes last, so that a join's rows come out a pass at a time.
    for (const [table, { frozen }] of [...this.inputs].sort(([a], [b]) => a.rowCount - b.rowCount)) {
      const rows = new Rows(table.changes.width);
      for (const runs of frozen.values()) {
        for await (const chunk of scanRuns(this.state.pager, runs)) {
          rows.appendAll(chunk);
          if (rows.count < ROWS_PER_PASS) continue;
          yield { table, rows };
          rows.clear();
        }
      }
      yield { table, rows };
    }
  }
}

/** Fills views with no commit between. */
export async function fillAtOnce(state: State, relations: Relations, views: Dataflow[]): Promise<void> {
  const fill = new Fill(state, relations, views);
  await fill.finish().finally(() => fill.close());
}

export const newViewsOf = (state: State, { views }: Relations): Dataflow[] =>
  [...views].flatMap(([name, view]) => (state.views.get(name) === view ? [] : [view]));
