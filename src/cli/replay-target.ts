/** Where `replay` writes: a running server, or a data folder that it opens itself. */
import { createHash } from 'node:crypto';
import { type Counts, sumOf } from '../engine/status.js';
import { csvHeader, RowEncoder } from '../formats/encode.js';
import type { Batch } from '../rows/batch.js';
import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import type { TableSchema } from '../rows/types.js';
import type { WriteOptions } from '../service/api.js';
import { Client, path } from './client.js';

export interface Target {
  table: TableSchema;
  /** Lists are marked `catchingUp` while `work` runs. */
  backfilling<T>(work: () => Promise<T>): Promise<T>;
  /** Does all that can be done ahead of time, and returns the write itself. */
  prepare(batch: Batch, options: Pick<WriteOptions, 'history' | 'idempotencyKey'>): () => Promise<Counts>;
  close(): Promise<void>;
}

/** Far below the server's limit, so that a replay never holds up the live feed for long. */
const BODY_BYTES = 4 * 2 ** 20;

/** Such rows only join a set, so their order cannot matter. */
const areBareKeys = (table: TableSchema, batch: Batch): boolean =>
  batch.ops === null && table.primaryKey?.length === table.columns.length;

export async function serverTarget(url: string, name: string): Promise<Target> {
  const client = new Client(url);
  const table = await client.call<TableSchema>('GET', path`/v1/tables/${name}`);
  return {
    table,
    backfilling: (work) => client.backfilling(work),
    prepare(batch, { history, idempotencyKey }) {
      // CSV is half the size, but has no way to tell a NULL from a value that was not given.
      const isCsv = areBareKeys(table, batch);
      const header = Buffer.from(isCsv ? csvHeader(table) : '');
      const pieces = [...new RowEncoder(table, batch, isCsv ? 'csv' : 'json').pieces(BODY_BYTES)];
      return async () => {
        const counts: Counts[] = [];
        for (const [index, piece] of pieces.entries()) {
          const headers = {
            'content-type': isCsv ? 'text/csv' : 'application/x-ndjson',
            ...(idempotencyKey ? { 'idempotency-key': `${idempotencyKey}-${index}` } : {}),
          };
          const call = { query: { history, reading: 'none' }, headers, body: Buffer.concat([header, piece]) };
          counts.push(await client.call<Counts>('POST', path`/v1/tables/${name}/rows`, call));
        }
        return sumOf(counts);
      };
    },
    close: async () => {},
  };
}

export async function folderTarget(data: string, name: string): Promise<Target> {
  const { openService } = await import('../service/open.js');
  const service = await openService({ data });
  const { tables } = service.catalog;
  const table = tables.find((candidate) => candidate.name === name);
  if (!table) {
    await service.close();
    throw new Refusal(
      'not-found',
      `there is no table ${quoted(name)}, only ${tables.map((other) => other.name).join(', ')}`,
    );
  }
  const caller = { actor: 'local', route: 'cotrail replay' };
  return {
    table,
    backfilling: (work) => work(),
    prepare: (batch, options) => () => service.write([batch], { ...options, caller }),
    close: () => service.close(),
  };
}

/** Writes the batches in order, reading the next while the last is applied. `file` tells which input each is from. */
export async function writeAll(
  target: Target,
  steps: AsyncIterable<{ batch: Batch; file?: object }>,
  history: boolean,
): Promise<Counts> {
  let total = sumOf([]);
  const keyOf = target.table.primaryKey ? () => undefined : contentKeys();
  const inFlight: Promise<void>[] = [];
  let lastWasBare = false;
  try {
    for await (const { batch, file } of steps) {
      if (batch.count === 0) continue;
      const isBare = history && areBareKeys(target.table, batch);
      const write = target.prepare(batch, { history, idempotencyKey: keyOf(batch, file) });
      while (inFlight.length > (isBare && lastWasBare ? 1 : 0)) await inFlight.shift();
      lastWasBare = isBare;
      const written = write().then((counts) => {
        total = sumOf([total, counts]);
      });
      // Its failure is met when its turn comes.
      written.catch(() => {});
      inFlight.push(written);
    }
    await Promise.all(inFlight);
  } finally {
    await Promise.allSettled(inFlight);
  }
  return total;
}

/** A table with no key would count a second replay, so each write is named after all that its input has held so far. */
function contentKeys(): (batch: Batch, file?: object) => string {
  let last = { file: undefined as object | undefined, key: '' };
  return ({ table, columns, ops, texts }, file) => {
    const hash = createHash('sha256').update(`${table}\n${file === last.file ? last.key : ''}`);
    for (const part of [...columns, ops ?? '', texts.ends, texts.bytes]) hash.update(part);
    last = { file, key: hash.digest('hex') };
    return last.key;
  };
}
