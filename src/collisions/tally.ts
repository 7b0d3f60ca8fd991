/**
 * The batch scan. Slice by slice, it marks where the watched objects were, then passes once over everyone's
 * records. It shares no logic with the compiler, so that their agreement means something.
 */
import { setImmediate } from 'node:timers/promises';
import type { Entities, Words } from '../engine/api.js';
import type { Cells } from '../rows/cells.js';
import { Marks } from './marks.js';

export type Names = Pick<Words, 'textCount' | 'text' | 'findText' | 'compareText'>;

export interface Candidate {
  word: number;
  collisions: number;
  mismatches: number;
}

/** Gives a slice's records by object, each time it is called. Where it is given an object, it may leave out the others'. */
export type ReadSlice = (object?: number) => AsyncIterable<Entities> | Iterable<Entities>;

interface Columns {
  ct: Cells;
  lac: Cells;
  ci: Cells;
}

const columnsOf = (objects: Entities): Columns => ({
  ct: objects.column(1),
  lac: objects.column(2),
  ci: objects.column(3),
});

/** The scan shares its thread with ingest, and lets it in after this many records, or this many counts of pairs. */
const WORK_A_TURN = 1 << 18;

/** Counts collisions and mismatches between some watched objects and everyone. */
export class Tally {
  records = 0;
  /** By watch: whether it has any record. */
  readonly seen: Uint8Array;
  /** By text number: the watch, counting from 1. */
  private readonly watchOf: Int32Array;
  /** By text number, then by watch. */
  private readonly collisions: Uint32Array;
  private readonly mismatches: Uint32Array;
  private work = 0;

  /** `watched` holds distinct text numbers, or -1 for an object that no record names. */
  constructor(
    private readonly names: Names,
    private readonly watched: number[],
  ) {
    this.seen = new Uint8Array(watched.length);
    this.watchOf = new Int32Array(names.textCount);
    this.collisions = new Uint32Array(names.textCount * watched.length);
    this.mismatches = new Uint32Array(names.textCount * watched.length);
    for (const [watch, word] of watched.entries()) if (word >= 0) this.watchOf[word] = watch + 1;
  }

  /** Several slices may be added at once. */
  async addSlice(read: ReadSlice): Promise<void> {
    const marks = new Marks(this.watched.length);
    for await (const objects of read(this.watched.length === 1 ? this.watched[0] : undefined))
      this.mark(objects, marks);
    marks.index();
    for await (const objects of read()) {
      const before = this.records;
      this.countAsApart(objects, marks.watches);
      if (marks.watches.length > 0) this.countMeetings(objects, marks);
      this.work += this.records - before + objects.count * marks.watches.length;
      if (this.work < WORK_A_TURN) continue;
      this.work = 0;
      await setImmediate();
    }
  }

  /** Everyone who collided with a watch, in no order. */
  candidates(watch: number): Candidate[] {
    const { collisions, mismatches, watched } = this;
    const found: Candidate[] = [];
    for (let word = 0, pair = watch; pair < collisions.length; word++, pair += watched.length) {
      if (collisions[pair] === 0 || word === watched[watch]) continue;
      found.push({ word, collisions: collisions[pair], mismatches: mismatches[pair] });
    }
    return found;
  }

  private mark(objects: Entities, marks: Marks): void {
    const { count, words, starts, ends } = objects;
    const columns = columnsOf(objects);
    const { lac, ci } = columns;
    for (let index = 0; index < count; index++) {
      const watch = this.watchOf[words[index] | 0] - 1;
      if (watch < 0) continue;
      for (let row = starts[index]; row < ends[index]; row++) marks.addVisit(watch, lac.at(row), ci.at(row));
      const last = this.lastOf(columns, starts[index], ends[index]);
      marks.addLastPlace(watch, lac.at(last), ci.at(last));
      this.seen[watch] = 1;
    }
  }

  /** Counts a mismatch for everyone. `countMeetings` takes it back from the few who ended where the watch did. */
  private countAsApart({ count, words, starts, ends }: Entities, watches: number[]): void {
    const { mismatches } = this;
    const width = this.watched.length;
    let records = 0;
    for (let index = 0; index < count; index++) {
      const pairs = (words[index] | 0) * width;
      for (let at = 0; at < watches.length; at++) mismatches[pairs + watches[at]]++;
      records += ends[index] - starts[index];
    }
    this.records += records;
  }

  /** Only one column is read of the records that are in no watched cell, which are nearly all. */
  private countMeetings(objects: Entities, marks: Marks): void {
    const { count, words, starts, ends } = objects;
    const rows = count === 0 ? 0 : ends[count - 1];
    const columns = columnsOf(objects);
    const { lac, ci } = columns;
    for (let index = 0, row = ci.seek(marks.cells, 0, rows); row < rows;) {
      while (ends[index] <= row) index++;
      const object = words[index] | 0;
      let isAtLastPlace = false;
      for (let lastArea = -1, lastCell = -1; row < ends[index]; row = ci.seek(marks.cells, row + 1, rows)) {
        const area = lac.at(row) | 0;
        const cell = ci.at(row) | 0;
        if (row < starts[index] || (area === lastArea && cell === lastCell)) continue;
        if (this.countCollisions(object, area, cell, marks)) isAtLastPlace = true;
        lastArea = area;
        lastCell = cell;
      }
      if (!isAtLastPlace) continue;
      const last = this.lastOf(columns, starts[index], ends[index]);
      this.countEnding(object, lac.at(last) | 0, ci.at(last) | 0, marks);
    }
  }

  /** Returns whether some watch ended the slice at this place. */
  private countCollisions(object: number, area: number, cell: number, marks: Marks): boolean {
    let isLastPlace = false;
    for (let mark = marks.firstAt(area, cell); mark >= 0; mark = marks.nextAt(mark, area, cell)) {
      const watch = marks.watchOf(mark);
      if (marks.isFirstMeeting(watch, object)) this.collisions[object * this.watched.length + watch]++;
      isLastPlace ||= marks.endedAt(watch, area, cell);
    }
    return isLastPlace;
  }

  private countEnding(object: number, area: number, cell: number, marks: Marks): void {
    for (let mark = marks.firstAt(area, cell); mark >= 0; mark = marks.nextAt(mark, area, cell)) {
      const watch = marks.watchOf(mark);
      if (marks.endedAt(watch, area, cell)) this.mismatches[object * this.watched.length + watch]--;
    }
  }

  /** The row with the greatest time, and then the greatest place. */
  private lastOf({ ct, lac, ci }: Columns, first: number, end: number): number {
    const { names } = this;
    let last = first;
    for (let row = first + 1, latest = ct.at(first); row < end; row++) {
      const time = ct.at(row);
      if (time < latest) continue;
      if (
        time > latest ||
        (names.compareText(lac.at(row), lac.at(last)) || names.compareText(ci.at(row), ci.at(last))) > 0
      )
        last = row;
      latest = time;
    }
    return last;
  }
}
