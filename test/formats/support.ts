import * as fc from 'fast-check';
import { BatchBuilder } from '../../src/formats/batch-builder.js';
import { createDecoder } from '../../src/formats/decoders.js';
import { rowsOf } from '../support/tables.js';

/** Decodes a payload that lies amid other bytes, as a Kafka message does. */
export function decode(table, format, payload, reading = {}) {
  const bad = [];
  const builder = new BatchBuilder(table, reading, { onBadRow: (row) => bad.push(row) });
  const bytes = Buffer.concat([Buffer.from('"9'), Buffer.from(payload), Buffer.from('9"}]\n')]);
  (typeof format === 'string' ? createDecoder(format, builder) : format(builder))(bytes, 2, bytes.length - 5);
  const batch = builder.finish();
  return { batch, rows: rowsOf(table, batch), bad };
}

export const ISO = '2023-07-31T16:00:00.000Z';
export const record = (no, more = {}) => ({ no, ct: ISO, lac: '1', ci: '2', ...more });

const orNull = (values) => fc.option(values, { nil: null });
const moments = fc.date({ min: new Date('1900-01-01'), max: new Date('2400-01-01'), noInvalidDate: true });
const scaled = fc.oneof(fc.bigInt(0n, 10n ** 24n - 1n), fc.bigInt(0n, 10n ** 8n));

/** Rows of `things`, as JSON shows them. */
export const thingRows = fc.array(
  fc.record(
    {
      id: fc.oneof(fc.maxSafeInteger(), fc.integer(), fc.bigInt(2n ** 53n, 2n ** 63n - 1n).map(String)),
      name: orNull(
        fc.string({ unit: fc.oneof(fc.constantFrom(...' ,"\\\r\n\t'), fc.string({ unit: 'binary', maxLength: 1 })) }),
      ),
      size: fc.integer(),
      price: orNull(
        scaled.map((digits) =>
          String(digits)
            .padStart(5, '0')
            .replace(/\d{4}$/, '.$&'),
        ),
      ),
      ratio: orNull(
        fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.integer()).map((x) => x / 1000 + 0),
      ),
      sold: orNull(fc.boolean()),
      day: orNull(moments.map((date) => date.toISOString().slice(0, 10))),
      at: orNull(moments.map((date) => date.toISOString())),
    },
    { noNullPrototype: true },
  ),
  { minLength: 1 },
);

/** The sample with a few runs of bytes replaced, and perhaps cut short. */
export function damaged(sample) {
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\,:{}[]\r\n0-.e\0')));
  const place = fc.noBias(fc.nat(sample.length));
  const edits = fc.array(fc.tuple(place, fc.nat(3), fc.array(byte, { maxLength: 3 })), { maxLength: 3 });
  return fc.tuple(edits, fc.option(place, { freq: 2 })).map(([changes, end]) => {
    const bytes = [...Buffer.from(sample)];
    for (const [at, removed, added] of changes) bytes.splice(at, removed, ...added);
    return Buffer.from(bytes.slice(0, end ?? undefined));
  });
}
