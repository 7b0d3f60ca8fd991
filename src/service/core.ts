/** The service's half on the engine's thread. All that it takes, returns and emits is plain data. */
import { evidenceFor } from '../collisions/evidence.js';
import { CATCHING_UP, ListFeed, type ListUpdate } from '../collisions/list-feed.js';
import { checkScanOptions } from '../collisions/ranking.js';
import { scanStored, validateLists } from '../collisions/scan-stored.js';
import { COMPANIONS, LOCATIONS, WATCHES } from '../collisions/schema.js';
import type { EngineApi, Snapshot } from '../engine/api.js';
import { Engine } from '../engine/engine.js';
import type { Store } from '../store/store.js';
import {
  type AuditEvent,
  MAX_DIFFERENCES,
  type ScanOptions,
  type ServiceOptions,
  type Validation,
  type ViewQuery,
} from './api.js';
import { backupBytes } from './backup.js';
import { defineAtStart } from './definitions.js';
import { Purger } from './purger.js';
import { Streams } from './streams.js';
import { type FeedEvent, ViewFeed } from './view-feed.js';
import { materializedView, viewPages, viewSum } from './view-reads.js';
import { Writer } from './writer.js';

const DEFAULT_MEMORY_BYTES = 2 * 2 ** 30;

export type CoreEvent<Update = ListUpdate> =
  FeedEvent | { kind: 'lists'; update: Update } | { kind: 'fault'; message: string };
export type CoreOptions = Omit<ServiceOptions, 'data' | 'mustExist'>;
export type Core = Awaited<ReturnType<typeof start>>;

/** It owns the store from here on, and closes it if it fails. Call `tick` about once a second. */
export async function openCore(
  store: Store,
  options: CoreOptions,
  now: () => number,
  emit: (event: CoreEvent) => void,
): Promise<Core> {
  let engine: EngineApi | undefined;
  try {
    const onFault = ({ message }: Error): void => emit({ kind: 'fault', message });
    engine = await Engine.open({ store, memoryBytes: options.memoryBytes ?? DEFAULT_MEMORY_BYTES, now, onFault });
    await defineAtStart(engine, options);
    return await start(engine, options, now, emit);
  } catch (error) {
    await (engine ?? store).close().catch(() => {});
    throw error;
  }
}

async function start(engine: EngineApi, options: CoreOptions, now: () => number, emit: (event: CoreEvent) => void) {
  const views = new ViewFeed(engine, emit);
  const lists = await ListFeed.start(engine, (update) => emit({ kind: 'lists', update }));
  const streams = new Streams();
  const purger = new Purger(engine, now);
  const writer = new Writer(engine, lists.watched, purger, now);
  let closing = false;

  async function withSnapshot<Result>(
    relations: () => string[],
    use: (snapshot: Snapshot, catchingUp: boolean) => Promise<Result>,
  ): Promise<Result> {
    const [snapshot, catchingUp] = await engine.read(
      async (reader) => [await reader.snapshot(relations()), engine.notes.has(CATCHING_UP)] as const,
    );
    return use(snapshot, catchingUp).finally(() => snapshot.release());
  }

  /** A clock is moved only into a new slice, since nothing else could tell. */
  async function keepUp(): Promise<void> {
    await writer.markLists();
    if (options.clock !== 'wall') return;
    const time = now();
    const late = engine.catalog.tables.filter(
      ({ name, window }) => window && time >= (engine.window(name)?.until ?? 0),
    );
    if (late.length > 0) await engine.write(late.map(({ name }) => ({ kind: 'clock', table: name, time })));
  }

  await keepUp();
  return {
    write: writer.write.bind(writer),
    sql: writer.sql.bind(writer),
    watch: writer.watch.bind(writer),
    unwatch: writer.unwatch.bind(writer),
    erase: writer.erase.bind(writer),
    setBehind: writer.setBehind.bind(writer),
    moveClock: writer.moveClock.bind(writer),
    notes: (prefix: string) =>
      engine.read(async () => Object.fromEntries([...engine.notes].filter(([key]) => key.startsWith(prefix)))),
    audit: (event: AuditEvent) => writer.audit.record([event]),
    auditTrail: (query: { object?: string; limit?: number }) => engine.read(async () => writer.audit.trail(query)),

    evidence: (watched: string, candidate: string) => evidenceFor(engine, watched, candidate),
    scan(no: string, options: ScanOptions) {
      checkScanOptions(options);
      return withSnapshot(
        () => [LOCATIONS],
        (snapshot, catchingUp) => scanStored(snapshot, no, catchingUp, options),
      );
    },
    validate: (watches?: string[]) =>
      withSnapshot(
        () => (watches ? [LOCATIONS, WATCHES, COMPANIONS] : storedRelations(engine)),
        (snapshot) => validate(snapshot, watches),
      ),

    viewRows: (view: string, query: ViewQuery) => streams.open(viewPages(engine, view, query)),
    viewSum: (view: string, column: string, query: ViewQuery) => viewSum(engine, view, column, query),
    viewKey(view: string) {
      const { columns } = materializedView(engine.catalog, view).plan;
      return engine.keyOf(view)?.map((column) => columns[column].name) ?? null;
    },
    setFollowed: views.setFollowed.bind(views),
    explain: (view: string) => engine.explain(materializedView(engine.catalog, view).name),
    backup: () => streams.open(backupBytes(engine.backup())),
    nextItem: streams.next.bind(streams),
    endStream: streams.end.bind(streams),

    status: () => engine.status(),
    async tick() {
      if (!closing) await Promise.all([keepUp(), purger.purgeIfDue()]);
    },
    async close() {
      closing = true;
      try {
        await streams.close();
        await purger.close();
      } finally {
        await engine.close();
      }
    },
  };
}

const storedRelations = ({ catalog }: EngineApi): string[] =>
  [...catalog.tables, ...catalog.views.filter((view) => view.materialized)].map(({ name }) => name);

/** `checked` counts watches and other views. With `watches`, only those are checked. */
async function validate(snapshot: Snapshot, watches?: string[]): Promise<Validation> {
  const lists = await validateLists(snapshot, watches);
  const others = snapshot.catalog.views
    .filter((view) => !watches && view.materialized && view.name !== COMPANIONS)
    .map(({ name }) => name);
  const results: Omit<Validation, 'ok'>[] = [lists];
  if (others.length > 0) {
    const { validateViews } = await import('../validation/views.js');
    results.push(await validateViews(snapshot, others));
  }
  const differences = results.flatMap((result) => result.differences).slice(0, MAX_DIFFERENCES);
  return { ok: differences.length === 0, checked: results.reduce((sum, { checked }) => sum + checked, 0), differences };
}
