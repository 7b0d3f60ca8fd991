/** From `from` up to, but not including, `until`. */
export type KeyRange = { from: Buffer; until: Buffer };

export type Put = { kind: 'put'; key: Buffer; value: Buffer };
export type StoreWrite = Put | ({ kind: 'deleteRange' } & KeyRange);

/** Each has a life of its own. The log is soon deleted, state is overwritten, and runs are written once and kept long. */
export const SPACES = ['log', 'state', 'runs'] as const;
export type Space = (typeof SPACES)[number];

export const deletion = (range: KeyRange): StoreWrite => ({ kind: 'deleteRange', ...range });

/** Ordered keys and values. It is injected, so that tests can crash it at any step. */
export interface Store {
  /** Atomic, and applied in the order of the calls. A crash may lose any suffix of the writes since the last sync. */
  write(space: Space, writes: StoreWrite[]): Promise<void>;
  /** Makes every write that was called before it durable. */
  sync(): Promise<void>;
  /** Sees the writes that have resolved. */
  get(space: Space, keys: Buffer[]): Promise<(Buffer | null)[]>;
  /** It is no snapshot: it may see writes that resolve while it is read. */
  range(space: Space, from: Buffer, until: Buffer): AsyncIterable<{ key: Buffer; value: Buffer }>;
  /** Takes the bytes of deleted and overwritten entries off the disk. */
  purge(space: Space): Promise<void>;
  /** Deletes ranges of keys, given in order, and frees their space with little rewriting. A crash may undo any of it. */
  discard(space: Space, ranges: KeyRange[]): Promise<void>;
  diskBytes(): Promise<number>;
  close(): Promise<void>;
}
