/** What the server and its command-line client agree on. */
import type { RefusalKind } from '../rows/refusal.js';

export const STATUS_OF: Record<RefusalKind, number> = {
  invalid: 400,
  'not-found': 404,
  conflict: 409,
  'too-large': 413,
  overloaded: 429,
  unavailable: 503,
  'no-room': 507,
};

export const refusalKindOf = (status: number): RefusalKind =>
  (Object.keys(STATUS_OF) as RefusalKind[]).find((kind) => STATUS_OF[kind] === status) ??
  (status < 500 ? 'invalid' : 'unavailable');

/** The largest body of rows. */
export const MAX_ROWS_BYTES = 64 * 2 ** 20;

/** A backfill that is not renewed for this long has ended. */
export const BACKFILL_LEASE_MS = 20_000;
