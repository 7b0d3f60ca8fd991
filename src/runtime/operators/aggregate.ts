import type { Measure } from '../../compiler/calculus.js';
import type { StageOf } from '../../compiler/program.js';
import { NULL } from '../../rows/types.js';
import { Extreme } from '../extreme.js';
import { addFloat, readFloat } from '../float-sum.js';
import { FIRST_OWN_FLAG, type GroupTable, type Span } from '../maps/group-table.js';
import type { StoredMap } from '../maps/stored-map.js';
import { copyWords, Rows } from '../rows.js';
import type { Scalars } from '../scalars.js';
import { type Operator, StoredOperator, type Wiring } from './operator.js';

const TOUCHED = FIRST_OWN_FLAG;
const LOST_EXTREME = FIRST_OWN_FLAG * 2;

/** A measure, placed in the map's rows. */
interface Slot {
  fn: Measure['fn'];
  offset: number;
  /** Where the count that makes a sum not NULL is. */
  presentAt: number;
  argument: number;
  /** For min and max. */
  extreme: Extreme | null;
}

/** The values of one argument, with their counts. */
interface Multiset {
  map: StoredMap;
  argument: number;
  slots: Slot[];
  /** This pass's changes to it: the group's key, the value, its weight, and the group's number in the aggregate's table. */
  entries: Rows;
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
  private readonly multisets: Multiset[];
  /** The groups that this pass has changed, by table. */
  private readonly touched = new Map<GroupTable, number[]>();
  /** The keys of those that have lost a min or a max. */
  private readonly lost: Rows;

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
    this.extremes = this.slots.filter(({ extreme }) => extreme);
    this.multisets = stage.multisets.flatMap((spec, argument) => {
      const slots = this.slots.filter((slot) => slot.argument === argument && slot.fn !== 'floatSum');
      return spec ? [{ map: wiring.map(spec), argument, slots, entries: new Rows(this.keyCount + 3) }] : [];
    });
    this.lost = new Rows(this.keyCount);
  }

  async run(): Promise<void> {
    const changes = this.input.output;
    if (changes.count === 0) return;
    const emits = this.wiring.isRead(this.stage);
    await this.map.load(changes, 'group');
    this.map.locate(changes, (span) => this.apply(span, changes, emits));
    for (const multiset of this.multisets) {
      const { map, entries } = multiset;
      await map.load(entries, 'row');
      map.locate(entries, (span) => this.countValues(span, multiset));
      entries.clear();
    }
    for (const multiset of this.multisets) {
      await multiset.map.load(this.lost, 'group');
      for (let index = 0; index < this.lost.count; index++) this.findExtremes(multiset, index * this.keyCount);
    }
    this.lost.clear();
    for (const [table, groups] of this.touched) this.finish(table, groups, emits);
    this.touched.clear();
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

  private apply(span: Span, changes: Rows, emits: boolean): void {
    const { keyCount, scalars } = this;
    const { table, count, groups, rows } = span;
    const { words, width } = changes;
    const weightAt = this.stage.input.columns.length;
    this.touch(span, emits);
    this.map.addValues(span, changes, weightAt);
    for (const { offset, argument } of this.floatSums) {
      for (let index = 0, at = span.at; index < count; index++, at += width) {
        const value = words[at + keyCount + argument];
        if (value !== NULL) addFloat(table.words, rows[index] + offset, value, words[at + weightAt], scalars);
      }
    }
    for (const { entries, argument } of this.multisets) {
      for (let index = 0, at = span.at; index < count; index++, at += width) {
        const value = words[at + keyCount + argument];
        if (value === NULL || words[at + weightAt] === 0) continue;
        const to = entries.append();
        copyWords(words, at, entries.words, to, keyCount);
        entries.words[to + keyCount] = value;
        entries.words[to + keyCount + 1] = words[at + weightAt];
        entries.words[to + keyCount + 2] = groups[index];
      }
    }
  }

  /** Takes back the output of the rows that this pass meets for the first time. */
  private touch({ table, count, groups, rows }: Span, emits: boolean): void {
    const { words, states } = table;
    const touched = this.touched.getOrInsert(table, []);
    for (let index = 0; index < count; index++) {
      const group = groups[index];
      if (states[group] & TOUCHED) continue;
      states[group] |= TOUCHED;
      touched.push(group);
      const row = rows[index];
      const isNew = words[row + this.keyCount] === 0;
      if (isNew) for (const { offset } of this.extremes) words[row + offset] = NULL;
      else if (emits) this.present(words, row, -1, this.output);
    }
  }

  private countValues(span: Span, { entries, slots }: Multiset): void {
    const { table: values, at: first, count, rows } = span;
    const { keyCount } = this;
    const { words, width } = entries;
    const { words: groups, width: groupWidth, states } = this.map.tableOf(words, first);
    for (let index = 0, at = first + keyCount; index < count; index++, at += width) {
      const countAt = rows[index] + values.width - 1;
      const wasPresent = values.words[countAt] > 0;
      values.words[countAt] += words[at + 1];
      if (wasPresent === values.words[countAt] > 0) continue;
      const group = words[at + 2] | 0;
      for (let i = 0; i < slots.length; i++) {
        const { offset, extreme } = slots[i];
        const own = group * groupWidth + offset;
        if (!extreme) groups[own] += wasPresent ? -1 : 1;
        else if (!wasPresent && extreme.beats(words[at], groups[own])) groups[own] = words[at];
        else if (wasPresent && groups[own] === words[at] && !(states[group] & LOST_EXTREME)) {
          states[group] |= LOST_EXTREME;
          this.lost.copy(words, at - keyCount);
        }
      }
    }
    values.removeEmpty(span);
  }

  private findExtremes({ map, slots }: Multiset, keyAt: number): void {
    const key = this.lost.words;
    const table = this.map.tableOf(key, keyAt);
    const { words } = table;
    const at = table.find(key, keyAt);
    const values = map.tableOf(key, keyAt);
    const group = map.open(key, keyAt);
    for (const { offset, extreme } of slots) {
      if (!extreme) continue;
      words[at + offset] = NULL;
      for (let row = values.start(group), end = values.end(group); row < end; row += values.stride) {
        const value = values.words[row + this.keyCount];
        if (values.isRow(row) && extreme.beats(value, words[at + offset])) words[at + offset] = value;
      }
    }
  }

  private finish(table: GroupTable, groups: number[], emits: boolean): void {
    const { words, width, states } = table;
    for (const group of groups) {
      states[group] &= ~(TOUCHED | LOST_EXTREME);
      if (words[group * width + this.keyCount] === 0) table.remove(group, group * width);
      else if (emits) this.present(words, group * width, 1, this.output);
    }
  }

  private place(measures: Measure[]): Slot[] {
    const { keyCount, stage } = this;
    let nextState = keyCount + stage.map.values.length;
    return measures.map((measure, index): Slot => {
      const { fn } = measure;
      const offset = 'value' in measure ? keyCount + measure.value : nextState;
      if (!('value' in measure)) nextState += fn === 'floatSum' ? 3 : 1;
      const { type } = stage.columns[keyCount + index];
      return {
        fn,
        offset,
        presentAt: 'present' in measure ? keyCount + measure.present : -1,
        argument: 'argument' in measure ? measure.argument : -1,
        extreme: fn === 'min' || fn === 'max' ? new Extreme(fn, type, this.scalars) : null,
      };
    });
  }
}
