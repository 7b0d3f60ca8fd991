/** The service as the main thread sees it: the published lists, and a bounded queue to the engine's thread. */
import type { TopLists } from '../collisions/top-lists.js';
import type { Batch } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import type { Remote } from '../runtime/threads.js';
import type { Catalog } from '../sql/plan.js';
import type { AuditEvent, Service } from './api.js';
import type { Core, CoreEvent } from './core.js';
import type { Step } from './streams.js';
import { ViewFollowers } from './view-followers.js';

export const MAX_QUEUED_BYTES = 256 * 2 ** 20;
/** What a write counts for besides its rows or its SQL, so that small ones are bounded too. */
const BYTES_A_WRITE = 8192;
const REPEATED_QUERY_MS = 60_000;

/** The published documents. `apply` returns the watches that have a new version, or are gone. */
export type Lists<Update> = Pick<TopLists, 'watches' | 'watchOf' | 'document' | 'json'> & {
  apply(update: Update): string[];
};

export interface Facade<Update> {
  service: Service;
  onEvent(event: CoreEvent<Update>): void;
  /** From now on the lists would be stale, so reads fail too. */
  onDeath(cause: Refusal): void;
}

export function createFacade<Update>(
  call: Remote<Core>,
  lists: Lists<Update>,
  close: () => Promise<void>,
): Facade<Update> {
  const topListeners = new Set<(watched: string[]) => void>();
  const catalogListeners = new Set<() => void>();
  const queued = new Set<Promise<unknown>>();
  let catalog: Catalog = { tables: [], views: [] };
  let death: Refusal | undefined;
  let queuedBytes = 0;
  let closed: Promise<void> | undefined;
  let recentQueries = { since: 0, entries: new Map<string, Promise<void>>() };

  const { promise: failed, resolve: fail } = Promise.withResolvers<Refusal>();

  function onDeath(cause: Refusal): void {
    death = cause;
    fail(cause);
  }

  function published(): Lists<Update> {
    if (death) throw death;
    return lists;
  }

  async function queue<Result>(bytes: number, write: () => Promise<Result>): Promise<Result> {
    if (closed) throw new Refusal('unavailable', 'cotrail is stopping');
    if (queuedBytes > 0 && queuedBytes + bytes + BYTES_A_WRITE > MAX_QUEUED_BYTES) {
      throw new Refusal('overloaded', 'too many writes are waiting for the engine. Try again shortly.');
    }
    queuedBytes += bytes + BYTES_A_WRITE;
    const written = write();
    queued.add(written);
    return written.finally(() => {
      queued.delete(written);
      queuedBytes -= bytes + BYTES_A_WRITE;
    });
  }

  function audit(event: AuditEvent): Promise<void> {
    const record = (): Promise<void> => queue(0, () => call('audit', [event]));
    if (event.action !== 'query') return record();
    if (Date.now() - recentQueries.since > REPEATED_QUERY_MS) recentQueries = { since: Date.now(), entries: new Map() };
    const { entries } = recentQueries;
    const key = JSON.stringify(event);
    let recorded = entries.get(key);
    if (!recorded) {
      recorded = record();
      entries.set(key, recorded);
      recorded.catch(() => entries.delete(key));
    }
    return recorded;
  }

  /** Not a generator, which would not end the stream if it was given up before its first item. */
  function itemsFrom<Item, Shown>(first: Step<Item>, show: (item: Item) => Shown): AsyncIterable<Shown> {
    let [step, fresh] = [first, true];
    const iterator: AsyncIterator<Shown> = {
      async next() {
        if (!fresh && step.stream === null) return { done: true, value: undefined };
        if (!fresh) step = (await call('nextItem', [step.stream as number])) as Step<Item>;
        fresh = false;
        return { done: false, value: show(step.item) };
      },
      async return() {
        if (step.stream !== null) await call('endStream', [step.stream]);
        return { done: true, value: undefined };
      },
    };
    return { [Symbol.asyncIterator]: () => iterator };
  }

  const followers = new ViewFollowers({
    setFollowed: (view, followed) => call('setFollowed', [view, followed]),
    rows: (view) => service.viewRows(view, {}),
  });

  const service: Service = {
    get catalog() {
      return catalog;
    },
    failed,
    write(batches, options = {}) {
      const buffers = buffersOf(batches);
      const bytes = buffers.reduce((total, buffer) => total + buffer.byteLength, 0);
      return queue(bytes, () => call('write', [batches, options], buffers));
    },
    moveClock: (table, time) => queue(0, () => call('moveClock', [table, time])),
    sql: (sql, options = {}) => queue(sql.length, () => call('sql', [sql, options])),
    notes: (prefix) => call('notes', [prefix]),
    setBehind: (source, behind) => call('setBehind', [source, behind]),
    async watch(no, settings = {}, options = {}) {
      const created = await queue(0, () => call('watch', [no, settings, options]));
      const document = lists.document(no);
      if (!document) throw new Refusal('conflict', 'the watch was registered, and has since been removed');
      return { created, document };
    },
    unwatch: (no, options = {}) => queue(0, () => call('unwatch', [no, options])),
    erase: (no, options = {}) => queue(0, () => call('erase', [no, options])),
    watches: () => published().watches(),
    top: (no) => published().document(no),
    topJson: (no) => published().json(no),
    onTop: (listener) => subscribe(topListeners, listener),
    evidence: (watched, candidate) => call('evidence', [watched, candidate]),
    scan(no, options = {}) {
      const { maxMismatches = lists.watchOf(no)?.maxMismatches } = options;
      return call('scan', [no, { ...options, maxMismatches }]);
    },
    audit,
    auditTrail: (query = {}) => call('auditTrail', [query]),
    async viewRows(view, query) {
      const first = await call('viewRows', [view, query]);
      return { version: first.item.version, pages: itemsFrom(first, (page) => page.rows) };
    },
    viewSum: (view, column, query) => call('viewSum', [view, column, query]),
    followView: (view, listener) => followers.follow(view, listener),
    viewKey: (view) => call('viewKey', [view]),
    onCatalog: (listener) => subscribe(catalogListeners, listener),
    explain: (view) => call('explain', [view]),
    validate: (watches) => call('validate', [watches]),
    async *backup() {
      yield* itemsFrom(await call('backup', []), (bytes) => bytes);
    },
    status: () => call('status', []),
    close: () => (closed ??= Promise.allSettled(queued).then(close)),
  };

  function onEvent(event: CoreEvent<Update>): void {
    if (event.kind === 'view') followers.publish(event.view, event.event);
    else if (event.kind === 'fault') onDeath(new Refusal('unavailable', event.message));
    else if (event.kind === 'catalog') {
      catalog = event.catalog;
      for (const listener of catalogListeners) listener();
    } else {
      const changed = lists.apply(event.update);
      if (changed.length > 0) for (const listener of topListeners) listener(changed);
    }
  }

  return { service, onEvent, onDeath };
}

function subscribe<Listener>(listeners: Set<Listener>, listener: Listener): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** A Buffer may share its memory with others, so it is copied, not handed over. */
function buffersOf(batches: Batch[]): ArrayBuffer[] {
  const arrays = batches.flatMap(({ columns, ops, texts }) => [...columns, ops ?? [], texts.bytes, texts.ends].flat());
  return [...new Set(arrays.filter((array) => !Buffer.isBuffer(array)).map((array) => array.buffer as ArrayBuffer))];
}
