/** The engine on RocksDB in a new folder, with every write synced. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { EngineApi, Change as EngineChange } from '../../dist/engine/api.js';
import { Engine } from '../../dist/engine/engine.js';
import { ABSENT, type Batch, Op } from '../../dist/rows/batch.js';
import { TextPool } from '../../dist/rows/text-pool.js';
import { NULL, type SqlType, type TableSchema } from '../../dist/rows/types.js';
import { RocksStore } from '../../dist/store/rocks-store.js';
import type { Answer, Cell } from './answers.js';
import { type Change, type Example, type Row, sqlOf, steps, type Workload } from './example.js';

/** Writes that queue up share a commit. */
export const WRITES_IN_FLIGHT = 4;
const MEMORY_BYTES = 2 ** 31;

export interface Run {
  changes: number;
  seconds: number;
  answer: Answer;
}

export async function withEngine<Result>(
  example: Example,
  use: (engine: EngineApi) => Promise<Result>,
  maxJoined?: number,
): Promise<Result> {
  const data = await mkdtemp(join(tmpdir(), 'cotrail-bench-'));
  try {
    const store = await RocksStore.open(data);
    const engine = await Engine.open({ store, memoryBytes: MEMORY_BYTES, now: Date.now, maxJoined });
    try {
      await engine.write([{ kind: 'sql', sql: sqlOf(example) }]);
      return await use(engine);
    } finally {
      await engine.close();
    }
  } finally {
    await rm(data, { recursive: true });
  }
}

/** In a keyed table, a delete gives only the key, and an update only the key and what changed. */
function batchOf(table: TableSchema, changes: Change[], texts: string[]): Batch {
  const pool = new TextPool();
  const columns = table.columns.map(({ type }, column) => {
    const isNeeded = table.primaryKey?.includes(column) ?? true;
    return Float64Array.from(changes, ({ removed, added }) => {
      const word = ((added ?? removed) as Row).words[column];
      if (!isNeeded && removed?.words[column] === word) return ABSENT;
      return type.kind === 'text' ? pool.internText(texts[word]) : word;
    });
  });
  const ops = Uint8Array.from(changes, ({ removed, added }) => (!added ? Op.delete : removed ? Op.update : Op.upsert));
  return { table: table.name, count: changes.length, columns, ops, texts: pool.toTexts() };
}

/** One write for each step of the stream. */
export function prepareWrites(engine: EngineApi, workload: Workload, changes: number): EngineChange[][] {
  return Array.from(steps(workload, changes), (step) =>
    engine.catalog.tables.flatMap((table): EngineChange[] => {
      const own = step.filter((change) => change.table === table.name);
      return own.length > 0 ? [{ kind: 'rows', batch: batchOf(table, own, workload.example.texts) }] : [];
    }),
  );
}

/** Sends writes until the budget is spent. The time runs until the last one sent is durable. */
export async function timeWrites(
  engine: EngineApi,
  writes: EngineChange[][],
  budgetSeconds = Number.POSITIVE_INFINITY,
): Promise<{ sent: number; seconds: number }> {
  gc?.();
  const start = performance.now();
  const elapsed = (): number => (performance.now() - start) / 1000;
  const inFlight: Promise<unknown>[] = [];
  let sent = 0;
  do {
    inFlight.push(engine.write(writes[sent++]));
    if (inFlight.length === WRITES_IN_FLIGHT) await inFlight.shift();
  } while (sent < writes.length && elapsed() < budgetSeconds);
  await Promise.all(inFlight);
  return { sent, seconds: elapsed() };
}

async function answerOf(engine: EngineApi, view: string): Promise<Answer> {
  const columns = engine.catalog.views.find(({ name }) => name === view)?.plan.columns ?? [];
  const snapshot = await engine.read((reader) => reader.snapshot([view]));
  const cellOf = (type: SqlType, word: number): Cell => {
    if (word === NULL) return null;
    if (type.kind === 'text') return snapshot.words.text(word);
    return type.kind === 'date' || type.kind === 'timestamp' ? word : Number(snapshot.words.value(type, word));
  };
  const answer: Answer = [];
  for await (const chunk of snapshot.scan(view)) {
    for (let row = 0; row < chunk.count; row++) {
      const cells = columns.map(({ type }, column) => cellOf(type, chunk.columns[column][row]));
      for (let copy = 0; copy < chunk.weights[row]; copy++) answer.push(cells);
    }
  }
  snapshot.release();
  return answer;
}

export function runCotrail(
  workload: Workload,
  changes: number,
  { maxJoined, budgetSeconds }: { maxJoined?: number; budgetSeconds?: number } = {},
): Promise<Run> {
  const { example, batchSize } = workload;
  const run = async (engine: EngineApi): Promise<Run> => {
    const { sent, seconds } = await timeWrites(engine, prepareWrites(engine, workload, changes), budgetSeconds);
    return { changes: Math.min(changes, sent * batchSize), seconds, answer: await answerOf(engine, example.view) };
  };
  return withEngine(example, run, maxJoined);
}
