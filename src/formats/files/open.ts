/** Tells a file's format from its first bytes. The heavier readers are loaded only for a file that needs them. */
import { Refusal } from '../../rows/refusal.js';
import type { BatchBuilder } from '../batch-builder.js';
import { CsvReader } from '../csv.js';
import { JsonLines } from '../json.js';
import { IGNORED } from '../slots.js';
import { headOf, piecesOf } from './bytes.js';
import { csvShape } from './csv-shape.js';
import type { Relation } from './duckdb-source.js';
import { JsonDocument } from './json-document.js';
import type { InputFile, Source } from './source.js';
import { textSource } from './text-source.js';

export async function openSource(file: InputFile, builder: BatchBuilder, query?: string): Promise<Source> {
  const raw = await headOf(file, false);
  const magic = raw.toString('latin1', 0, 4);
  const inDuckdb = async (relation: Relation): Promise<Source> =>
    (await import('./duckdb-source.js')).duckdbSource(file, relation, query, builder);
  if (magic === 'PAR1') return inDuckdb({ kind: 'parquet' });
  if (magic === 'Obj\x01') {
    if (query) throw new Refusal('invalid', '--query cannot read Avro: name its fields with --columns');
    return (await import('./avro-source.js')).avroSource(file, raw, builder);
  }

  const isGzip = magic.startsWith('\x1f\x8b');
  const head = isGzip ? await headOf(file, true) : raw;
  if (head.subarray(0, 64).includes(0)) {
    throw new Refusal(
      'invalid',
      'it is not CSV or JSON in UTF-8, Parquet or Avro: unpack it, or save it as CSV in UTF-8',
    );
  }
  // A row takes two bytes at least, so the rows of one piece never come to more than a batch may hold.
  const pieces = piecesOf(file, isGzip, builder.maxRows);
  const start = head.toString('utf8', 0, 1024).trimStart();
  if (/\.(jsonl?|ndjson)(\.gz)?$/i.test(file.name) || /^(\{|\[\s*[{\]])/.test(start)) {
    if (query) return inDuckdb({ kind: 'json', isGzip });
    const Reader = /^(\[|\{\s*\n)/.test(start) ? JsonDocument : JsonLines;
    return textSource(pieces, new Reader(builder));
  }

  const inQuery = new Set(query?.toLowerCase().match(/(?<=")[^"]+(?=")|\p{L}[\p{L}\d_]*/gu));
  const shape = csvShape(head, (name) => builder.slots.named(name) !== IGNORED || inQuery.has(name.toLowerCase()));
  if (query) return inDuckdb({ kind: 'csv', isGzip, ...shape });
  return textSource(pieces, new CsvReader(builder, shape));
}
