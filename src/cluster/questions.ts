/** Evidence, scans and validation: what each shard answers, and how the answers make one. */
import { crc32c } from '@node-rs/crc32';
import { evidenceFor } from '../collisions/evidence.js';
import { allDropped } from '../collisions/ranking.js';
import { scanStored, validateLists } from '../collisions/scan-stored.js';
import { COMPANIONS, DEFAULT_MAX_MISMATCHES, LOCATIONS, WATCHES } from '../collisions/schema.js';
import type { ScanOptions, ScanResult, TopRow } from '../collisions/types.js';
import type { Chunk, EngineApi, Entities, Snapshot } from '../engine/api.js';
import { MAX_DIFFERENCES, type Validation } from '../service/api.js';
import { bestOf, rowsOf } from './merger.js';
import type { Head, Question, Ranked } from './messages.js';
import { homeOf } from './placement.js';

export interface ScanPart extends ScanResult {
  /** How many of `records` are the scanned object's, which every shard counts. */
  shared: number;
}

export interface ValidationPart extends Omit<Validation, 'ok'> {
  /** For each watched object, what this shard holds of it. */
  copies: [string, Digest][];
}

interface Digest {
  records: number;
  checksum: number;
}

/** It takes its turn in the engine's queue before it first waits. */
export async function answerOnShard(
  engine: EngineApi,
  question: Question,
  shard: number,
  shards: number,
): Promise<unknown> {
  if (question.kind === 'evidence') return evidenceFor(engine, question.no, question.candidate);
  const [snapshot, trail] = await engine.read(async (reader) => {
    const trail = question.kind === 'scan' ? await reader.select(LOCATIONS, { no: question.no }) : [];
    return [await reader.snapshot([LOCATIONS, WATCHES, COMPANIONS]), trail] as const;
  });
  try {
    if (question.kind === 'validate') {
      const { checked, differences } = await validateLists(snapshot, question.watches);
      return {
        checked,
        differences: differences.slice(0, MAX_DIFFERENCES),
        copies: await digestCopies(snapshot),
      } satisfies ValidationPart;
    }
    const own = onlyOf(snapshot, (no) => no === question.no || homeOf(no, shards) === shard);
    const result = await scanStored(own, question.no, false, question.options);
    const [scanned, visible] = [result.document.window, snapshot.window(LOCATIONS)];
    const isCounted = (time: number): boolean =>
      !!scanned &&
      !!visible &&
      time >= Date.parse(scanned.from) &&
      time < Math.min(Date.parse(scanned.until), visible.until);
    return {
      ...result,
      shared: trail.filter(({ ct }) => isCounted(Date.parse(ct as string))).length,
    } satisfies ScanPart;
  } finally {
    snapshot.release();
  }
}

export function joinScans(parts: ScanPart[], options: ScanOptions, { version, catchingUp }: Head): ScanResult {
  const ranked = ({ no, collisions, mismatches }: Omit<TopRow, 'rank'>): Ranked => [no, collisions, mismatches];
  const top = rowsOf(
    bestOf(
      parts.map(({ document }) => document.top.map(ranked)),
      options.limit,
    ),
  );
  const records = parts.reduce((sum, part) => sum + part.records - part.shared, parts[0].shared);
  const dropped = parts.flatMap(({ empty }) => (empty?.reason === 'all-dropped' ? [empty] : []));
  let empty = top.length > 0 ? null : parts[0].empty;
  if (empty && dropped.length > 0) {
    const [{ rank: _, ...best }] = rowsOf(bestOf([dropped.map(({ best }) => ranked(best))]));
    const count = dropped.reduce((sum, part) => sum + part.dropped, 0);
    empty = allDropped(count, best, options.maxMismatches ?? DEFAULT_MAX_MISMATCHES);
  }
  return { document: { ...parts[0].document, version, catchingUp, top }, empty, records };
}

/** `parts` are in order of shard. A copy that is not what its home shard holds is a difference too. */
export function joinValidations(parts: ValidationPart[]): Validation {
  const copies = parts.map((part) => new Map(part.copies));
  const differences = parts.flatMap((part, shard) => [
    ...part.differences.map((difference) => ({ ...difference, shard })),
    ...part.copies.flatMap(([watched, live]) => {
      const expected = copies[homeOf(watched, parts.length)].get(watched) ?? null;
      const isSame = live.records === expected?.records && live.checksum === expected.checksum;
      return isSame ? [] : [{ view: LOCATIONS, watched, shard, live, expected }];
    }),
  ]);
  return {
    ok: differences.length === 0,
    checked: parts[0].checked,
    differences: differences.slice(0, MAX_DIFFERENCES),
  };
}

async function digestCopies(snapshot: Snapshot): Promise<[string, Digest][]> {
  const { words } = snapshot;
  const digests = new Map<number, Digest>();
  for await (const { count, columns } of snapshot.scan(WATCHES)) {
    for (let row = 0; row < count; row++) digests.set(columns[0][row], { records: 0, checksum: 0 });
  }
  for await (const { count, columns } of snapshot.scan(LOCATIONS)) {
    const [no, ct, lac, ci] = columns;
    for (let row = 0; row < count; row++) {
      const digest = digests.get(no[row]);
      if (!digest) continue;
      digest.records++;
      digest.checksum = (digest.checksum + crc32c(`${ct[row]}\0${words.text(lac[row])}\0${words.text(ci[row])}`)) >>> 0;
    }
  }
  return Array.from(digests, ([word, digest]) => [words.text(word), digest]);
}

/** A snapshot of `locations` that has only some objects' records. */
function onlyOf(snapshot: Snapshot, isKept: (no: string) => boolean): Snapshot {
  const verdicts = new Int8Array(snapshot.words.textCount);
  const keeps = (word: number): boolean => {
    verdicts[word] ||= isKept(snapshot.words.text(word)) ? 1 : -1;
    return verdicts[word] > 0;
  };
  async function* scan(...parameters: Parameters<Snapshot['scan']>): AsyncIterable<Chunk> {
    for await (const { count, columns, weights } of snapshot.scan(...parameters)) {
      const kept = (column: Float64Array): Float64Array => {
        const cells = new Float64Array(count);
        let length = 0;
        for (let row = 0; row < count; row++) if (keeps(columns[0][row])) cells[length++] = column[row];
        return cells.subarray(0, length);
      };
      const keptWeights = kept(weights);
      yield { count: keptWeights.length, columns: columns.map(kept), weights: keptWeights };
    }
  }
  async function* entities(...parameters: Parameters<Snapshot['entities']>): AsyncIterable<Entities> {
    for await (const all of snapshot.entities(...parameters)) {
      const isListed = (_: number, index: number): boolean => index < all.count && keeps(all.words[index]);
      const words = all.words.filter(isListed);
      const [starts, ends] = [all.starts.filter(isListed), all.ends.filter(isListed)];
      yield { count: words.length, words, starts, ends, column: (column) => all.column(column) };
    }
  }
  return { ...snapshot, scan, entities };
}
