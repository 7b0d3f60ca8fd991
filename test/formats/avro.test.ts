import avsc from 'avsc';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { avroDecoder } from '../../src/formats/avro.js';
import { Op } from '../../src/rows/batch.js';
import { locations, things } from '../support/tables.js';
import { avroRecord, encodeAvro, THING_SCHEMA, thingDatum } from './avro-support.js';
import { decode, ISO, record, thingRows } from './support.js';

const read = (table, schema, bytes, options?, reading?) =>
  decode(table, (builder) => avroDecoder(builder, schema, options), bytes, reading);

test('records come back whether they stand end to end, in an array or in a wrapper', async () => {
  const array = { type: 'array', items: THING_SCHEMA };
  const wrapper = avroRecord('Batch', { rows: array });
  const check = (rows) => {
    const data = rows.map(thingDatum);
    expect(read(things, THING_SCHEMA, encodeAvro(THING_SCHEMA, ...data))).toMatchObject({ rows, bad: [] });
    expect(read(things, array, encodeAvro(array, data)).rows).toEqual(rows);
    expect(read(things, wrapper, encodeAvro(wrapper, { rows: data })).rows).toEqual(rows);
  };
  await fc.assert(fc.property(thingRows, check), { seed: 1, numRuns: 60 });
});

test('a writer may have its own names, order, nesting and types', () => {
  const schema = avroRecord('Ping', {
    lon: 'float',
    time: { type: 'long', logicalType: 'local-timestamp-millis' },
    device: ['null', avroRecord('Device', { imsi: 'long', kind: { type: 'enum', name: 'Kind', symbols: ['A'] } })],
    lat: 'float',
  });
  const ping = {
    lon: -76.35,
    lat: 36.85,
    time: 1690819200000n + 7_200_000n,
    device: { imsi: -(2n ** 53n) - 1n, kind: 'A' },
  };
  const reading = { columns: 'no=device.imsi,ct=time', grid: '0.01', timeZone: 'Europe/Berlin' };
  expect(read(locations, schema, encodeAvro(schema, ping, { ...ping, device: null }), {}, reading)).toMatchObject({
    rows: [record('-9007199254740993', { lac: '12685', ci: '10365' })],
    bad: [{ row: 2, column: 'no' }],
  });
  expect(() => read(locations, schema, '')).toThrow(/no field no, ct, lac, ci/);
});

test('a Debezium envelope and the key of a tombstone', () => {
  const value = avroRecord('Value', {
    id: 'int',
    at: { type: 'long', 'connect.name': 'io.debezium.time.MicroTimestamp' },
  });
  const schema = avroRecord('Envelope', {
    before: ['null', value],
    after: ['null', 'Value'],
    op: 'string',
    ts_ms: 'int',
  });
  const row = { id: 1, at: 1690819200000000n };
  const events = encodeAvro(
    schema,
    { before: null, after: row, op: 'c', ts_ms: 1 },
    { before: row, after: null, op: 'd', ts_ms: 1 },
  );
  expect(read(things, schema, events, { debezium: true }).rows).toMatchObject([
    { id: 1, at: ISO },
    { id: 1, _op: 'delete' },
  ]);
  for (const key of ['int', avroRecord('Key', { id: 'int' })]) {
    expect(read(things, key, [14], { op: Op.delete }).rows).toEqual([{ id: 7, _op: 'delete' }]);
  }
});

test('a short message cannot ask for endless work', () => {
  const nulls = avroRecord('R', { id: 'int', pad: { type: 'array', items: 'null' } });
  expect(() => read(things, nulls, [2, ...avsc.Type.forSchema('long').toBuffer(2 ** 50), 0])).toThrow(/a count/);
  const chain = avroRecord('Link', { id: 'int', next: ['null', 'Link'] });
  expect(() => read(things, chain, Buffer.alloc(100_000, 2))).toThrow(/nested more than/);
});
