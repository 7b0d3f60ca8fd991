import type { Command } from 'commander';
import { LOCATIONS } from '../../collisions/schema.js';
import type { Counts } from '../../engine/status.js';
import type { BadRows } from '../bad-rows.js';
import { ExitCode, WrongCall } from '../exit.js';
import { addFileFlags, type FileFlags, timeFlag } from '../file-flags.js';
import { addExamples, addKafkaFlags, addTargetFlags, type KafkaFlags, type TargetFlags } from '../flags.js';
import { printJson } from '../output.js';
import { counted, withProgress } from '../progress.js';
import type { Target } from '../replay-target.js';

interface ReplayFlags extends TargetFlags, FileFlags, KafkaFlags {
  table: string;
  since?: string;
  json?: boolean;
}

export function register(program: Command): void {
  const command = program
    .command('replay')
    .description("backfill a table from files, or from a topic's history")
    .argument('[files...]', 'CSV or JSON Lines (also gzipped), Parquet or Avro; - is standard input');
  addTargetFlags(command)
    .option('--table <name>', 'the table to fill', LOCATIONS)
    .option('--until <time>', 'leave out rows from this time on, and trust every time before it')
    .option('--json', 'print the counts as JSON');
  addKafkaFlags(addFileFlags(command))
    .option('--since <time>', 'begin with the messages produced at this time')
    .action(replay);
  addExamples(
    command,
    'cotrail replay july/*.csv.gz --url http://127.0.0.1:8080',
    'cotrail replay ships.csv --columns no=MMSI,ct=BaseDateTime --grid 0.01 --data ./cotrail-data',
    'cotrail replay --brokers localhost:9092 --topic archive --since 2023-08-01 --url http://127.0.0.1:8080',
  );
}

async function replay(names: string[], flags: ReplayFlags, command: Command): Promise<void> {
  const { url, data, table, brokers } = flags;
  if (names.length > 0 === Boolean(brokers)) throw new WrongCall('name either files, or a topic with --brokers.');
  const misplaced = (brokers ? (['query', 'until'] as const) : (['since'] as const)).find((flag) => flags[flag]);
  if (misplaced) throw new WrongCall(`--${misplaced} is only for ${brokers ? 'files' : 'a topic'}.`);
  if (!url && !data)
    throw new WrongCall('say where the rows go: to a running server with --url, or to a folder with --data.');

  const [{ BadRows }, { folderTarget, serverTarget }] = await Promise.all([
    import('../bad-rows.js'),
    import('../replay-target.js'),
  ]);
  const target = await (url ? serverTarget(url, table) : folderTarget(data as string, table));
  const bad = new BadRows(flags.badRows);
  try {
    const counts = await (brokers ? replayTopic(target, flags, command, bad) : replayFiles(target, names, flags, bad));
    report(counts, bad.count, flags);
  } finally {
    bad.close();
    await target.close();
  }
}

async function replayFiles(target: Target, names: string[], flags: ReplayFlags, bad: BadRows): Promise<Counts> {
  const [{ openFiles, survey }, { writeAll }] = await Promise.all([
    import('../input-files.js'),
    import('../replay-target.js'),
  ]);
  const files = await openFiles(target.table, names, flags, bad);
  for await (const _ of survey('Checking', files, bad));
  return target.backfilling(() => writeAll(target, withProgress('Replaying', files.read()), true));
}

async function replayTopic(target: Target, flags: ReplayFlags, command: Command, bad: BadRows): Promise<Counts> {
  const [{ readHistory }, { writeAll }] = await Promise.all([
    import('../../kafka/history.js'),
    import('../replay-target.js'),
  ]);
  // Left to their defaults, the topic and the format are the table's own.
  const given = (flag: 'topic' | 'format'): string | undefined =>
    command.getOptionValueSource(flag) === 'default' ? undefined : flags[flag];
  const history = readHistory(target.table, {
    ...flags,
    brokers: flags.brokers as string,
    topic: given('topic'),
    format: given('format'),
    reading: flags,
    since: timeFlag('--since', flags.since, flags),
    onBad: (message, reason) => bad.add(`${message}: ${reason}`, { message, reason }),
  });
  async function* steps() {
    for await (const { batch, done, total } of history) yield { batch, done: done / total };
  }
  return target.backfilling(() => writeAll(target, withProgress('Replaying', steps()), false));
}

function report({ accepted, expired, waiting }: Counts, bad: number, { table, json }: ReplayFlags): void {
  if (json) printJson({ accepted, expired, waiting, bad });
  else
    console.log(
      `Replayed into ${table}: ${counted(accepted, 'row')} accepted, ${expired} expired, ${waiting} waiting, ${bad} bad.`,
    );
  if (expired === 0 || accepted + waiting > 0) return;
  console.error(
    "Every row is older than the table's window. Replay into a new folder, or ask the files themselves with `cotrail top`.",
  );
  process.exitCode = ExitCode.badRows;
}
