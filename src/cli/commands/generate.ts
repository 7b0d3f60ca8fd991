import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { Argument, type Command, InvalidArgumentError } from 'commander';
import type { Batch } from '../../rows/batch.js';
import type { TableSchema } from '../../rows/types.js';
import { PROFILES, type ProfileName, SLICE_SECONDS } from '../../workload/profiles.js';
import { DEFAULT_START_MS, sliceCount, type WorkloadOptions } from '../../workload/workload.js';
import { WrongCall } from '../exit.js';
import { timeFlag } from '../file-flags.js';
import { addExamples, addKafkaFlags, type KafkaFlags, wholeNumber } from '../flags.js';
import { counted, withProgress } from '../progress.js';

interface GenerateFlags extends KafkaFlags {
  objects: number;
  days: number;
  seed: number;
  start?: string;
  out?: string;
}

/** One slice has to fit a typed array. */
const MAX_OBJECTS = 50_000_000;

export function register(program: Command): void {
  const command = program
    .command('generate')
    .description('write a seeded workload to standard output, a file or a topic')
    .addArgument(new Argument('<profile>', 'random places, or commuting households').choices(Object.keys(PROFILES)))
    .option('--objects <count>', 'how many objects report', wholeNumber(1, MAX_OBJECTS), 2000)
    .option('--days <days>', 'for how long, such as 7 or 0.5', days, 7)
    .option('--seed <number>', 'the same seed gives the same records', wholeNumber(0, 2 ** 32 - 1), 1)
    .option('--start <time>', `when the first slice begins (default: ${new Date(DEFAULT_START_MS).toISOString()})`)
    .option('-o, --out <file>', 'CSV, or JSON Lines if it ends in .jsonl or with --format json; .gz compresses');
  addKafkaFlags(command).action(generate);
  addExamples(
    command,
    'cotrail generate city --objects 2000 --days 7 > records.csv',
    'cotrail generate uniform --objects 8000 --days 1 --brokers localhost:9092 --format avro',
  );
}

function days(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && sliceCount(Number(text)) > 0 && Number(text) <= 3650) return Number(text);
  throw new InvalidArgumentError('Write a number from 0.01 to 3650.');
}

async function generate(profile: ProfileName, flags: GenerateFlags, command: Command): Promise<void> {
  const { brokers, out } = flags;
  if (brokers && out) throw new WrongCall('write either to a file with --out, or to a topic with --brokers.');
  const startMs = timeFlag('--start', flags.start, {}) ?? DEFAULT_START_MS;
  if (startMs < 0 || startMs >= Date.UTC(2096, 0)) throw new WrongCall('--start must lie from 1970 to 2095.');
  const table = await (await import('../locations-table.js')).locationsTable();
  const batches = batchesWithProgress({ ...flags, profile, startMs });
  if (brokers) {
    const { produceBatches } = await import('../../kafka/feed.js');
    console.error(
      `Sent ${counted(await produceBatches(table, batches, { ...flags, brokers }), 'record')} to ${flags.topic}.`,
    );
    return;
  }
  const byName = /\.(jsonl|ndjson)(\.gz)?$/i.test(out ?? '') ? 'json' : 'csv';
  const format = command.getOptionValueSource('format') === 'default' ? byName : flags.format;
  if (format === 'avro') throw new WrongCall('--format avro is only for a topic.');
  const lines = linesOf(table, batches, format);
  if (!out) await pipeline(lines, process.stdout, { end: false });
  else if (/\.gz$/i.test(out))
    await pipeline(lines, (await import('node:zlib')).createGzip({ level: 1 }), createWriteStream(out));
  else await pipeline(lines, createWriteStream(out));
}

async function* batchesWithProgress(options: WorkloadOptions & { startMs: number }): AsyncGenerator<Batch> {
  const { workloadBatches } = await import('../../workload/batches.js');
  const spanMs = sliceCount(options.days) * SLICE_SECONDS * 1000;
  function* steps(): Generator<{ batch: Batch; done: number }> {
    let newest = options.startMs;
    for (const batch of workloadBatches(options)) {
      newest = Math.max(newest, batch.columns[1][0]);
      yield { batch, done: (newest - options.startMs) / spanMs };
    }
  }
  for await (const { batch } of withProgress('Generating', steps())) yield batch;
}

async function* linesOf(
  table: TableSchema,
  batches: AsyncIterable<Batch>,
  format: 'csv' | 'json',
): AsyncGenerator<Buffer | string> {
  const { csvHeader, RowEncoder } = await import('../../formats/encode.js');
  if (format === 'csv') yield csvHeader(table);
  for await (const batch of batches) yield* new RowEncoder(table, batch, format).pieces(1 << 20);
}
