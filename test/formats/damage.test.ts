/** Whatever the bytes, a decoder gives rows or a Refusal, and looks at nothing outside its payload. */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { avroDecoder } from '../../src/formats/avro.js';
import { BatchBuilder } from '../../src/formats/batch-builder.js';
import { createDecoder, keyDecoder } from '../../src/formats/decoders.js';
import { batchOf } from '../../src/formats/objects.js';
import { Refusal } from '../../src/rows/refusal.js';
import { rowsOf, things } from '../support/tables.js';
import { avroRecord, encodeAvro, THING_SCHEMA, thingDatum } from './avro-support.js';
import { damaged } from './support.js';

const thing = {
  id: 12,
  name: 'é"\n',
  size: -3,
  price: '1.5000',
  ratio: 1e-7,
  sold: true,
  day: '2023-07-31',
  at: '2023-07-31T16:00:00+02:00',
};
const object = JSON.stringify({ ...thing, more: [{ a: null }] });
const line = '12,"é""\n",-3,1.5,1e-7,true,2023-07-31,1690819200\r\n';
const connectFields = [
  { field: 'price', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } },
  { field: 'at', name: 'io.debezium.time.Timestamp' },
];
const envelope = avroRecord('E', { before: ['null', THING_SCHEMA], after: ['null', 'Thing'], op: 'string' });
const text = (format) => (builder) => createDecoder(format, builder);

test.each([
  ['json', text('json'), `[${object},${object}]`],
  ['ndjson', text('ndjson'), `${object}\n${object}\n`],
  ['csv', text('csv'), `${Object.keys(thing)}\n${line}${line}`],
  ['csv-lines', text('csv-lines'), line + line],
  [
    'debezium',
    text('debezium'),
    `{"schema":{"fields":[{"field":"after","fields":${JSON.stringify(connectFields)}}]},"payload":{"before":{"id":1},"after":{"id":2,"price":"AQI=","at":5},"op":"u"}}`,
  ],
  ['key', keyDecoder, '{"schema":{"fields":[null]},"payload":{"id":7}}'],
  [
    'avro',
    (builder) => avroDecoder(builder, THING_SCHEMA),
    encodeAvro(THING_SCHEMA, thingDatum(thing), thingDatum(thing)),
  ],
  [
    'avro debezium',
    (builder) => avroDecoder(builder, envelope, { debezium: true }),
    encodeAvro(envelope, { before: thingDatum(thing), after: thingDatum(thing), op: 'u' }),
  ],
])('damaged %s', async (_, create, sample) => {
  const builder = new BatchBuilder(things, {}, { onBadRow: () => {} });
  const decoder = create(builder);
  const outcome = (payload, around) => {
    try {
      decoder(
        Buffer.concat([Buffer.from(around), payload, Buffer.from(around)]),
        around.length,
        around.length + payload.length,
      );
      return rowsOf(things, builder.finish());
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
      builder.rollBack(0);
      return null;
    }
  };
  const clean = outcome(Buffer.from(sample), '');
  expect(clean.length).toBeGreaterThan(0);
  const check = (payload, around) => {
    const rows = outcome(payload, '');
    expect(outcome(payload, around)).toEqual(rows);
    if (rows) expect(rowsOf(things, batchOf(things, rows))).toEqual(rows);
  };
  await fc.assert(fc.property(damaged(sample), fc.constantFrom('"}]', '00', '\n', ',,'), check), {
    seed: 1,
    numRuns: 1500,
  });
  expect(outcome(Buffer.from(sample), '')).toEqual(clean);
});

test.each([
  ['json', `{"x":${'['.repeat(2_000_000)}`],
  ['ndjson', '{"x":[[\n'.repeat(20_000)],
  ['csv-lines', 'a","b\n'.repeat(100_000)],
  ['csv-lines', `1${','.repeat(4_000_000)}x`],
])('%s built to be slow ends with no rows', (format, payload) => {
  const builder = new BatchBuilder(things, {}, { onBadRow: () => {} });
  try {
    createDecoder(format, builder)(Buffer.from(payload), 0, payload.length);
  } catch (error) {
    expect(error).toBeInstanceOf(Refusal);
  }
  expect(builder.count).toBe(0);
});
