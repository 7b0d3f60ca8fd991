/** The text formats of messages and request bodies. Avro is apart, since its library is slow to load. */
import type { BatchBuilder } from './batch-builder.js';
import { debeziumDecoder } from './connect-json.js';
import { CsvReader } from './csv.js';
import { csvBodyDecoder } from './csv-body.js';
import { JsonLines, jsonDecoder } from './json.js';
import type { Decoder } from './payload.js';

export { keyDecoder } from './connect-json.js';
export type { Decoder };

/** `csv` begins with a header, and `csv-lines` need not. */
export type TextFormat = 'json' | 'ndjson' | 'csv' | 'csv-lines' | 'debezium';

export function createDecoder(format: TextFormat, builder: BatchBuilder): Decoder {
  if (format === 'json') return jsonDecoder(builder);
  if (format === 'csv') return csvBodyDecoder(builder);
  if (format === 'debezium') return debeziumDecoder(builder);
  if (format === 'ndjson') {
    const lines = new JsonLines(builder);
    return (bytes, start, end) => {
      lines.line = 0;
      lines.read(bytes, start, end, true);
    };
  }
  const csv = new CsvReader(builder, { headerIsOptional: true });
  return (bytes, start, end) => csv.readWhole(bytes, start, end);
}
