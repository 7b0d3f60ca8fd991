/**
 * Turns the changes of `companions` and `watches` into updates for `TopLists`, which may be on another thread.
 * Thousands of lists can change in one commit, so rows travel as integers, and a text travels only when it is new.
 */
import type { Chunk, EngineApi } from '../engine/api.js';
import { NULL } from '../rows/types.js';
import type { Bounds } from './bounds.js';
import { COMPANIONS, LOCATIONS, WATCHES } from './schema.js';
import type { Watch } from './types.js';

/** The note that is present while lists are provisional. As a note it has a position, and so a version. */
export const CATCHING_UP = 'catching-up';

/** Objects are known by the engine's text numbers, which stay put for as long as a row holds them. */
export interface ListUpdate {
  position: number;
  catchingUp: boolean;
  window: Bounds | null;
  /** New and changed watches. */
  watches: [number, Watch][];
  unwatched: string[];
  /** Candidates that were in no list before, and those that are in none now. */
  names: [number, string][];
  forgotten: number[];
  /** Pairs of watched and rank. They go before `added` comes. */
  removed: Int32Array;
  /** Rows of watched, rank, candidate, collisions and mismatches. */
  added: Int32Array;
}

export class ListFeed {
  readonly watched = new Set<string>();
  /** By text number: how many rows have that candidate. */
  private listings = new Int32Array(0);

  private constructor(private readonly engine: EngineApi) {}

  /** Publishes what is stored, then an update for every commit. */
  static start(engine: EngineApi, publish: (update: ListUpdate) => void): Promise<ListFeed> {
    const feed = new ListFeed(engine);
    return engine.read(async (reader) => {
      const { position } = reader;
      const snapshot = await reader.snapshot([WATCHES, COMPANIONS]);
      try {
        publish(feed.update(position));
        for await (const chunk of snapshot.scan(WATCHES)) publish(feed.update(position, chunk));
        for await (const chunk of snapshot.scan(COMPANIONS)) publish(feed.update(position, undefined, chunk));
      } finally {
        snapshot.release();
      }
      engine.follow([WATCHES, COMPANIONS], ({ position, changes }) =>
        publish(feed.update(position, changes.get(WATCHES), changes.get(COMPANIONS))),
      );
      return feed;
    });
  }

  private update(position: number, watches?: Chunk, companions?: Chunk): ListUpdate {
    return {
      position,
      catchingUp: this.engine.notes.has(CATCHING_UP),
      window: this.engine.window(LOCATIONS),
      ...this.watchChanges(watches ?? NO_ROWS),
      ...this.rowChanges(companions ?? NO_ROWS),
    };
  }

  private watchChanges({ count, columns, weights }: Chunk): Pick<ListUpdate, 'watches' | 'unwatched'> {
    const { words } = this.engine;
    const [no, bound, label] = columns;
    const watches: ListUpdate['watches'] = [];
    const gone = new Set<string>();
    for (let row = 0; row < count; row++) if (weights[row] < 0) gone.add(words.text(no[row]));
    for (let row = 0; row < count; row++) {
      if (weights[row] < 0) continue;
      const name = words.text(no[row]);
      const text = label[row] === NULL ? null : words.text(label[row]);
      watches.push([no[row], { no: name, maxMismatches: bound[row], label: text }]);
      this.watched.add(name);
      gone.delete(name);
    }
    for (const name of gone) this.watched.delete(name);
    return { watches, unwatched: [...gone] };
  }

  private rowChanges({
    count,
    columns,
    weights,
  }: Chunk): Pick<ListUpdate, 'names' | 'forgotten' | 'removed' | 'added'> {
    const { words } = this.engine;
    if (this.listings.length < words.textCount) {
      const grown = new Int32Array(words.textCount * 2);
      grown.set(this.listings);
      this.listings = grown;
    }
    const { listings } = this;
    const [watched, rank, candidate, collisions, mismatches] = columns;
    let additions = 0;
    for (let row = 0; row < count; row++) if (weights[row] > 0) additions++;
    const added = new Int32Array(additions * 5);
    const removed = new Int32Array((count - additions) * 2);
    const names: ListUpdate['names'] = [];
    const forgotten: number[] = [];
    for (let row = 0, at = 0; row < count; row++) {
      if (weights[row] < 0) continue;
      const word = candidate[row] | 0;
      if (listings[word]++ === 0) names.push([word, words.text(word)]);
      added[at++] = watched[row];
      added[at++] = rank[row];
      added[at++] = word;
      added[at++] = collisions[row];
      added[at++] = mismatches[row];
    }
    for (let row = 0, at = 0; row < count; row++) {
      if (weights[row] > 0) continue;
      if (--listings[candidate[row] | 0] === 0) forgotten.push(candidate[row]);
      removed[at++] = watched[row];
      removed[at++] = rank[row];
    }
    return { names, forgotten, removed, added };
  }
}

const NO_ROWS: Chunk = { count: 0, columns: [], weights: new Float64Array(0) };
