import { comparator } from '../../compiler/codegen/order.js';
import { BIGINT } from '../../compiler/expression.js';
import { columnsOfWords, type StageOf } from '../../compiler/program.js';
import type { Span } from '../maps/group-table.js';
import { KeyTable } from '../maps/key-table.js';
import type { NestedTable } from '../maps/nested-table.js';
import { NONE } from '../maps/partition.js';
import type { StoredMap } from '../maps/stored-map.js';
import { copyWords, NO_KEY, Rows } from '../rows.js';
import { type Field, Front, NO_FLOOR, NO_SHELF } from './front.js';
import type { Wiring } from './operator.js';
import { Reserve } from './reserve.js';

/** What a change may do to its pair: wake it or move it up the order, or the opposite. */
const HELPS = 1;
const HARMS = 2;
/** Of the whole memory. The partitions have equal parts of it. */
const TABLE_SHARE = 1 / 4;

/**
 * A ranking's pairs, and the front of each of its partitions.
 *
 * The table has every pair that a front needs. A partition that outgrows its share of memory retires others to the
 * reserve, from which a change or the front brings them back. A pair in the table hides its copy in the reserve, so it
 * stays there even when it is empty, until it is retired.
 */
export class Pairs {
  readonly field: Field;
  /** Numbers the partitions, for `fronts`. */
  readonly keys: KeyTable;
  readonly fronts: (Front | null)[] = [];
  private readonly map: StoredMap;
  private readonly reserve: Reserve;
  /** Whether the order prefers the lower of some sum. */
  private readonly hasRisingSum: boolean;
  /** By group of the table: its front, if their serials agree. */
  private readonly recentFronts: (Front | undefined)[] = [];
  private readonly crowded = new Set<Front>();
  /** Pairs that have just come into the table and may have a copy in the reserve, each with its shelf. */
  private readonly sought: Rows;
  private nextShelf = 0;
  private dictionaryGeneration = 0;

  constructor(
    stage: StageOf<'ranking'>,
    private readonly wiring: Wiring,
  ) {
    const { columns, values, groupWidth } = stage.pairs;
    this.map = wiring.map(stage.pairs);
    this.reserve = new Reserve(wiring.map(stage.reserve));
    this.keys = new KeyTable(groupWidth, columns.slice(0, groupWidth));
    this.sought = new Rows(columns.length + 1);
    this.hasRisingSum = stage.order.some(({ column, descending }) => column >= columns.length && !descending);
    this.field = {
      pairs: this.table(),
      compare: wiring.linker.link(comparator(stage.order, (offset) => columns[offset]?.type ?? BIGINT)),
      countAt: columns.length,
      equalAt: columns.length + values.length - 1,
      floorAt: columns.length + values.length,
      limit: stage.limit,
      losses: 0,
    };
  }

  get isCrowded(): boolean {
    return this.crowded.size > 0;
  }

  /** Call once, before any other method. */
  findShelves(): void {
    for (const [shelf, key] of this.reserve.shelves()) {
      this.frontOf(key, 0).shelf = shelf;
      this.nextShelf = Math.max(this.nextShelf, shelf + 1);
    }
  }

  /** Call in each pass, since the table may have been evicted, and the number of a cutoff's text given to another. */
  resume(): void {
    this.field.pairs = this.table();
    const { dictionary } = this.wiring.linker;
    if (dictionary.generation === this.dictionaryGeneration) return;
    const columns = columnsOfWords(this.map.spec);
    for (const front of this.fronts) {
      if (front?.cutoff && dictionary.mayHaveFreed(front.cutoff, columns, this.dictionaryGeneration)) front.reset();
    }
    this.dictionaryGeneration = dictionary.generation;
  }

  /** The front of the partition with the key at `key[at]`, marked as changed. */
  frontOf(key: Float64Array, at: number): Front {
    const number = this.keys.upsert(key, at);
    const front = this.fronts[number] ?? new Front(this.field, number);
    this.fronts[number] = front;
    front.isChanged = true;
    return front;
  }

  /** Brings the fronts' groups into the table, and returns their keys. */
  async load(fronts: Front[]): Promise<Rows> {
    const keys = new Rows(this.keys.width, fronts.length);
    for (const { number } of fronts) keys.copy(this.keys.words, number * keys.width);
    await this.map.load(keys, 'group');
    return keys;
  }

  /** Points a loaded front at its group, and returns that or NONE. */
  open(front: Front): number {
    const group = this.map.open(this.keys.words, front.number * this.keys.width);
    front.follow(group);
    return group;
  }

  async add(changes: Rows): Promise<void> {
    await this.map.load(changes, 'group');
    this.map.locate(changes, (span) => this.addSpan(span, changes));
    this.enlist(await this.reserve.find(this.sought));
    this.sought.clear();
    await this.thin();
  }

  /** These members have lost slices that `losses` does not count, so their floors are too high. */
  async wake(members: KeyTable): Promise<void> {
    const fronts = this.fronts.filter((front) => front !== null);
    const { words: keys, width } = await this.load(fronts);
    const { pairs, floorAt } = this.field;
    const key = new Float64Array(this.sought.width);
    for (const [index, front] of fronts.entries()) {
      copyWords(keys, index * width, key, 0, width);
      const group = this.open(front);
      for (let member = 0; member < members.size; member++) {
        copyWords(members.words, member * members.width, key, width, members.width - 1);
        const row = group < 0 ? NONE : pairs.findIn(group, key, 0);
        if (row >= 0) front.unpark(row);
        else this.seek(front, key, 0);
      }
    }
    const found = await this.reserve.find(this.sought);
    this.sought.clear();
    for (let at = 0; at < found.end; at += found.width) found.words[at + floorAt] = NO_FLOOR;
    this.enlist(found);
  }

  /** Brings back the pairs that a loaded front needs now that it looks further ahead, or further down. */
  recall(front: Front): Promise<void> {
    return this.bringBack(front, (words, at) => front.needs(words, at));
  }

  /** Brings back all of a loaded front's pairs. */
  async unshelve(front: Front): Promise<void> {
    await this.bringBack(front, () => true);
    this.reserve.drop(front.shelf);
    front.shelf = NO_SHELF;
    await this.retire(front, () => false);
  }

  /** Retires the pairs that partitions which are over their share can best do without. */
  async thin(): Promise<void> {
    const { pairs, countAt } = this.field;
    for (const front of this.crowded) {
      const rows = pairs.rowsOf(this.open(front));
      // A count is how often its pair has changed, so those with the highest would be back soonest.
      const mean = Math.ceil(rows.reduce((sum, row) => sum + pairs.words[row + countAt], 0) / rows.length);
      if (front.shelf === NO_SHELF) front.shelf = this.nextShelf++;
      await this.retire(front, (row) => pairs.words[row + countAt] <= mean && !front.needs(pairs.words, row));
    }
    this.crowded.clear();
  }

  /** Leaves no trace of a front's empty pairs, once the reserve's runs have been merged. */
  async purge(front: Front): Promise<void> {
    this.resume();
    await this.load([front]);
    await this.retire(front, () => false);
  }

  /** For a loaded front that has no list to keep. */
  async remove(front: Front): Promise<void> {
    await this.unshelve(front);
    front.follow(NONE);
    this.crowded.delete(front);
    this.fronts[front.number] = null;
    this.keys.remove(front.number);
  }

  private table(): NestedTable {
    return this.map.tableOf(NO_KEY, 0) as NestedTable;
  }

  private addSpan(span: Span, changes: Rows): void {
    const { at: first, count, groups, rows } = span;
    const { pairs, countAt, floorAt } = this.field;
    this.map.addValues(span, changes, countAt);
    for (let index = 0, at = first; index < count;) {
      const group = groups[index];
      const recent = this.recentFronts[group];
      const front = recent?.serial === pairs.serialOf(group) ? recent : this.followMoved(group, changes.words, at);
      for (; index < count && groups[index] === group; index++, at += changes.width) {
        const row = rows[index];
        // Only a row that the table has just made has a floor of 0.
        if (pairs.words[row + floorAt] === 0) {
          pairs.words[row + floorAt] = NO_FLOOR;
          this.seek(front, changes.words, at);
        }
        if (front.shelf === NO_SHELF && pairs.isEmpty(row)) pairs.remove(group, row);
        const effect = this.effectOf(changes.words, at);
        if (effect & HELPS) front.place(row);
        if (effect & HARMS) front.recheck(row);
      }
    }
  }

  /** A group takes more memory only by moving, so this is where it is held to its share. */
  private followMoved(group: number, key: Float64Array, at: number): Front {
    const front = this.frontOf(key, at);
    front.follow(group);
    while (this.recentFronts.length < group) this.recentFronts.push(undefined);
    this.recentFronts[group] = front;
    const share = (this.wiring.pager.memoryBytes * TABLE_SHARE) / this.keys.count;
    if (this.field.pairs.bytesOf(group) > share) this.crowded.add(front);
    return front;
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

  private seek({ shelf }: Front, key: Float64Array, at: number): void {
    if (shelf === NO_SHELF) return;
    const to = this.sought.copy(key, at);
    this.sought.words[to + this.sought.width - 1] = shelf;
  }

  private async bringBack(front: Front, test: (words: Float64Array, at: number) => boolean): Promise<void> {
    if (front.shelf === NO_SHELF) return;
    const { pairs } = this.field;
    this.enlist(await this.reserve.select(front.shelf, (words, at) => test(words, at) && pairs.find(words, at) < 0));
  }

  /** Adds pairs from the reserve to the table, as changes that bring their floors. */
  private enlist(found: Rows): void {
    const { pairs, floorAt } = this.field;
    this.map.locate(found, (span) => {
      for (let index = 0; index < span.count; index++)
        pairs.words[span.rows[index] + floorAt] = found.words[span.at + index * found.width + floorAt];
      this.addSpan(span, found);
    });
  }

  /** Takes out of the table the pairs that are empty or `leave`. */
  private async retire(front: Front, leaves: (row: number) => boolean): Promise<void> {
    const { pairs } = this.field;
    const group = this.open(front);
    const rows = pairs.rowsOf(group).filter((row) => pairs.isEmpty(row) || leaves(row));
    if (rows.length === 0) return;
    await this.reserve.put(front.shelf, pairs, group, rows);
    pairs.removeAll(group, rows);
    front.follow(group);
  }
}
