/** Rewrites the generated part of performance.md, and its chart. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import type { Results } from '../results.js';
import type { Fill } from '../runs/fill.js';
import { rateOf, whole } from '../scenario.js';
import { chartOf } from './chart.js';
import { duration, gigabytes, millions, type Row, short, targetRows } from './targets.js';

const [BEGIN, END] = ['<!-- npm run bench writes from here -->', '<!-- to here -->'];
const FULL_SIZE = { records: 56e9, perSecond: 93_000 };
const FILLS = { city: 'Medium', uniform: 'Medium', deep: 'Deep', wide: 'Wide' } as const;

const table = (head: string[], rows: string[][]): string =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

/** Nothing, if it has no rows. */
const section = (title: string, words: string, head: string[], rows: string[][]): string[] =>
  rows.length === 0 ? [] : [`### ${title}`, words, table(head, rows)];

const targets = (rows: Row[]): string =>
  table(
    ['Measure', 'cotrail', 'Peer', 'Ratio', 'Target', 'Result'],
    rows.map(({ measure, figure, peer, ratio, target, margin, isPartial }) => [
      ...[measure, figure, peer, ratio, target],
      (margin >= 1 ? 'met' : '**missed**') + (isPartial ? ' on a prefix †' : ''),
    ]),
  );

function workloads(results: Results): string[] {
  const rows = (Object.keys(FILLS) as (keyof typeof FILLS)[]).flatMap((name) => {
    const run = results[name];
    if (!run) return [];
    const { records, slices, isCutShort, diskBytes, rows, residentBytes, restartSeconds } = run.figures;
    const fed = `${millions(records)}${isCutShort ? `, cut short in slice ${slices} †` : ''}`;
    const sizes = [short(diskBytes / rows), gigabytes(residentBytes)];
    return [[`${FILLS[name]}: ${run.workload}`, fed, short(rateOf(run.figures)), ...sizes, duration(restartSeconds)]];
  });
  const head = ['Workload', 'Records', 'Records/s', 'Bytes a record at the end', 'Peak resident', 'Restart'];
  return section('Ingest', 'Durable, with every list kept current.', head, rows);
}

function kafka(results: Results): string[] {
  if (!results.kafka) return [];
  const { workload, figures } = results.kafka;
  const rows = (['json', 'avro'] as const).map((format) => {
    const { own, bare } = figures[format];
    return [format, short(own), short(bare), `${short(own / bare)} ×`];
  });
  const words = `Messages a second, over ${millions(figures.messages)} of them: ${workload}.`;
  return section('Kafka', words, ['Format', 'cotrail', 'Bare kafkajs, decoding only', 'Ratio'], rows);
}

function latency(results: Results): string[] {
  if (!results.latency) return [];
  const { list, read, bareRead, seconds, windowDays, slices, perSecond } = results.latency.figures;
  const measures = {
    'From record produced to list consumed': list,
    'Reading a top 20': read,
    'A bare fastify route': bareRead,
  };
  const rows = Object.entries(measures).map(([name, { p50, p99 }]) => [
    name,
    duration(p50 / 1000),
    duration(p99 / 1000),
  ]);
  const words = `${seconds} s at ${whole(perSecond)} records/s, with a full window of ${windowDays} days. With its warm-up, the feed expired ${slices} slices.`;
  return section('Latency', words, ['Measure', 'p50', 'p99'], rows);
}

function estimate({ deep, wide }: Results): string[] {
  const row = (name: string, fill: Fill): string[] => [
    name + (fill.isCutShort ? ' †' : ''),
    `${whole((FULL_SIZE.records * (fill.withExpiry?.bytesPerRecord ?? fill.diskBytes / fill.rows)) / 2 ** 30)} GB`,
    `${short((FULL_SIZE.perSecond / rateOf(fill)) * 100)}%`,
    `${short(FULL_SIZE.records / rateOf(fill) / 3600)} hours`,
  ];
  const rows = [...(deep ? [row('Deep', deep.figures)] : []), ...(wide ? [row('Wide', wide.figures)] : [])];
  const memory = wide ? ` Wide has as many objects, and took ${gigabytes(wide.figures.residentBytes)} of memory.` : '';
  const words = `**An estimate, not a measurement.** A week of 8 million objects is 56 billion records, which arrive at 93,000 a second.
Each row assumes that its workload's bytes and time for a record hold at that size.${memory}`;
  return section(
    '56 billion records',
    words,
    ['From', 'Disk', 'Share of this machine for the live feed', 'Backfilling the week'],
    rows,
  );
}

function paths(results: Results): string[] {
  const sizes = results.paths?.figures ?? [];
  const rows = Object.entries(sizes[0]?.seconds ?? {}).flatMap(([group, times]) =>
    Object.keys(times).map((path, at) => [
      at === 0 ? group : '',
      path,
      ...sizes.flatMap(({ seconds }) => {
        const share = Math.min(...Object.values(seconds[group])) / seconds[group][path];
        return [
          duration(seconds[group][path]),
          share < 1 / 3 ? `**${whole(share * 100)}%**` : `${whole(share * 100)}%`,
        ];
      }),
    ]),
  );
  const head = ['Job', 'Path', ...sizes.flatMap(({ records }) => [`${whole(records)} records`, 'Share'])];
  const words =
    "Each path's time, and its speed as a share of the best path for the same job. Shares under a third are bold.";
  return section('Every way in and out', words, head, rows);
}

/** Returns the table of targets. */
export function writeReport(results: Results, docs: URL): string {
  const rows = targetRows(results);
  const runsOn = Map.groupBy(Object.entries(results), ([, { machine }]) => machine);
  const [[usualMachine] = ['nothing yet'], ...others] = [...runsOn].sort(([, a], [, b]) => b.length - a.length);
  const exceptions = others.map(
    ([machine, runs]) => `; ${runs.map(([name]) => `\`${name}\``).join(', ')} on ${machine}`,
  );
  const isAnyPartial = [results.city, results.uniform, results.deep, results.wide, results.watches].some(
    (run) => run?.figures.isCutShort,
  );
  const generated = [
    BEGIN,
    `Measured on ${usualMachine}${exceptions.join('')}.`,
    '![How far each figure is from its target](performance.svg)',
    targets(rows),
    ...(isAnyPartial ? ['† The run reached its time budget, so this is for the records fed until then.'] : []),
    ...[workloads, estimate, kafka, latency, paths].flatMap((write) => write(results)),
    END,
  ].join('\n\n');
  const page = new URL('performance.md', docs);
  const [before, rest] = (existsSync(page) ? readFileSync(page, 'utf8') : '').split(BEGIN);
  writeFileSync(page, before + generated + (rest?.split(END)[1] ?? '\n'));
  writeFileSync(new URL('performance.svg', docs), chartOf(rows));
  return targets(rows);
}
