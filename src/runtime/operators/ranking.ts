import { rowFunction } from '../../compiler/codegen/expressions.js';
import { comparator } from '../../compiler/codegen/order.js';
import { BIGINT } from '../../compiler/expression.js';
import type { Stage, StageOf } from '../../compiler/program.js';
import { isHandle, NULL } from '../../rows/types.js';
import type { RowFunction } from '../linker.js';
import type { Span } from '../maps/group-table.js';
import { KeyTable } from '../maps/key-table.js';
import type { NestedTable } from '../maps/nested-table.js';
import { NONE } from '../maps/partition.js';
import type { StoredMap } from '../maps/stored-map.js';
import { copyWords, NO_KEY, Rows } from '../rows.js';
import { BitRows } from './bit-rows.js';
import { BoundTest } from './bound-test.js';
import { type Field, Front } from './front.js';
import { StoredOperator, type Wiring } from './operator.js';
import { RankedWriter } from './ranked-writer.js';

/** What a change may do to its pair: wake it or move it up the order, or the opposite. */
const HELPS = 1;
const HARMS = 2;
/** Up to this many members that lose slices in a pass have their own pairs woken. More bring every pair closer to waking. */
const MAX_WOKEN_MEMBERS = 32;

/** A top-N whose filter, `shared slices - equal <= bound`, is tested lazily and in order, once a commit. */
export class Ranking extends StoredOperator {
  private readonly pairs: StoredMap;
  private readonly losses: StoredMap;
  private readonly settings: StoredMap | null;
  private readonly partitionBits: BitRows;
  private readonly memberBits: BitRows;
  private readonly writer: RankedWriter;
  private readonly field: Field;
  /** Whether the order prefers the lower of some sum. */
  private readonly hasRisingSum: boolean;
  private readonly test: BoundTest;
  /** Numbers the partitions, for `fronts`. */
  private readonly keys: KeyTable;
  private readonly fronts: (Front | null)[] = [];
  /** By group of `pairs`: its front, if their serials agree. */
  private readonly recentFronts: (Front | undefined)[] = [];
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
    this.keys = new KeyTable(groupWidth, columns.slice(0, groupWidth));
    this.hasRisingSum = stage.order.some(({ column, descending }) => column >= columns.length && !descending);
    this.field = {
      pairs: this.pairTable(),
      compare: wiring.linker.link(comparator(stage.order, (offset) => columns[offset]?.type ?? BIGINT)),
      countAt: columns.length,
      equalAt: columns.length + values.length - 1,
      floorAt: columns.length + values.length,
      limit: stage.limit,
      losses: 0,
    };
    const filters = stage.filters.map((filter) => wiring.linker.link<RowFunction>(rowFunction(filter)));
    this.test = new BoundTest(this.field, this.memberBits, filters);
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
    const changesOf = (input: Stage): Rows => this.wiring.operator(input).output;
    const nettedOf = ({ input }: { input: Stage }): Rows => this.wiring.netted(input, [...input.columns.keys()]);
    const inputs = [
      stage,
      stage.partitionBits,
      stage.memberBits,
      ...('input' in stage.settings ? [stage.settings] : []),
    ];
    if (inputs.some(({ input }) => changesOf(input).count > 0)) {
      await this.resume();
      await this.takeBits(nettedOf(stage.partitionBits), nettedOf(stage.memberBits));
      if (this.settings && 'input' in stage.settings) await this.takeSettings(this.settings, nettedOf(stage.settings));
      const pairs = changesOf(stage.input);
      // A front needs all of its partition's pairs.
      await this.pairs.load(pairs, 'group');
      this.pairs.locate(pairs, (span) => this.addPairs(span, pairs));
    }
    if (settles) await this.settle();
  }

  /** Makes the fronts after a restart, and resets those that a freed text has outdated. */
  private async resume(): Promise<void> {
    const { field } = this;
    if (!this.hasAllFronts) {
      for await (const { words, width, end } of this.partitionBits.map.scan()) {
        for (let at = 0; at < end; at += width) this.frontOf(words, at);
      }
      for await (const { words, count } of this.losses.select(NO_KEY)) field.losses = count > 0 ? words[0] : 0;
      this.hasAllFronts = true;
    }
    field.pairs = this.pairTable();
    const { generation } = this.wiring.linker.dictionary;
    if (generation === this.dictionaryGeneration) return;
    // A cutoff may hold a text whose number has been given to another.
    for (const front of this.fronts) if (front?.cutoff) front.reset();
    this.dictionaryGeneration = generation;
  }

  private pairTable(): NestedTable {
    return this.pairs.tableOf(NO_KEY, 0) as NestedTable;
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
    if (cleared.size > MAX_WOKEN_MEMBERS) await this.addLosses(most);
    else if (cleared.size > 0) await this.wakePairsOf(cleared);
  }

  /** These members have lost slices that `losses` does not count, so their floors are too high. */
  private async wakePairsOf(members: KeyTable): Promise<void> {
    const numbers = [...this.fronts.keys()].filter((number) => this.fronts[number]);
    const partitions = this.keysOf(numbers);
    await this.pairs.load(partitions, 'group');
    const { pairs } = this.field;
    const key = new Float64Array(pairs.width);
    for (const [index, number] of numbers.entries()) {
      const front = this.fronts[number] as Front;
      copyWords(partitions.words, index * partitions.width, key, 0, partitions.width);
      const group = this.pairs.open(key, 0);
      front.follow(group);
      for (let member = 0; group >= 0 && member < members.size; member++) {
        copyWords(members.words, member * members.width, key, partitions.width, members.width - 1);
        const row = pairs.findIn(group, key, 0);
        if (row >= 0) front.unpark(row);
      }
    }
  }

  private keysOf(partitions: number[]): Rows {
    const keys = new Rows(this.keys.width, partitions.length);
    for (const number of partitions) keys.copy(this.keys.words, number * keys.width);
    return keys;
  }

  private async takeSettings(settings: StoredMap, changes: Rows): Promise<void> {
    await settings.add(changes);
    for (let at = 0; at < changes.end; at += changes.width) this.frontOf(changes.words, at).reset();
  }

  private addPairs(span: Span, changes: Rows): void {
    const { at: first, count, groups, rows } = span;
    const { pairs } = this.field;
    this.pairs.addValues(span, changes, this.stage.pairs.columns.length);
    pairs.removeEmpty(span);
    for (let index = 0; index < count; ) {
      const group = groups[index];
      let front = this.recentFronts[group];
      if (front?.serial !== pairs.serialOf(group)) {
        front = this.frontOf(changes.words, first + index * changes.width);
        front.follow(group);
        while (this.recentFronts.length < group) this.recentFronts.push(undefined);
        this.recentFronts[group] = front;
      }
      for (; index < count && groups[index] === group; index++) {
        const effect = this.effectOf(changes.words, first + index * changes.width);
        if (effect & HELPS) front.place(rows[index]);
        if (effect & HARMS) front.recheck(rows[index]);
      }
    }
  }

  private effectOf(change: Float64Array, at: number): number {
    const { countAt, equalAt } = this.field;
    let effect = this.hasRisingSum ? HELPS | HARMS : 0;
    for (let offset = at + countAt; offset <= at + equalAt; offset++) {
      if (change[offset] > 0) effect |= HELPS;
      else if (change[offset] < 0) effect |= HARMS;
    }
    return effect;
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
    const hasFlipped = this.memberBits.flipTest();
    let pending: number[] = [];
    for (const [number, front] of this.fronts.entries()) {
      if (front && (front.isChanged || this.allChanged || hasFlipped(front.witnesses))) pending.push(number);
    }
    this.memberBits.forgetFlips();
    this.allChanged = false;
    if (pending.length === 0) return;
    await this.resume();
    const keys = this.keysOf(pending);
    for (const map of [this.pairs, this.map, this.partitionBits.map, this.settings]) await map?.load(keys, 'group');
    do pending = pending.filter((number) => !this.rank(number, this.fronts[number] as Front));
    while (await this.wiring.pager.fetch());
  }

  /** Rewrites one partition's list. Returns false if it has to wait for bit rows that are on disk. */
  private rank(number: number, front: Front): boolean {
    const { words: key, width } = this.keys;
    const at = number * width;
    const bits = this.partitionBits.open(key, at);
    const settings = this.settingsOf(key, at);
    let passed: number[] | null = [];
    front.follow(this.pairs.open(key, at));
    if (bits >= 0 && settings && settings[width] !== NULL) {
      const bound = settings[width];
      front.bound = isHandle(bound) ? Number(this.wiring.linker.scalars.toBigInt(bound)) : bound;
      this.partitionBits.read(bits, this.test.ring);
      passed = this.test.bestOf(front, key, at);
      if (!passed) return false;
    } else {
      front.clearFloorsIfHigh();
      front.reset();
      front.witnesses = [];
    }
    this.show(key, at, passed, settings ?? NO_KEY);
    front.isChanged = false;
    if (bits === NONE) {
      front.follow(NONE);
      this.fronts[number] = null;
      this.keys.remove(number);
    }
    return true;
  }

  /** Words with the partition's bound and its other settings at their offsets; null if it has none. */
  private settingsOf(key: Float64Array, at: number): Float64Array | null {
    const { settings } = this.stage;
    if ('bound' in settings) return new Float64Array(this.keys.width + 1).fill(settings.bound);
    const table = this.wiring.map(settings.map).tableOf(key, at);
    const [row] = table.rowsOf(table.groups.find(key, at));
    return row === undefined ? null : table.words.subarray(row);
  }

  private show(key: Float64Array, at: number, passed: number[], settings: Float64Array): void {
    const { writer } = this;
    const { words } = this.field.pairs;
    writer.begin(key, at);
    for (let index = 0; index < passed.length; index += 2) {
      let to = writer.restAt;
      for (const output of this.stage.outputs) {
        if (output.from === 'count') writer.row[to++] = passed[index + 1];
        else writer.row[to++] = output.from === 'pair' ? words[passed[index] + output.offset] : settings[output.offset];
      }
      writer.put();
    }
    writer.end();
  }
}
