/** An example is a stream of changes to its tables, and the same view as a plan for db-ivm. */
import { readFileSync } from 'node:fs';
import type { IStreamBuilder } from '@tanstack/db-ivm';
import { type Random, seededRandom } from '../../dist/workload/random.js';
import type { Answer } from './answers.js';

export const DELETE_SHARE = 0.2;
const UPDATE_SHARE = 0.2;
export const DAY_MS = 86_400_000;

export interface Row {
  /** Tells equal rows apart, for the peers. */
  serial: number;
  /** As the engine keeps values. A text is its position in the example's `texts`. */
  words: number[];
}

/** An insert, a delete or, with both rows, an update. */
export interface Change {
  table: string;
  removed?: Row;
  added?: Row;
}

export interface Example {
  /** The file in schemas/examples. */
  name: string;
  view: string;
  /** How many leading columns identify a row of the view. */
  keyColumns: number;
  texts: string[];
  stream(random: Random): () => Change;
  /** Builds the graph, and returns the way to read its answer. */
  dbIvm(input: (table: string) => IStreamBuilder<Row>): () => Answer;
  /** What to know when reading db-ivm's figure. */
  dbIvmNote?: string;
}

export interface Workload {
  example: Example;
  seed: number;
  batchSize: number;
}

export const sqlOf = ({ name }: Example): string =>
  readFileSync(new URL(`../../schemas/examples/${name}.sql`, import.meta.url), 'utf8');

/** The first `changes` of the stream, in batches. They are the same at every call. */
export function* steps({ example, seed, batchSize }: Workload, changes: number): Generator<Change[]> {
  const next = example.stream(seededRandom(seed));
  for (let left = changes; left > 0; left -= batchSize) yield Array.from({ length: Math.min(left, batchSize) }, next);
}

export const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, at) => `${prefix}-${at}`);

export const below = (random: Random, limit: number): number => Math.floor(random() * limit);

/** Favours low numbers: the first tenth is drawn nearly half of the time. */
export const skewed = (random: Random, limit: number): number => Math.floor(random() ** 3 * limit);

/** Changes to one table. Deletes and updates favour recent rows, but reach all. No `update` means no updates. */
export function changesTo(
  table: string,
  random: Random,
  insert: () => number[],
  update?: (words: number[]) => number[],
): () => Change {
  const live: Row[] = [];
  let serial = 0;
  return () => {
    const draw = random();
    if (live.length === 0 || draw >= DELETE_SHARE + (update ? UPDATE_SHARE : 0)) {
      const added = { serial: serial++, words: insert() };
      live.push(added);
      return { table, added };
    }
    const at = live.length - 1 - skewed(random, live.length);
    const removed = live[at];
    if (update && draw >= DELETE_SHARE) {
      live[at] = { serial: serial++, words: update(removed.words) };
      return { table, removed, added: live[at] };
    }
    live[at] = live[live.length - 1];
    live.pop();
    return { table, removed };
  };
}
