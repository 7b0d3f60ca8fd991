import { deletion, type KeyRange, type Space, type Store, type StoreWrite } from '../../src/store/store.js';

/** Keys are held as latin1 text, whose order is that of their bytes. */
type Contents = Record<Space, Map<string, Buffer>>;

const copyOf = (contents: Contents): Contents => ({
  log: new Map(contents.log),
  state: new Map(contents.state),
  runs: new Map(contents.runs),
});
const textOf = (key: Buffer) => key.toString('latin1');

function apply(entries: Map<string, Buffer>, writes: StoreWrite[]) {
  for (const write of writes) {
    if (write.kind === 'put') entries.set(textOf(write.key), write.value);
    else for (const key of keysWithin(entries, write.from, write.until)) entries.delete(key);
  }
}

function keysWithin(entries: Map<string, Buffer>, from: Buffer, until: Buffer) {
  const [low, high] = [textOf(from), textOf(until)];
  return [...entries.keys()].filter((key) => key >= low && key < high);
}

/** A store that can lose power, or refuse writes, at any step. */
export class MemoryStore implements Store {
  /** Writes, syncs and purges so far. */
  steps = 0;
  /** Runs before each step. It may call `crash`, or set `failure`. */
  beforeStep: (step: 'write' | 'sync' | 'purge') => void = () => {};
  /** While this is set, every step throws it and changes nothing. Reads go on. */
  failure: Error | null = null;
  /** What reads see. A test may damage it. */
  readonly contents: Contents;
  private readonly durable: Contents;
  private readonly unsynced: { space: Space; writes: StoreWrite[] }[] = [];
  private gone = false;

  constructor(contents: Contents = { log: new Map(), state: new Map(), runs: new Map() }) {
    this.contents = copyOf(contents);
    this.durable = copyOf(contents);
  }

  /** Ends this store. Returns what a restart finds: the synced writes, and the first `keptShare` of the others. */
  crash(keptShare = 0): MemoryStore {
    this.gone = true;
    const found = copyOf(this.durable);
    const kept = this.unsynced.slice(0, Math.floor(keptShare * (this.unsynced.length + 1)));
    for (const { space, writes } of kept) apply(found[space], writes);
    return new MemoryStore(found);
  }

  /** What a crash now would leave at the least. This store goes on. */
  synced(): MemoryStore {
    return new MemoryStore(this.durable);
  }

  /** What a restart finds when nothing was lost. */
  reopen(): MemoryStore {
    return this.crash(1);
  }

  async write(space: Space, given: StoreWrite[]) {
    this.step('write');
    const writes = given.map((write) => (write.kind === 'put' ? { ...write, value: Buffer.from(write.value) } : write));
    apply(this.contents[space], writes);
    this.unsynced.push({ space, writes });
  }

  async sync() {
    this.step('sync');
    for (const { space, writes } of this.unsynced.splice(0)) apply(this.durable[space], writes);
  }

  async get(space: Space, keys: Buffer[]) {
    this.assertOpen();
    return keys.map((key) => {
      const value = this.contents[space].get(textOf(key));
      return value ? ownCopy(value) : null;
    });
  }

  async *range(space: Space, from: Buffer, until: Buffer) {
    this.assertOpen();
    const entries = new Map(this.contents[space]);
    for (const key of keysWithin(entries, from, until).sort()) {
      yield { key: Buffer.from(key, 'latin1'), value: ownCopy(entries.get(key) as Buffer) };
    }
  }

  async purge() {
    this.step('purge');
  }

  discard(space: Space, ranges: KeyRange[]) {
    return this.write(space, ranges.map(deletion));
  }

  async diskBytes() {
    const values = Object.values(this.contents).flatMap((entries) => [...entries.values()]);
    return values.reduce((bytes, value) => bytes + value.length, 0);
  }

  async close() {
    this.gone = true;
  }

  private step(step: 'write' | 'sync' | 'purge') {
    this.assertOpen();
    this.steps++;
    this.beforeStep(step);
    this.assertOpen();
    if (this.failure) throw this.failure;
  }

  private assertOpen() {
    if (this.gone) throw new Error('the store has crashed or is closed');
  }
}

/** Like RocksDB's values, it starts its own ArrayBuffer. */
const ownCopy = (value: Buffer) => Buffer.from(new Uint8Array(value).buffer);
