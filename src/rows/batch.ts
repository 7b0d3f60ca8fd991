/** Rows on their way in. A batch is plain data: it crosses threads and goes into the log as it is. */

/** `rewrite` is an upsert of a row that has arrived before, so its time says nothing of the feed's. */
export const Op = { upsert: 0, delete: 1, update: 2, rewrite: 3 } as const;
export type Op = (typeof Op)[keyof typeof Op];

/** A cell that an update leaves alone, or that a delete by primary key does not need. */
export const ABSENT = Number.NEGATIVE_INFINITY;

/** Text `i` is the UTF-8 from `ends[i - 1] ?? 0` up to `ends[i]`. */
export interface Texts {
  bytes: Uint8Array;
  ends: Uint32Array;
}

/** Checked against its table by whoever built it: types, NOT NULL, defaults, times from the future. */
export interface Batch {
  table: string;
  /** The table's definition when the rows were checked, since it may be dropped and created anew while they travel. */
  definition?: string;
  count: number;
  /** Words, one array for each declared column. Text numbers and handles refer to `texts`. */
  columns: Float64Array[];
  /** Null when every row is an upsert. */
  ops: Uint8Array | null;
  texts: Texts;
}
