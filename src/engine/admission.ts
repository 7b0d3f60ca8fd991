/** A windowed table's clock, and the rule that one wrong timestamp must not empty the window. */
import { createHash } from 'node:crypto';
import { ABSENT, type Batch, Op } from '../rows/batch.js';
import { DAY_MS } from '../rows/time-zone.js';
import { NULL, type TableSchema, type TableWindow } from '../rows/types.js';
import type { Counts, Window } from './status.js';

const STREAK_THAT_MOVES_THE_CLOCK = 100;

/** The latest run of rows that were all too far ahead: a digest of each, and its time. */
export type Streak = Record<string, number>;

export const sliceAt = (time: number, { sliceMs }: TableWindow): number => Math.floor(time / sliceMs) * sliceMs + 0;

export function windowAt(clock: number, window: TableWindow): Window {
  const until = sliceAt(clock, window) + window.sliceMs;
  return { from: until - window.slices * window.sliceMs, until, clock };
}

export interface Arrival {
  clock: number | null;
  streak: Streak;
  /** The oldest slice that holds a row. */
  oldest: number;
  /** Only a row older than this can be made to wait. */
  waitsBefore: number;
}

/** How a batch's rows count, and the clock and the streak after them. */
export type Admitted = Counts & Pick<Arrival, 'clock' | 'streak'>;

/** For a table in which a row's time is part of its key, so that only a new row brings a time. */
export function admit(table: TableSchema, window: TableWindow, batch: Batch, arrival: Arrival): Admitted {
  const admission = new Admission(table, window, batch, arrival);
  const { count, ops } = batch;
  for (let row = admission.nextNotable(0); row < count; row = admission.nextNotable(row + 1))
    admission.take(row, ops === null || ops[row] === Op.upsert);
  return admission.result();
}

/** Takes one batch's rows, in order. */
export class Admission {
  private readonly times: Float64Array;
  private readonly streak: Map<string, number>;
  private readonly held: number[] = [];
  private readonly waitsBefore: number;
  private clock: number;
  private from: number;
  private oldest: number;
  private expired = 0;

  constructor(
    private readonly table: TableSchema,
    private readonly window: TableWindow,
    private readonly batch: Batch,
    { clock, streak, oldest, waitsBefore }: Arrival,
  ) {
    this.times = batch.columns[window.timeColumn];
    this.streak = new Map(Object.entries(streak));
    this.waitsBefore = waitsBefore;
    this.clock = clock ?? Number.NEGATIVE_INFINITY;
    this.from = windowAt(this.clock, window).from;
    this.oldest = oldest;
  }

  /** The first slice that would be ahead of the window if the next row were stored. */
  untilAfter(row: number, bringsTime: boolean): number {
    const time = this.times[row];
    const moves = bringsTime && time > this.clock && !this.isDoubtful(time);
    return sliceAt(moves ? time : this.clock, this.window) + this.window.sliceMs;
  }

  /** Passes over the rows for which `take` would do nothing. */
  nextNotable(row: number): number {
    const { times, clock, oldest } = this;
    const { count } = this.batch;
    if (this.streak.size > 0 || oldest < this.from) return row;
    while (row < count && times[row] >= oldest && times[row] <= clock) row++;
    return row;
  }

  /** `bringsTime` says whether the row was stored with a time of its own, which may move the clock. */
  take(row: number, bringsTime: boolean): void {
    const { streak } = this;
    let time = this.times[row];
    if (time === ABSENT) return;
    if (time < this.from) this.expired++;
    if (!bringsTime) return;
    if (this.isDoubtful(time)) {
      this.held.push(time);
      if (streak.set(digestOf(this.table, this.batch, row), time).size < STREAK_THAT_MOVES_THE_CLOCK) return;
      time = [...streak.values()].sort((a, b) => a - b)[streak.size >> 1];
    }
    if (streak.size > 0) streak.clear();
    if (time > this.clock) {
      this.clock = time;
      this.from = windowAt(time, this.window).from;
    }
    // Once the oldest slice has expired, the next is not known here. The window's start is the careful guess.
    if (time >= this.from) this.oldest = Math.max(Math.min(this.oldest, time), this.from);
  }

  result(): Admitted {
    const { clock, expired } = this;
    const { until } = windowAt(clock, this.window);
    const waiting = this.held.filter((time) => time >= until).length;
    const counts = { accepted: this.batch.count - expired - waiting, expired, waiting };
    return { ...counts, clock: Number.isFinite(clock) ? clock : null, streak: Object.fromEntries(this.streak) };
  }

  private isDoubtful(time: number): boolean {
    return time > this.clock + DAY_MS && time < this.waitsBefore && windowAt(time, this.window).from > this.oldest;
  }
}

function digestOf(table: TableSchema, { columns, texts }: Batch, row: number): string {
  const hash = createHash('sha256');
  for (const [index, { type }] of table.columns.entries()) {
    const word = columns[index][row];
    const isText = type.kind === 'text' && word !== NULL && word !== ABSENT;
    hash.update(isText ? texts.bytes.subarray(texts.ends[word - 1] ?? 0, texts.ends[word]) : String(word)).update('\0');
  }
  // Short, so that it cannot be matched to a guessed row.
  return hash.digest('base64url').slice(0, 5);
}
