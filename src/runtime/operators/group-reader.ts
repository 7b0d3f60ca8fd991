import { comparator } from '../../compiler/codegen/order.js';
import { type Step, widthOf } from '../../compiler/program.js';
import { NULL } from '../../rows/types.js';
import type { Comparator, Linker } from '../linker.js';
import type { GroupTable } from '../maps/group-table.js';
import { NONE, ON_DISK } from '../maps/partition.js';
import type { StoredMap } from '../maps/stored-map.js';
import { copyWords, Rows } from '../rows.js';

/** What generated code reads a step's map through. It fills in `key`, then calls `open`. */
export class GroupReader {
  readonly key: Float64Array;
  /** Where the rows of the open group lie, as in a `GroupTable`. */
  words: Float64Array;
  start = 0;
  end = 0;
  stride = 0;
  private table: GroupTable | null = null;
  private group = NONE;
  private readonly saved: Rows;
  /** For a range: each group that this pass has read, in order, with running totals for values. */
  private readonly totals = new Map<GroupTable, Map<number, Rows>>();
  private readonly probe: Float64Array;
  private readonly compare: Comparator | null;

  constructor(
    private readonly step: Step,
    private readonly map: StoredMap,
    private readonly linker: Linker,
  ) {
    const { columns, groupWidth, values } = step.map;
    this.key = new Float64Array(groupWidth);
    this.saved = new Rows(widthOf(step.map));
    this.words = this.saved.words;
    this.probe = new Float64Array(columns.length + values.length);
    const order = [{ column: groupWidth, descending: step.range?.above ?? false, nullsFirst: false }];
    this.compare = step.range && linker.link<Comparator>(comparator(order, (offset) => columns[offset].type));
  }

  /** Returns false, and shows no rows, if the group is on disk. One that is not in the table is read where it lies, and not loaded. */
  open(): boolean {
    const { key, saved } = this;
    this.start = 0;
    this.end = 0;
    const partition = this.map.partitionOf(key, 0);
    if (!partition) return true;
    partition.noteRead();
    let group = partition.loaded?.groups.find(key, 0) ?? NONE;
    if (!partition.isComplete && (group >= 0 || this.compare)) group = partition.open(key, 0);
    if (group >= 0) {
      const table = partition.table();
      this.table = table;
      this.group = group;
      this.words = table.words;
      this.start = table.start(group);
      this.end = table.end(group);
      this.stride = table.stride;
      return true;
    }
    if (partition.isComplete) return true;
    if (group === ON_DISK || !partition.readSaved(key, 0, saved)) return false;
    this.words = saved.words;
    this.end = saved.end;
    this.stride = saved.width;
    return true;
  }

  slices(): Iterable<number> {
    return this.map.partitions.keys();
  }

  /** One row with the sums of the group's rows that are within the step's range; null if none is. */
  sumsWithin(limit: number): Float64Array | null {
    const { table, compare, probe } = this;
    if (!table || !compare || limit === NULL) return null;
    const groups = this.totals.get(table) ?? new Map<number, Rows>();
    const totals = groups.get(this.group) ?? this.runningTotals(table, compare);
    this.totals.set(table, groups.set(this.group, totals));

    probe[this.key.length] = limit;
    const beyond = this.step.range?.inclusive ? 1 : 0;
    let low = 0;
    for (let high = totals.count; low < high;) {
      const middle = (low + high) >>> 1;
      if (Math.sign(compare(totals.words, middle * totals.width, probe, 0)) < beyond) low = middle + 1;
      else high = middle;
    }
    if (low === 0) return null;
    copyWords(totals.words, (low - 1) * totals.width, probe, 0, totals.width);
    return probe;
  }

  /** The map may change after this. */
  release(): void {
    this.table = null;
    this.words = this.saved.words;
    if (this.compare) this.totals.clear();
  }

  private runningTotals(table: GroupTable, compare: Comparator): Rows {
    const { words, width } = table;
    const starts = table.rowsOf(this.group);
    const totals = new Rows(width, starts.length);
    for (const start of starts.sort((a, b) => compare(words, a, words, b))) {
      const at = totals.copy(words, start);
      for (let to = at + this.key.length + 1; at > 0 && to < at + width; to++) {
        totals.words[to] = this.linker.scalars.add(totals.words[to], totals.words[to - width]);
      }
    }
    return totals;
  }
}
