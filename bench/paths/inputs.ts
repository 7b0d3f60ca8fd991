/** The same records in every form that cotrail takes, and in shapes that it was not tuned to. */
import { createWriteStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import avsc from 'avsc';
import { avroSchema } from '../../dist/kafka/avro-schemas.js';
import { withDuckDb } from '../peers/duckdb-load.js';
import type { Scenario } from '../scenario.js';
import { cli } from '../server.js';

export interface Location {
  no: string;
  ct: number;
  lac: string;
  ci: string;
}

export interface InputFile {
  name: string;
  path: string;
  /** What an object is called in it. Names keep their order, so the lists stay comparable. */
  rename: (no: string) => string;
}

export const LOCATION = avsc.Type.forSchema(avroSchema('location') as avsc.Schema);

export const generateFlags = ({ profile, objects, days }: Scenario): string[] => [
  'generate',
  profile,
  `--objects=${objects}`,
  `--days=${days}`,
];

/** Each is a query of `records`, and perhaps the objects' new names. */
const DERIVED: Record<string, { file: string; copy: string; rename?: InputFile['rename'] }> = {
  CSV: { file: 'plain.csv', copy: '(FROM records) TO $file' },
  'CSV, gzipped': { file: 'plain.csv.gz', copy: '(FROM records) TO $file' },
  'JSON Lines': { file: 'plain.jsonl', copy: '(FROM records) TO $file (FORMAT json)' },
  'JSON array': { file: 'plain.json', copy: '(FROM records) TO $file (FORMAT json, ARRAY true)' },
  Parquet: { file: 'plain.parquet', copy: '(FROM records) TO $file' },
  'CSV, ISO times': {
    file: 'iso.csv',
    copy: "(SELECT * REPLACE (strftime(epoch_ms(ct * 1000), '%Y-%m-%dT%H:%M:%SZ') AS ct) FROM records) TO $file",
  },
  'CSV, 15-digit ids': {
    file: 'imsi.csv',
    copy: "(SELECT * REPLACE ('460' || no AS no) FROM records) TO $file",
    rename: (no) => `460${no}`,
  },
  'CSV, non-numeric ids': {
    file: 'names.csv',
    copy: "(SELECT 'device-' || no || '-eu-west' AS no, ct, 'area-' || lac AS lac, 'cell-' || ci AS ci FROM records) TO $file",
    rename: (no) => `device-${no}-eu-west`,
  },
  'CSV, sorted by object': { file: 'sorted.csv', copy: '(FROM records ORDER BY no, ct) TO $file' },
  'CSV, shuffled': { file: 'shuffled.csv', copy: '(FROM records ORDER BY hash(rowid)) TO $file' },
  'CSV, 30% up to a day late': {
    file: 'late.csv',
    copy: '(FROM records ORDER BY ct + CASE WHEN hash(rowid) % 10 < 3 THEN hash(ct, no) % 86400 ELSE 0 END, rowid) TO $file',
  },
};

/** The records' times are epoch milliseconds, as Avro wants them. */
export async function makeInputs(
  scenario: Scenario,
  folder: string,
): Promise<{ files: InputFile[]; records: Location[] }> {
  const source = join(folder, 'source.csv');
  await cli(...generateFlags(scenario), '--out', source);
  const files: InputFile[] = [];
  await withDuckDb(async (db) => {
    const columns = "{no: 'TEXT', ct: 'BIGINT', lac: 'TEXT', ci: 'TEXT'}";
    await db.run(`CREATE TABLE records AS FROM read_csv($source, header = true, columns = ${columns})`, { source });
    for (const [name, { file, copy, rename = String }] of Object.entries(DERIVED)) {
      files.push({ name, path: join(folder, file), rename });
      await db.run(`COPY ${copy}`, { file: join(folder, file) });
    }
  });
  const lines = (await readFile(source, 'latin1')).split('\n').slice(1, -1);
  const records = lines
    .map((line) => line.split(','))
    .map(([no, ct, lac, ci]) => ({ no, ct: Number(ct) * 1000, lac, ci }));
  const path = join(folder, 'plain.avro');
  await pipeline(
    records,
    new avsc.streams.BlockEncoder(avroSchema('location') as avsc.Schema),
    createWriteStream(path),
  );
  return { files: [...files, { name: 'Avro', path, rename: String }], records };
}
