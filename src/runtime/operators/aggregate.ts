import type { Measure } from '../../compiler/calculus.js';
import { comparator } from '../../compiler/codegen/order.js';
import type { StageOf } from '../../compiler/program.js';
import { NULL } from '../../rows/types.js';
import { addFloat, readFloat } from '../float-sum.js';
import type { Comparator } from '../linker.js';
import type { GroupTable } from '../maps/group-table.js';
import type { StoredMap } from '../maps/stored-map.js';
import { copyWords, type Rows } from '../rows.js';
import type { Scalars } from '../scalars.js';
import { type Operator, StoredOperator, type Wiring } from './operator.js';

const TOUCHED = 1;
const LOST_EXTREME = 2;

/** A measure, placed in the map's rows. */
interface Slot {
  fn: Measure['fn'];
  offset: number;
  /** Where the count that makes a sum not NULL is. */
  presentAt: number;
  argument: number;
  /** For min and max: negative when the first word is the better one. NULL is the worst. */
  compare: Comparator | null;
}

/**
 * GROUP BY. Counts and exact sums arrive ready to add. Min, max and count distinct keep every value
 * with its count, because anything less goes wrong once the values that it kept are deleted.
 */
export class Aggregate extends StoredOperator {
  private readonly input: Operator;
  private readonly scalars: Scalars;
  private readonly keyCount: number;
  private readonly slots: Slot[];
  private readonly floatSums: Slot[];
  private readonly extremes: Slot[];
  private readonly multisets: { map: StoredMap; argument: number; slots: Slot[] }[];
  /** A row of a multiset. */
  private readonly entry: Float64Array;

  constructor(
    private readonly stage: StageOf<'aggregate'>,
    private readonly wiring: Wiring,
  ) {
    super(wiring.map(stage.map), stage.columns.length);
    this.input = wiring.operator(stage.input);
    this.scalars = wiring.linker.scalars;
    this.keyCount = stage.map.columns.length;
    this.slots = this.place(stage.measures);
    this.floatSums = this.slots.filter(({ fn }) => fn === 'floatSum');
    this.extremes = this.slots.filter(({ compare }) => compare);
    this.multisets = stage.multisets.flatMap((spec, argument) => {
      const slots = this.slots.filter((slot) => slot.argument === argument && slot.fn !== 'floatSum');
      return spec ? [{ map: wiring.map(spec), argument, slots }] : [];
    });
    this.entry = new Float64Array(this.keyCount + 2);
  }

  async run(): Promise<void> {
    const changes = this.input.output;
    if (changes.count === 0) return;
    for (const { map } of [this, ...this.multisets]) await map.load(changes);
    this.apply(changes, this.wiring.isRead(this.stage));
  }

  override present(words: Float64Array, at: number, sign: 1 | -1, out: Rows): void {
    let to = out.append();
    copyWords(words, at, out.words, to, this.keyCount);
    to += this.keyCount;
    for (const { fn, offset, presentAt } of this.slots) {
      if (presentAt >= 0 && words[at + presentAt] === 0) out.words[to++] = NULL;
      else out.words[to++] = fn === 'floatSum' ? readFloat(words, at + offset, this.scalars) : words[at + offset];
    }
    out.words[to] = sign;
  }

  private apply({ words, width, end }: Rows, emits: boolean): void {
    const { keyCount, floatSums, multisets } = this;
    const weightAt = this.stage.input.columns.length;
    const tables: GroupTable[] = [];
    const touched: number[] = [];
    for (let at = 0, warmed = 0; at < end; at += width) {
      if (at >= warmed) warmed = this.map.warm(words, at, width, end);
      const table = this.map.tableOf(words, at);
      const row = table.upsert(words, at);
      const own = row * table.width;
      if (table.markOf(row) === 0) {
        table.setMark(row, TOUCHED);
        tables.push(table);
        touched.push(row);
        if (table.inserted) for (const { offset } of this.extremes) table.words[own + offset] = NULL;
        else if (emits) this.present(table.words, own, -1, this.output);
      }
      table.addValues(row, words, at + weightAt);
      if (words[at + weightAt] === 0) continue;
      for (let i = 0; i < floatSums.length; i++) {
        const value = words[at + keyCount + floatSums[i].argument];
        if (value !== NULL) addFloat(table.words, own + floatSums[i].offset, value, words[at + weightAt], this.scalars);
      }
      for (let i = 0; i < multisets.length; i++) this.countValue(multisets[i], words, at, weightAt, table, row);
    }
    for (let i = 0; i < touched.length; i++) this.finish(tables[i], touched[i], emits);
  }

  private countValue(
    { map, argument, slots }: Aggregate['multisets'][number],
    words: Float64Array,
    at: number,
    weightAt: number,
    table: GroupTable,
    row: number,
  ): void {
    const { entry, keyCount } = this;
    const value = words[at + keyCount + argument];
    if (value === NULL) return;
    copyWords(words, at, entry, 0, keyCount);
    entry[keyCount] = value;
    entry[keyCount + 1] = words[at + weightAt];
    const values = map.tableOf(entry, 0);
    const counted = values.add(entry, 0);
    const after = counted < 0 ? 0 : values.words[(counted + 1) * values.width - 1];
    const isPresent = after > 0;
    if (isPresent === after - entry[keyCount + 1] > 0) return;
    for (const { offset, compare } of slots) {
      const own = row * table.width + offset;
      if (!compare) table.words[own] += isPresent ? 1 : -1;
      else if (isPresent && compare(entry, keyCount, table.words, own) < 0) table.words[own] = value;
      else if (!isPresent && table.words[own] === value) table.setMark(row, LOST_EXTREME);
    }
  }

  private finish(table: GroupTable, row: number, emits: boolean): void {
    const at = row * table.width;
    if (table.words[at + this.keyCount] === 0) {
      table.remove(row);
      return;
    }
    if (table.markOf(row) === LOST_EXTREME) this.findExtremes(table.words, at);
    table.setMark(row, 0);
    if (emits) this.present(table.words, at, 1, this.output);
  }

  private findExtremes(words: Float64Array, at: number): void {
    for (const { map, slots } of this.multisets) {
      const values = map.tableOf(words, at);
      for (const { offset, compare } of slots) {
        if (!compare) continue;
        words[at + offset] = NULL;
        for (let row = map.firstRow(words, at); row >= 0; row = values.next(row)) {
          const valueAt = row * values.width + this.keyCount;
          if (compare(values.words, valueAt, words, at + offset) < 0) words[at + offset] = values.words[valueAt];
        }
      }
    }
  }

  private place(measures: Measure[]): Slot[] {
    const { keyCount, stage } = this;
    let nextState = keyCount + stage.map.values.length;
    return measures.map((measure, index): Slot => {
      const { fn } = measure;
      const offset = 'value' in measure ? keyCount + measure.value : nextState;
      if (!('value' in measure)) nextState += fn === 'floatSum' ? 3 : 1;
      const order = [{ column: 0, descending: fn === 'max', nullsFirst: false }];
      const source = comparator(order, () => stage.columns[keyCount + index].type);
      return {
        fn,
        offset,
        presentAt: 'present' in measure ? keyCount + measure.present : -1,
        argument: 'argument' in measure ? measure.argument : -1,
        compare: fn === 'min' || fn === 'max' ? this.wiring.linker.link<Comparator>(source) : null,
      };
    });
  }
}
