import { rowFunction } from '../../compiler/codegen/expressions.js';
import { comparator } from '../../compiler/codegen/order.js';
import { BIGINT } from '../../compiler/expression.js';
import { type StageOf, widthOf } from '../../compiler/program.js';
import { isHandle, NULL } from '../../rows/types.js';
import type { RowFunction } from '../linker.js';
import { KeyTable } from '../maps/key-table.js';
import { NONE, ON_DISK } from '../maps/partition.js';
import { SPAN } from '../maps/probe.js';
import type { Span, StoredMap } from '../maps/stored-map.js';
import { net } from '../net.js';
import { copyWords, NO_KEY, Rows } from '../rows.js';
import { BitRows } from './bit-rows.js';
import { type Field, Front } from './front.js';
import { StoredOperator, type Wiring } from './operator.js';
import { RankedWriter } from './ranked-writer.js';

const SPAN_FRONTS = new Int32Array(SPAN);

/** A top-N whose filter, `shared slices - equal <= bound`, is tested lazily and in order, once a commit. */
export class Ranking extends StoredOperator {
  private readonly pairs: StoredMap;
  private readonly losses: StoredMap;
  private readonly settings: StoredMap | null;
  private readonly partitionBits: BitRows;
  private readonly memberBits: BitRows;
  private readonly writer: RankedWriter;
  private readonly field: Field;
  private readonly ring: Int32Array;
  private readonly filters: RowFunction[];
  private readonly tested: Float64Array;
  /** Numbers the partitions, for `fronts`. */
  private readonly keys: KeyTable;
  private readonly fronts: (Front | null)[] = [];
  private hasAllFronts = false;
  private allChanged = false;
  private dictionaryGeneration = 0;

  constructor(
    private readonly stage: StageOf<'ranking'>,
    private readonly wiring: Wiring,
  ) {
    super(wiring.map(stage.map), stage.columns.length);
    const { columns, values, groupWidth } = stage.pairs;
    this.pairs = wiring.map(stage.pairs);
    this.losses = wiring.map(stage.losses);
    this.settings = 'map' in stage.settings ? wiring.map(stage.settings.map) : null;
    this.partitionBits = new BitRows(stage.partitionBits, wiring.map(stage.partitionBits.map));
    this.memberBits = new BitRows(stage.memberBits, wiring.map(stage.memberBits.map));
    this.writer = new RankedWriter(this.map, this.output);
    this.ring = new Int32Array(this.partitionBits.wordCount);
    this.filters = stage.filters.map((filter) => wiring.linker.link(rowFunction(filter)));
    this.tested = new Float64Array(widthOf(stage.pairs) + 1);
    this.keys = new KeyTable(groupWidth, columns.slice(0, groupWidth));
    this.field = {
      pairs: this.pairs.tableOf(NO_KEY, 0),
      compare: wiring.linker.link(comparator(stage.order, (offset) => columns[offset]?.type ?? BIGINT)),
      countAt: columns.length,
      equalAt: columns.length + values.length - 1,
      floorAt: columns.length + values.length,
      limit: stage.limit,
      losses: 0,
    };
  }

  async expire(table: string): Promise<void> {
    if (this.stage.memberBits.input.sliceOf !== table) return;
    await this.resume();
    for (const bits of [this.partitionBits, this.memberBits])
      await bits.apply(await this.wiring.expired(bits.spec.input));
  }

  async dropped(table: string): Promise<void> {
    if (this.stage.memberBits.input.sliceOf === table) await this.addLosses(1);
  }

  async run(settles: boolean): Promise<void> {
    const { stage } = this;
    const changesOf = (input: StageOf<'ranking'>['input']): Rows => this.wiring.operator(input).output;
    const inputs = [
      stage,
      stage.partitionBits,
      stage.memberBits,
      ...('input' in stage.settings ? [stage.settings] : []),
    ];
    const [pairs, partitionBits, memberBits, settings] = inputs.map(({ input }) => changesOf(input));
    if (inputs.some(({ input }) => changesOf(input).count > 0)) {
      await this.resume();
      await this.takeBits(
        net(partitionBits, stage.partitionBits.input.columns),
        net(memberBits, stage.memberBits.input.columns),
      );
      if (this.settings) await this.takeSettings(this.settings, net(settings, this.settings.spec.columns));
      // A front needs all of its partition's pairs.
      await this.pairs.load(pairs, 'group');
      await this.pairs.add(pairs, (span) => this.placePairs(span, pairs));
    }
    if (settles) await this.settle();
  }

  /** Makes the fronts after a restart, and marks those that an eviction or a freed text has outdated. */
  private async resume(): Promise<void> {
    const { field } = this;
    if (!this.hasAllFronts) {
      for await (const { words, width, end } of this.partitionBits.map.scan()) {
        for (let at = 0; at < end; at += width) this.frontOf(words, at);
      }
      for await (const { words, count } of this.losses.select(NO_KEY)) field.losses = count > 0 ? words[0] : 0;
      this.hasAllFronts = true;
    }
    const pairs = this.pairs.tableOf(NO_KEY, 0);
    const { generation } = this.wiring.linker.dictionary;
    if (pairs === field.pairs && generation === this.dictionaryGeneration) return;
    // A cutoff may hold a text whose number has been given to another.
    for (const front of this.fronts) if (front) front.isStale ||= pairs !== field.pairs || front.cutoff !== null;
    field.pairs = pairs;
    this.dictionaryGeneration = generation;
  }

  private async takeBits(partitionChanges: Rows, memberChanges: Rows): Promise<void> {
    const partitions = await this.partitionBits.apply(partitionChanges);
    for (let at = 0; at < partitions.end; at += partitions.width) {
      this.frontOf(partitions.words, at).hasLostSlices ||= partitions.words[at + partitions.width - 1] < 0;
    }
    const { words, width, end } = await this.memberBits.apply(memberChanges);
    const cleared = new KeyTable(width, this.memberBits.map.spec.columns);
    let most = 0;
    for (let at = 0; at < end; at += width) {
      const countAt = words[at + width - 1] < 0 ? (cleared.upsert(words, at) + 1) * width - 1 : -1;
      if (countAt >= 0) most = Math.max(most, ++cleared.words[countAt]);
    }
    if (most > 0) await this.addLosses(most);
    this.allChanged ||= end > 0;
  }

  private async takeSettings(settings: StoredMap, changes: Rows): Promise<void> {
    await settings.add(changes);
    for (let at = 0; at < changes.end; at += changes.width) this.frontOf(changes.words, at).isStale = true;
  }

  private placePairs({ table, at: first, count, rows }: Span, { words, width }: Rows): void {
    table.keepMarks();
    this.keys.findAll(words, first, width, count, SPAN_FRONTS);
    for (let index = 0; index < count; index++) {
      const number = SPAN_FRONTS[index];
      const front = number < 0 ? this.frontOf(words, first + index * width) : (this.fronts[number] as Front);
      front.isChanged = true;
      if (!front.isStale) front.place(rows[index]);
    }
  }

  private async addLosses(count: number): Promise<void> {
    const change = new Rows(1);
    change.copy(Float64Array.of(count), 0);
    await this.losses.add(change);
    this.field.losses += count;
    this.allChanged = true;
  }

  private frontOf(key: Float64Array, at: number): Front {
    const number = this.keys.upsert(key, at);
    const front = this.fronts[number] ?? new Front(this.field, number);
    this.fronts[number] = front;
    front.isChanged = true;
    return front;
  }

  private async settle(): Promise<void> {
    let pending = this.fronts.flatMap((front, number) => (front && (front.isChanged || this.allChanged) ? number : []));
    this.allChanged = false;
    if (pending.length === 0) return;
    await this.resume();
    const keys = new Rows(this.keys.width, pending.length);
    for (const number of pending) keys.copy(this.keys.words, number * keys.width);
    for (const map of [this.pairs, this.map, this.partitionBits.map, this.settings]) await map?.load(keys, 'group');
    do pending = pending.filter((number) => !this.rank(number, this.fronts[number] as Front));
    while (await this.wiring.pager.fetch());
  }

  /** Rewrites one partition's list. Returns false if it has to wait for bit rows that are on disk. */
  private rank(number: number, front: Front): boolean {
    const { words: key, width } = this.keys;
    const at = number * width;
    const bitRow = this.partitionBits.map.firstRow(key, at);
    const first = this.pairs.firstRow(key, at);
    const settings = this.settingsOf(key, at);
    let passed: number[] | null = [];
    if (bitRow >= 0 && settings && settings[width] !== NULL) {
      const bound = settings[width];
      front.bound = isHandle(bound) ? Number(this.wiring.linker.scalars.toBigInt(bound)) : bound;
      this.partitionBits.read(bitRow, this.ring);
      passed = this.test(front, first);
      if (!passed) return false;
    } else {
      front.refill(first);
      front.isStale = true;
    }
    this.show(key, at, passed, settings ?? NO_KEY);
    front.isChanged = false;
    if (bitRow === NONE) {
      this.fronts[number] = null;
      this.keys.remove(number);
    }
    return true;
  }

  /** The best pairs that pass, each as its row and then its count; null if any has to wait. */
  private test(front: Front, first: number): number[] | null {
    const { pairs, limit, equalAt } = this.field;
    const passed: number[] = [];
    let waits = false;
    let used = 0;
    for (const row of front.contenders(first)) {
      if (passed.length === limit * 2) break;
      used++;
      const bitRow = this.memberBits.map.firstRow(pairs.words, row * pairs.width + this.keys.width);
      waits ||= bitRow === ON_DISK;
      const shared = bitRow < 0 ? 0 : this.memberBits.countShared(bitRow, this.ring);
      const count = shared - pairs.words[row * pairs.width + equalAt];
      if (shared === 0) continue;
      if (count > front.bound) front.park(row, shared);
      else if (this.filters.length === 0 || this.passesFilters(row, count)) passed.push(row, count);
    }
    if (waits) return null;
    if (passed.length === limit * 2) front.settle(used);
    else if (front.cutoff) {
      front.deepen();
      return this.test(front, first);
    }
    return passed;
  }

  private passesFilters(row: number, count: number): boolean {
    const { words, width } = this.field.pairs;
    copyWords(words, row * width, this.tested, 0, width);
    this.tested[width] = count;
    return this.filters.every((filter) => filter(this.tested, 0) === 1);
  }

  /** The partition's key, its bound and its other settings; null if it has none. */
  private settingsOf(key: Float64Array, at: number): Float64Array | null {
    const { settings } = this.stage;
    if ('bound' in settings) return new Float64Array(this.keys.width + 1).fill(settings.bound);
    const row = this.settings?.firstRow(key, at) ?? NONE;
    const table = this.settings?.tableOf(key, at);
    return table && row >= 0 ? table.words.subarray(row * table.width) : null;
  }

  private show(key: Float64Array, at: number, passed: number[], settings: Float64Array): void {
    const { writer } = this;
    const { words, width } = this.field.pairs;
    writer.begin(key, at);
    for (let index = 0; index < passed.length; index += 2) {
      let to = writer.restAt;
      for (const output of this.stage.outputs) {
        if (output.from === 'count') writer.row[to++] = passed[index + 1];
        else
          writer.row[to++] =
            output.from === 'pair' ? words[passed[index] * width + output.offset] : settings[output.offset];
      }
      writer.put();
    }
    writer.end();
  }
}
