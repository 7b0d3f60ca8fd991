import type { Command } from 'commander';
import type { ScanOptions, ScanResult } from '../../collisions/types.js';
import type { Batch } from '../../rows/batch.js';
import { WrongCall } from '../exit.js';
import { addFileFlags, type FileFlags, timeFlag } from '../file-flags.js';
import { addExamples, addTargetFlags, duration, type TargetFlags, wholeNumber } from '../flags.js';
import { formatTop, printable, printJson } from '../output.js';
import { withProgress } from '../progress.js';

interface TopFlags extends TargetFlags, FileFlags {
  from?: string;
  slice?: number;
  maxMismatches?: number | 'none';
  limit?: number;
  json?: boolean;
}

export function register(program: Command): void {
  const command = program
    .command('top')
    .description("find any object's companions once, by a scan of files or of stored records")
    .argument('<object>')
    .argument('[files...]', 'CSV or JSON Lines (also gzipped), Parquet or Avro; - is standard input');
  addTargetFlags(command)
    .option('--from <time>', 'where the first slice begins (default: one window before the end)')
    .option('--until <time>', 'leave out records from this time on, and trust every time before it')
    .option('--slice <duration>', "the length of a slice (default: 15m, or the table's own)", duration)
    .option('--max-mismatches <count|none>', "drop objects with more (default: 20, or the watch's own)", (text) =>
      text === 'none' ? text : wholeNumber()(text),
    )
    .option('--limit <count>', 'how many to list (default: 20)', wholeNumber(1))
    .option('--json', 'print a top document');
  addFileFlags(command).action(top);
  addExamples(
    command,
    'cotrail top 100000000009 records.csv',
    'cotrail top 367001234 ships.csv --columns no=MMSI,ct=BaseDateTime --grid 0.01',
    'cotrail top 100000000009 --url http://127.0.0.1:8080 --from 2023-08-01 --max-mismatches none',
  );
}

async function top(no: string, names: string[], flags: TopFlags): Promise<void> {
  const { url, data, slice: sliceMs, maxMismatches, limit } = flags;
  if (names.length > 0 === Boolean(url ?? data)) {
    throw new WrongCall('name either files, a running server with --url, or a data folder with --data.');
  }
  if (names.length === 0 && (flags.columns ?? flags.grid ?? flags.query)) {
    throw new WrongCall('--columns, --grid and --query are only for files.');
  }
  const [from, until] = [timeFlag('--from', flags.from, flags), timeFlag('--until', flags.until, flags)];
  if (from !== undefined && until !== undefined && from >= until) throw new WrongCall('--from must be before --until.');
  const options = { from, until, sliceMs, limit, maxMismatches: maxMismatches === 'none' ? null : maxMismatches };
  const { document, empty } = await (url
    ? askServer(no, url, options)
    : data
      ? askFolder(no, data, options)
      : askFiles(no, names, flags, options));
  if (flags.json) printJson(document);
  else console.log(formatTop(document));
  if (empty) (flags.json ? console.error : console.log)(printable(empty.message));
}

async function askServer(no: string, url: string, options: ScanOptions): Promise<ScanResult> {
  const { Client, path } = await import('../client.js');
  const { sliceMs: slice, maxMismatches, limit } = options;
  const [from, until] = [options.from, options.until].map((time) =>
    time === undefined ? time : new Date(time).toISOString(),
  );
  const query = { from, until, slice, limit, maxMismatches: maxMismatches === null ? 'none' : maxMismatches };
  return new Client(url).call('GET', path`/v1/objects/${no}/top`, { query });
}

async function askFolder(no: string, data: string, options: ScanOptions): Promise<ScanResult> {
  const { openService } = await import('../../service/open.js');
  const service = await openService({ data, mustExist: true });
  try {
    await service.audit({ actor: 'local', route: 'cotrail top', action: 'query', objects: [no] });
    return await service.scan(no, options);
  } finally {
    await service.close();
  }
}

async function askFiles(no: string, names: string[], flags: TopFlags, options: ScanOptions): Promise<ScanResult> {
  const [{ BadRows }, { openFiles, survey }, { scanBatches }, { locationsTable }] = await Promise.all([
    import('../bad-rows.js'),
    import('../input-files.js'),
    import('../../collisions/scan-batches.js'),
    import('../locations-table.js'),
  ]);
  const bad = new BadRows(flags.badRows);
  try {
    const files = await openFiles(await locationsTable(), names, flags, bad);
    // Strays are rare, so the survey's own rows are scanned, and only strays cost a second reading.
    const result = await scanBatches(batchesOf(survey('Reading', files, bad)), no, options);
    // With --from there is no window for them to empty.
    if (files.lastTrusted === null || options.from !== undefined) return result;
    return await scanBatches(batchesOf(withProgress('Reading again', files.read())), no, options);
  } finally {
    bad.close();
  }
}

async function* batchesOf(steps: AsyncIterable<{ batch: Batch }>): AsyncGenerator<Batch> {
  for await (const { batch } of steps) yield batch;
}
