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
  /** For a table whose rows can change their time: 1 for each row that was stale, or had no row to update. */
  ignored: Uint8Array | null;
}

/** Takes the rows in order. Returns how they count, and the clock and the streak after them. */
export function admit(
  table: TableSchema,
  window: TableWindow,
  batch: Batch,
  arrival: Arrival,
): Counts & Pick<Arrival, 'clock' | 'streak'> {
  const times = batch.columns[window.timeColumn];
  const { ops } = batch;
  const { ignored } = arrival;
  let { oldest } = arrival;
  let clock = arrival.clock ?? Number.NEGATIVE_INFINITY;
  let { from } = windowAt(clock, window);
  const streak = new Map(Object.entries(arrival.streak));
  const held: number[] = [];
  let expired = 0;

  for (let row = 0; row < batch.count; row++) {
    let time = times[row];
    if (time === ABSENT) continue;
    if (time < from) expired++;
    const op = ops === null ? Op.upsert : ops[row];
    const bringsTime = ignored ? ignored[row] === 0 && (op === Op.upsert || op === Op.update) : op === Op.upsert;
    if (!bringsTime) continue;
    if (time > clock + DAY_MS && time < arrival.waitsBefore && windowAt(time, window).from > oldest) {
      held.push(time);
      if (streak.set(digestOf(table, batch, row), time).size < STREAK_THAT_MOVES_THE_CLOCK) continue;
      time = [...streak.values()].sort((a, b) => a - b)[streak.size >> 1];
    }
    if (streak.size > 0) streak.clear();
    if (time > clock) {
      clock = time;
      from = windowAt(clock, window).from;
    }
    // Once the oldest slice has expired, the next is not known here. The window's start is the careful guess.
    if (time >= from) oldest = Math.max(Math.min(oldest, time), from);
  }
  const waiting = held.filter((time) => time >= windowAt(clock, window).until).length;
  const counts = { accepted: batch.count - expired - waiting, expired, waiting };
  return { ...counts, clock: Number.isFinite(clock) ? clock : null, streak: Object.fromEntries(streak) };
}

/** How a batch arrives at a table whose rows can change slice. */
export interface Moving {
  /** The first slice that the batch will not bring into the window. */
  waitsFrom: number;
  /** Set to 1 for each row that changes nothing. */
  ignored: Uint8Array;
}

/** Which rows will be ignored is not known until they are applied, so it takes them all to count. */
export function movingOf(table: TableSchema, window: TableWindow, batch: Batch, arrival: Arrival): Moving {
  const { clock } = admit(table, window, batch, arrival);
  const waitsFrom = clock === null ? Number.POSITIVE_INFINITY : windowAt(clock, window).until;
  return { waitsFrom, ignored: new Uint8Array(batch.count) };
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
