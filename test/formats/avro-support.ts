import avsc from 'avsc';

export const avroRecord = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
});

const long = avsc.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint',
  compare: (a, b) => Number(a - b),
});

export function encodeAvro(schema, ...values) {
  const isLong = (part) => part === 'long' || part.type === 'long';
  const type = avsc.Type.forSchema(schema, { typeHook: (part) => (isLong(part) ? long : undefined) });
  return Buffer.concat(values.map((value) => type.toBuffer(value)));
}

export const THING_SCHEMA = avroRecord('Thing', {
  extra: { type: 'map', values: { type: 'array', items: ['null', 'string', 'double'] } },
  ID: 'long',
  name: ['null', 'string'],
  size: 'int',
  price: ['null', { type: 'bytes', logicalType: 'decimal', precision: 24, scale: 4 }],
  ratio: ['double', 'null'],
  sold: ['null', 'boolean'],
  day: ['null', { type: 'int', logicalType: 'date' }],
  hasTime: 'boolean',
  at: ['null', 'string'],
});

export const thingDatum = (row) => ({
  ...row,
  extra: { a: [null, 'b', 1.5] },
  ID: BigInt(row.id),
  price: row.price && Buffer.from(BigInt(row.price.replace('.', '')).toString(16).padStart(24, '0'), 'hex'),
  day: row.day && Date.parse(row.day) / 86_400_000,
  hasTime: row.at !== null,
});
