import { comparator } from '../../compiler/codegen/order.js';
import { type Step, widthOf } from '../../compiler/program.js';
import { NULL } from '../../rows/types.js';
import type { Comparator, Linker } from '../linker.js';
import type { GroupTable } from '../maps/group-table.js';
import { NONE, ON_DISK } from '../maps/partition.js';
import type { StoredMap } from '../maps/stored-map.js';
import { copyWords, Rows } from '../rows.js';

/** What generated code reads a step's map through. It fills in `key`, then calls `first`. */
export class GroupReader {
  readonly key: Float64Array;
  /** The words that hold the rows of the group that `first` found. */
  words: Float64Array;
  private table: GroupTable | null = null;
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

  /** The first row of the group, NONE or ON_DISK. A group that is not in the table is read where it lies, and not loaded. */
  first(): number {
    const { key, saved } = this;
    const partition = this.map.partitionOf(key, 0);
    if (!partition) return NONE;
    let group = partition.loaded?.groups.find(key, 0) ?? NONE;
    if (!partition.isComplete && (group >= 0 || this.compare)) group = partition.open(key, 0);
    if (group >= 0) {
      this.table = partition.table();
      this.words = this.table.words;
      return this.table.first(group);
    }
    if (partition.isComplete || group === ON_DISK) return group;
    if (!partition.readSaved(key, 0, saved)) return ON_DISK;
    this.table = null;
    this.words = saved.words;
    return saved.count - 1;
  }

  next(row: number): number {
    return this.table === null ? row - 1 : this.table.next(row);
  }

  slices(): Iterable<number> {
    return this.map.partitions.keys();
  }

  /** One row with the sums of the group's rows that are within the step's range; null if none is. */
  sumsWithin(first: number, limit: number): Float64Array | null {
    const { table, compare, probe } = this;
    if (!table || !compare || limit === NULL) return null;
    const groups = this.totals.get(table) ?? new Map<number, Rows>();
    const totals = groups.get(first) ?? this.runningTotals(table, first, compare);
    this.totals.set(table, groups.set(first, totals));

    probe[this.key.length] = limit;
    const beyond = this.step.range?.inclusive ? 1 : 0;
    let low = 0;
    for (let high = totals.count; low < high; ) {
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

  private runningTotals(table: GroupTable, first: number, compare: Comparator): Rows {
    const { words, width } = table;
    const starts: number[] = [];
    for (let row = first; row >= 0; row = table.next(row)) starts.push(row * width);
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
