import { comparator } from '../../compiler/codegen/order.js';
import type { StageOf } from '../../compiler/program.js';
import type { Comparator } from '../linker.js';
import { KeyTable, rowOf } from '../maps/key-table.js';
import { SPAN } from '../maps/probe.js';
import type { StoredMap } from '../maps/stored-map.js';
import { copyWords, noRoom, Rows } from '../rows.js';
import { Leaders } from './leaders.js';
import { type Operator, StoredOperator, type Wiring } from './operator.js';
import { RankedWriter } from './ranked-writer.js';

const SPAN_GROUPS = new Int32Array(SPAN);

/**
 * Top-N, and DISTINCT ON as top-1. The new leaders come from the old ones and the changes alone, unless
 * a leader has gone and nothing as good has come: then the partition's rows are read again.
 *
 * A shown row is an input row with the rank put in after the partition. The order reads only the columns
 * after that, so a shown row compares as an input row that starts one word later.
 */
export class Top extends StoredOperator {
  private readonly input: Operator;
  private readonly rows: StoredMap;
  private readonly compare: Comparator;
  private readonly writer: RankedWriter;
  private readonly leaders: Leaders | null;
  private readonly limit: number;
  private readonly pool: Rows;
  private readonly groups: KeyTable;
  private previous = new Int32Array(0);

  constructor(
    private readonly stage: StageOf<'top'>,
    private readonly wiring: Wiring,
  ) {
    super(wiring.map(stage.map), stage.columns.length);
    this.input = wiring.operator(stage.input);
    this.rows = wiring.map(stage.rows);
    this.compare = wiring.linker.link(comparator(stage.order, (offset) => stage.input.columns[offset].type));
    this.writer = new RankedWriter(this.map, this.output);
    this.leaders = stage.limit === 1 ? new Leaders(this.map, this.compare, this.output) : null;
    this.limit = stage.limit ?? Number.POSITIVE_INFINITY;
    this.groups = new KeyTable(stage.map.groupWidth + 1, stage.columns.slice(0, stage.map.groupWidth));
    this.pool = new Rows(stage.columns.length);
  }

  async run(): Promise<void> {
    const changes = this.input.output;
    if (changes.count === 0 || this.limit === 0) return;
    if (this.stage.input.kind !== 'source') await this.rows.add(changes);
    const others = this.leaders ? await this.leaders.takeInsertions(changes) : changes;
    await this.map.load(others, 'group');
    const unsettled = this.apply(others);
    await this.rows.load(unsettled, 'group');
    for (let at = 0; at < unsettled.end; at += unsettled.width) this.reread(unsettled.words, at);
  }

  /** Returns a change from each partition that has to be read again. */
  private apply({ words, width, count }: Rows): Rows {
    const { groupWidth } = this.stage.map;
    // Each partition's changes are a list, from the last back: its head follows the key, and 0 ends it.
    const { groups } = this;
    if (this.previous.length <= count) this.previous = new Int32Array(count * 2 + 1);
    const { previous } = this;
    for (let from = 0; from < count; from += SPAN) {
      const span = Math.min(SPAN, count - from);
      groups.upsertAll(words, from * width, width, span, SPAN_GROUPS);
      for (let index = 0; index < span; index++) {
        const headAt = rowOf(SPAN_GROUPS[index]) * groups.width + groupWidth;
        previous[from + index + 1] = groups.words[headAt];
        groups.words[headAt] = from + index + 1;
      }
    }

    const unsettled = new Rows(width);
    for (let group = 0; group < groups.size; group++) {
      const head = groups.words[group * groups.width + groupWidth] | 0;
      if (!this.merge(words, head, previous)) unsettled.copy(words, (head - 1) * width);
    }
    groups.clear();
    return unsettled;
  }

  private merge(words: Float64Array, head: number, previous: Int32Array): boolean {
    const { pool, compare } = this;
    const keyAt = (head - 1) * pool.width;
    const table = this.map.tableOf(words, keyAt);
    let last = -1;
    pool.clear();
    for (const row of table.rowsOf(this.map.open(words, keyAt))) {
      pool.copy(table.words, row + 1);
      if (table.words[row + table.groupWidth] === this.limit) last = row + 1;
    }
    for (let link = head; link > 0; link = previous[link]) {
      const at = (link - 1) * pool.width;
      if (last < 0 || compare(words, at, table.words, last) <= 0) pool.copy(words, at);
    }
    const leaders = this.leadersOf(
      pool.words,
      Array.from({ length: pool.count }, (_, row) => row * pool.width),
    );
    if (last >= 0 && leaders.length < this.limit) return false;
    this.show(words, keyAt, pool.words, leaders);
    return true;
  }

  private reread(key: Float64Array, keyAt: number): void {
    const table = this.rows.tableOf(key, keyAt);
    const { words } = table;
    let starts: number[] = [];
    let worst = -1;
    for (const row of table.rowsOf(this.rows.open(key, keyAt))) {
      if (worst >= 0 && this.compare(words, row, words, worst) > 0) continue;
      if (starts.push(row) < this.limit * 2 + 64) continue;
      starts = [...new Set(this.leadersOf(words, starts))];
      worst = starts[starts.length - 1];
    }
    this.show(key, keyAt, words, this.leadersOf(words, starts));
  }

  /** The first rows in order, each as many times as its net weight. */
  private leadersOf(words: Float64Array, starts: number[]): number[] {
    const leaders: number[] = [];
    starts.sort((a, b) => this.compare(words, a, words, b));
    for (let index = 0, weight = 0; index < starts.length && leaders.length < this.limit; index++) {
      const at = starts[index];
      weight += words[at + this.pool.width - 1];
      if (index + 1 < starts.length && this.compare(words, at, words, starts[index + 1]) === 0) continue;
      if (Math.min(leaders.length + weight, this.limit) * this.output.width > this.wiring.pager.passWords)
        throw noRoom();
      for (; weight > 0 && leaders.length < this.limit; weight--) leaders.push(at);
      weight = 0;
    }
    return leaders;
  }

  private show(key: Float64Array, keyAt: number, words: Float64Array, leaders: number[]): void {
    this.writer.begin(key, keyAt);
    for (const at of leaders) this.put(words, at);
    this.writer.end();
  }

  private put(words: Float64Array, at: number): void {
    const { row, restAt } = this.writer;
    copyWords(words, at + restAt - 1, row, restAt, row.length - restAt - 1);
    this.writer.put();
  }
}
