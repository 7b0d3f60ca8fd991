import { rowFunction } from '../../compiler/codegen/expressions.js';
import type { Stage, StageOf } from '../../compiler/program.js';
import { isHandle, NULL } from '../../rows/types.js';
import type { RowFunction } from '../linker.js';
import { KeyTable } from '../maps/key-table.js';
import { NONE } from '../maps/partition.js';
import type { StoredMap } from '../maps/stored-map.js';
import { NO_KEY, Rows } from '../rows.js';
import { BitRows } from './bit-rows.js';
import { BoundTest } from './bound-test.js';
import type { Front } from './front.js';
import { StoredOperator, type Wiring } from './operator.js';
import { Pairs } from './pairs.js';
import { RankedWriter } from './ranked-writer.js';

/** Up to this many members that lose slices in a pass have their own pairs woken. More bring every pair closer to waking. */
const MAX_WOKEN_MEMBERS = 32;

/** A top-N whose filter, `shared slices - equal <= bound`, is tested lazily and in order, once a commit. */
export class Ranking extends StoredOperator {
  private readonly pairs: Pairs;
  private readonly losses: StoredMap;
  private readonly settings: StoredMap | null;
  private readonly partitionBits: BitRows;
  private readonly memberBits: BitRows;
  private readonly writer: RankedWriter;
  private readonly test: BoundTest;
  private hasAllFronts = false;
  private allChanged = false;

  constructor(
    private readonly stage: StageOf<'ranking'>,
    private readonly wiring: Wiring,
  ) {
    super(wiring.map(stage.map), stage.columns.length);
    this.pairs = new Pairs(stage, wiring);
    this.losses = wiring.map(stage.losses);
    this.settings = 'map' in stage.settings ? wiring.map(stage.settings.map) : null;
    this.partitionBits = new BitRows(stage.partitionBits, wiring.map(stage.partitionBits.map));
    this.memberBits = new BitRows(stage.memberBits, wiring.map(stage.memberBits.map));
    this.writer = new RankedWriter(this.map, this.output);
    const filters = stage.filters.map((filter) => wiring.linker.link<RowFunction>(rowFunction(filter)));
    this.test = new BoundTest(this.pairs.field, this.memberBits, filters);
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
      await this.pairs.add(changesOf(stage.input));
    }
    if (settles) await this.settle();
  }

  async *purge(): AsyncGenerator<void> {
    await this.resume();
    for (const front of this.pairs.fronts) if (front) yield this.pairs.purge(front);
  }

  /** After a restart, this makes the fronts. */
  private async resume(): Promise<void> {
    const { pairs } = this;
    if (!this.hasAllFronts) {
      pairs.findShelves();
      for await (const { words, width, end } of this.partitionBits.map.scan()) {
        for (let at = 0; at < end; at += width) pairs.frontOf(words, at);
      }
      for await (const { words, count } of this.losses.select(NO_KEY)) pairs.field.losses = count > 0 ? words[0] : 0;
      this.hasAllFronts = true;
    }
    pairs.resume();
  }

  private async takeBits(partitionChanges: Rows, memberChanges: Rows): Promise<void> {
    const partitions = await this.partitionBits.apply(partitionChanges);
    for (let at = 0; at < partitions.end; at += partitions.width) {
      this.pairs.frontOf(partitions.words, at).hasLostSlices ||= partitions.words[at + partitions.width - 1] < 0;
    }
    const { words, width, end } = await this.memberBits.apply(memberChanges);
    const cleared = new KeyTable(width, this.memberBits.map.spec.columns);
    let most = 0;
    for (let at = 0; at < end; at += width) {
      const countAt = words[at + width - 1] < 0 ? (cleared.upsert(words, at) + 1) * width - 1 : -1;
      if (countAt >= 0) most = Math.max(most, ++cleared.words[countAt]);
    }
    if (cleared.size > MAX_WOKEN_MEMBERS) await this.addLosses(most);
    else if (cleared.size > 0) await this.pairs.wake(cleared);
  }

  private async takeSettings(settings: StoredMap, changes: Rows): Promise<void> {
    await settings.add(changes);
    for (let at = 0; at < changes.end; at += changes.width) this.pairs.frontOf(changes.words, at).reset();
  }

  private async addLosses(count: number): Promise<void> {
    const change = new Rows(1);
    change.copy(Float64Array.of(count), 0);
    await this.losses.add(change);
    this.pairs.field.losses += count;
    this.allChanged = true;
  }

  private async settle(): Promise<void> {
    const hasFlipped = this.memberBits.flipTest();
    let pending = this.pairs.fronts.filter(
      (front): front is Front => front !== null && (front.isChanged || this.allChanged || hasFlipped(front.witnesses)),
    );
    this.memberBits.forgetFlips();
    this.allChanged = false;
    if (pending.length === 0) return;
    await this.resume();
    const keys = await this.pairs.load(pending);
    for (const map of [this.map, this.partitionBits.map, this.settings]) await map?.load(keys, 'group');
    do {
      const waiting: Front[] = [];
      for (const front of pending) if (!(await this.rank(front))) waiting.push(front);
      pending = waiting;
    } while (await this.wiring.pager.fetch());
  }

  /** Rewrites one partition's list. Returns false if it has to wait for bit rows that are on disk. */
  private async rank(front: Front): Promise<boolean> {
    const { pairs } = this;
    const { words: key, width } = pairs.keys;
    const at = front.number * width;
    const bits = this.partitionBits.open(key, at);
    const settings = this.settingsOf(key, at);
    if (front.hasLostSlices) {
      await pairs.unshelve(front);
      pairs.open(front);
      front.clearFloors();
    }
    if (bits >= 0 && settings && settings[width] !== NULL) {
      const bound = settings[width];
      front.bound = isHandle(bound) ? Number(this.wiring.linker.scalars.toBigInt(bound)) : bound;
      if (front.lookAhead()) await pairs.recall(front);
      pairs.open(front);
      this.partitionBits.read(bits, this.test.ring);
      const passed = this.test.bestOf(front, key, at);
      if (passed === 'waits') return false;
      if (passed === 'deepened') return this.rank(front);
      this.show(key, at, passed, settings);
    } else {
      front.reset();
      front.witnesses = [];
      this.show(key, at, [], NO_KEY);
    }
    front.isChanged = false;
    if (bits === NONE) await pairs.remove(front);
    else if (pairs.isCrowded) await pairs.thin();
    return true;
  }

  /** Words with the partition's bound and its other settings at their offsets; null if it has none. */
  private settingsOf(key: Float64Array, at: number): Float64Array | null {
    const { settings } = this.stage;
    if ('bound' in settings) return new Float64Array(this.pairs.keys.width + 1).fill(settings.bound);
    const table = this.wiring.map(settings.map).tableOf(key, at);
    const [row] = table.rowsOf(table.groups.find(key, at));
    return row === undefined ? null : table.words.subarray(row);
  }

  private show(key: Float64Array, at: number, passed: number[], settings: Float64Array): void {
    const { writer } = this;
    const { words } = this.pairs.field.pairs;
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
