/**
 * A checkpoint is one atomic write: a manifest that names every run, with the dictionary pages and notes
 * that changed. The runs were written before it, so until it lands the last checkpoint stands whole.
 */
import { createHash } from 'node:crypto';
import { describeProgram } from '../compiler/describe.js';
import { columnsOfWords } from '../compiler/program.js';
import type { Dataflow } from '../runtime/dataflow.js';
import { DICTIONARY_KEYS, forEachNumber } from '../runtime/dictionary.js';
import { isBlockKey, rangesOf, runsFrom } from '../runtime/maps/run-keys.js';
import { runsIn, type SavedMap, type StoredMap } from '../runtime/maps/stored-map.js';
import { EMPTY_CATALOG, withDefinitions } from '../sql/request.js';
import { deletion, type KeyRange, type Space, type Store } from '../store/store.js';
import { fillAtOnce } from './fill.js';
import { LOG_KEYS } from './log.js';
import { NOTE_KEYS } from './notes.js';
import type { State } from './state.js';
import type { TableFacts } from './table.js';

interface Manifest {
  position: number;
  nextRun: number;
  /** Runs that may be in the store, and that it does not need. */
  garbage: number[];
  textCount: number;
  definitions: string[];
  tables: (TableFacts & { maps: SavedMap[] })[];
  views: { fingerprint: string; maps: SavedMap[] }[];
}

const MANIFEST_KEYS = { from: Buffer.from('m'), until: Buffer.from('m\0') };
/** Goes into every fingerprint. Raise it when an operator changes what it keeps in its maps. */
const OPERATOR_VERSION = 1;

/** The one that `endsPurge` frees every text that nothing holds, however few there are. */
export async function saveCheckpoint(state: State, endsPurge: boolean): Promise<void> {
  const { store, pager, dictionary, notes, catalog } = state;
  const save = async (maps: StoredMap[]): Promise<SavedMap[]> => {
    const saved: SavedMap[] = [];
    for (const map of maps) {
      saved.push(await map.save());
      await pager.runs.flushSoon();
    }
    return saved;
  };
  const tables: Manifest['tables'] = [];
  for (const { clock, streak, counts, sliceRows, maps } of state.tables.values()) {
    tables.push({ clock, streak, counts, sliceRows: [...sliceRows], maps: await save(maps) });
  }
  const views: Manifest['views'] = [];
  for (const view of state.views.values()) {
    views.push({ fingerprint: fingerprintOf(view), maps: await save(view.maps) });
  }
  await pager.runs.flush();

  await dictionary.sweep(endsPurge, (mark) => markHeld(state, mark));
  dictionary.freeUnused(state.holds);
  const unfinished = state.unfinished.flatMap(({ maps }) => maps).flatMap(runsOf);
  const manifest: Manifest = {
    ...{ position: state.position, nextRun: pager.runs.nextRun, textCount: dictionary.pool.size, tables, views },
    garbage: [...pager.runs.unneeded, ...unfinished],
    definitions: [...catalog.tables, ...catalog.views].map(({ definition }) => definition),
  };
  await store.write('state', [
    { kind: 'put', key: MANIFEST_KEYS.from, value: Buffer.from(JSON.stringify(manifest)) },
    ...dictionary.unsavedPages(),
    ...notes.unsavedBuckets(),
  ]);
  await store.sync();
  pager.runs.markSaved(state.holds);
  dictionary.markSaved();
  notes.markSaved();
  await store.write('log', [deletion(LOG_KEYS)]);
}

/** Returns whether any view had to be made again. */
export async function loadCheckpoint(state: State): Promise<boolean> {
  const { store, pager } = state;
  const manifest = await readManifest(store);
  pager.runs.nextRun = manifest.nextRun;
  pager.runs.garbage = manifest.garbage;
  // Runs that were evicted after the checkpoint will be made again by the log.
  await store.write('runs', [deletion(runsFrom(manifest.nextRun))]);
  await state.dictionary.restoreTexts(store, manifest.textCount);
  await state.notes.restore(store);
  return restoreFrom(manifest, state);
}

/** Forgets the rows that came after the checkpoint. Notes stay, texts keep their numbers, and open snapshots their runs. */
export async function returnToCheckpoint(state: State): Promise<void> {
  const { pager } = state;
  const manifest = await readManifest(state.store);
  for (const view of state.views.values()) view.drop();
  for (const map of state.maps) map.dropAll();
  Object.assign(state, { catalog: EMPTY_CATALOG, tables: new Map(), views: new Map(), unfinished: [] });
  pager.forgetRequests();
  await pager.runs.flush();
  await restoreFrom(manifest, state);
  const inUse = new Set(state.maps.flatMap(runsOf));
  pager.runs.garbage = pager.runs.garbage.filter((run) => !inUse.has(run));
}

async function readManifest(store: Store): Promise<Manifest> {
  const [saved] = await store.get('state', [MANIFEST_KEYS.from]);
  if (saved) return JSON.parse(saved.toString());
  return { position: 0, nextRun: 0, garbage: [], textCount: 0, definitions: [], tables: [], views: [] };
}

async function restoreFrom(manifest: Manifest, state: State): Promise<boolean> {
  const { store, pager } = state;
  state.position = manifest.position;
  await state.dictionary.restoreUses(store);
  let catalog = EMPTY_CATALOG;
  for (const definition of manifest.definitions) catalog = await withDefinitions(catalog, definition);
  await state.install(state.prepare(catalog));

  const restore = (maps: StoredMap[], from: SavedMap[]): Promise<unknown> =>
    Promise.all(maps.map((map, at) => map.restore(from[at])));
  for (const [index, table] of [...state.tables.values()].entries()) {
    const { maps, sliceRows, ...facts } = manifest.tables[index];
    Object.assign(table, facts, { sliceRows: new Map(sliceRows) });
    await restore(table.maps, maps);
  }
  // A view's maps can always be made again from the tables, so the compiler is free to change between releases.
  const outdated: Dataflow[] = [];
  for (const [index, view] of [...state.views.values()].entries()) {
    const { fingerprint, maps } = manifest.views[index];
    if (fingerprint === fingerprintOf(view)) await restore(view.maps, maps);
    else {
      outdated.push(view);
      pager.runs.garbage = pager.runs.garbage.concat(maps.flatMap(runsIn));
    }
  }
  await fillAtOnce(state, state, outdated);
  return outdated.length > 0;
}

/** The entries of the checkpoint that was just saved. Those that later checkpoints overwrite are read at once. */
export async function entriesOfCheckpoint(state: State): Promise<() => AsyncGenerator<{ key: Buffer; value: Buffer }>> {
  const { store } = state;
  const overwritten: { key: Buffer; value: Buffer }[] = [];
  for await (const entry of entriesIn(store, 'state', [MANIFEST_KEYS, DICTIONARY_KEYS, NOTE_KEYS]))
    overwritten.push(entry);
  // The maps may have merged some of their runs since.
  const { tables, views } = await readManifest(store);
  const runs = rangesOf([...tables, ...views].flatMap(({ maps }) => maps.flatMap(runsIn)));
  return async function* () {
    yield* overwritten;
    yield* entriesIn(store, 'runs', runs);
  };
}

/** Where one of those entries belongs. */
export const spaceOf = (key: Buffer): Space => (isBlockKey(key) ? 'runs' : 'state');

async function* entriesIn(
  store: Store,
  space: Space,
  ranges: KeyRange[],
): AsyncGenerator<{ key: Buffer; value: Buffer }> {
  for (const { from, until } of ranges) yield* store.range(space, from, until);
}

async function markHeld(state: State, mark: (id: number) => void): Promise<void> {
  for (const map of [...state.views.values(), ...state.unfinished].flatMap(({ maps }) => maps)) {
    const columns = columnsOfWords(map.spec);
    for (const slice of map.partitions.keys()) {
      for await (const rows of map.scan(slice)) forEachNumber(rows, columns, mark);
    }
  }
}

const fingerprintOf = ({ program }: Dataflow): string =>
  createHash('sha256')
    .update(`${OPERATOR_VERSION}\n${describeProgram(program)}`)
    .digest('base64url');

const runsOf = (map: StoredMap): number[] =>
  [...map.partitions.values()].flatMap(({ runs }) => runs.map(({ id }) => id));
