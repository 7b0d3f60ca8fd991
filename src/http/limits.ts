/** What keeps the HTTP thread's memory and the engine's queue bounded. */
import { Refusal } from '../rows/refusal.js';

const MB = 2 ** 20;

export const LIMITS = {
  jsonBodyBytes: 4 * MB,
  /** The bodies of all requests that are not yet answered. */
  heldBodyBytes: 256 * MB,
  /** With onError=skip, each is listed in the answer. */
  rejectedRows: 100_000,
  requestArrivalMs: 5 * 60_000,
  subscribers: 10_000,
  /** Events that one subscriber has not yet taken, and those of all subscribers together. */
  backlogBytes: 8 * MB,
  allBacklogsBytes: 256 * MB,
  /** A client that takes nothing of a stream for this long is cut off. */
  stallMs: 2 * 60_000,
  /** At once. Each of these holds a snapshot. */
  viewReads: 1024,
  evidenceReads: 64,
  scans: 8,
  validations: 2,
  backups: 2,
  backfills: 1000,
  /** How long open requests may take to finish once the server is told to stop. */
  drainMs: 10_000,
};

export const megabytes = (bytes: number): string => `${bytes / MB} MB`;

/** Lets `task` run `limit` times at once, and refuses more. */
export function atMost<Arguments extends unknown[], Result>(
  limit: number,
  what: string,
  task: (...parameters: Arguments) => Promise<Result>,
): (...parameters: Arguments) => Promise<Result> {
  let running = 0;
  return async (...parameters) => {
    if (running >= limit) throw new Refusal('overloaded', `${limit} ${what} are running already. Try again shortly.`);
    running++;
    try {
      return await task(...parameters);
    } finally {
      running--;
    }
  };
}
