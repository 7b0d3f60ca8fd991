export type StoreWrite =
  | { kind: 'put'; key: Buffer; value: Buffer }
  /** Deletes from `from` up to, but not including, `until`. */
  | { kind: 'deleteRange'; from: Buffer; until: Buffer };

/** The log is written once and soon deleted, and state is long-lived, so they are kept apart. */
export type Space = 'log' | 'state';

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
  diskBytes(): Promise<number>;
  close(): Promise<void>;
}
