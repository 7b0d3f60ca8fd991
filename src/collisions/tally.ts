/**
 * The batch scan. Slice by slice, it marks where the watched objects were, then passes once over everyone's
 * records. It shares no logic with the compiler, so that their agreement means something.
 */
import { setImmediate } from 'node:timers/promises';
import type { Entities, Words } from '../engine/api.js';
import { Marks } from './marks.js';

export type Names = Pick<Words, 'textCount' | 'text' | 'findText' | 'compareText'>;

export interface Candidate {
  word: number;
  collisions: number;
  mismatches: number;
}

/** Gives a slice's records by object, each time it is called. Where it is given an object, it may leave out the others'. */
export type ReadSlice = (object?: number) => AsyncIterable<Entities> | Iterable<Entities>;

const [CT, LAC, CI] = [1, 2, 3];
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
    for (let index = 0; index < count; index++) {
      const watch = this.watchOf[words[index] | 0] - 1;
      if (watch < 0) continue;
      const [first, end] = [starts[index], ends[index]];
      const [ct, lac, ci] = [CT, LAC, CI].map((column) => objects.column(column, first, end));
      for (let row = first; row < end; row++) marks.addVisit(watch, lac[row], ci[row]);
      const last = this.lastOf(ct, lac, ci, first, end);
      marks.addLastPlace(watch, lac[last], ci[last]);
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
    const ci = objects.column(CI, 0, rows);
    for (let index = 0, row = marks.nextInCells(ci, 0, rows); row < rows; row = marks.nextInCells(ci, row, rows)) {
      while (ends[index] <= row) index++;
      const first = starts[index];
      if (row >= first) this.countMeetingsOf(words[index] | 0, objects, ci, first, ends[index], marks);
      row = row >= first ? ends[index] : first;
    }
  }

  private countMeetingsOf(
    object: number,
    objects: Entities,
    ci: Float64Array,
    first: number,
    end: number,
    marks: Marks,
  ): void {
    const lac = objects.column(LAC, first, end);
    const pairs = object * this.watched.length;
    const last = this.lastOf(objects.column(CT, first, end), lac, ci, first, end);
    for (let row = first; row < end; row++) {
      if (row !== last && row > first && ci[row] === ci[row - 1] && lac[row] === lac[row - 1]) continue;
      const area = lac[row] | 0;
      const cell = ci[row] | 0;
      for (let mark = marks.firstAt(area, cell); mark >= 0; mark = marks.nextAt(mark, area, cell)) {
        const watch = marks.watchOf(mark);
        if (marks.isFirstMeeting(watch, object)) this.collisions[pairs + watch]++;
        if (row === last && marks.endedAt(watch, area, cell)) this.mismatches[pairs + watch]--;
      }
    }
  }

  /** The row with the greatest time, and then the greatest place. */
  private lastOf(ct: Float64Array, lac: Float64Array, ci: Float64Array, first: number, end: number): number {
    const { names } = this;
    let last = first;
    for (let row = first + 1; row < end; row++) {
      if (ct[row] < ct[last]) continue;
      if (ct[row] > ct[last] || (names.compareText(lac[row], lac[last]) || names.compareText(ci[row], ci[last])) > 0)
        last = row;
    }
    return last;
  }
}
