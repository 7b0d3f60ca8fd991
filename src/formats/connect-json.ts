/** JSON as Kafka Connect writes it: Debezium's change events and their keys, with or without `{schema, payload}`. */
import { Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import type { BatchBuilder } from './batch-builder.js';
import { applyChange } from './change-event.js';
import { type Conversion, JsonRow } from './json-row.js';
import { JSON_BYTES, JsonScanner } from './json-scanner.js';
import { DAYS, putDecimal, putTime, TIME_UNITS, type TimeUnit } from './logical.js';
import type { Decoder } from './payload.js';
import { IGNORED } from './slots.js';

const { END, QUOTE, OPEN_OBJECT } = JSON_BYTES;

interface ConnectSchema {
  field?: unknown;
  name?: unknown;
  parameters?: { scale?: unknown };
  fields?: (ConnectSchema | null)[];
}

const MEMBERS = ['schema', 'payload', 'op', 'before', 'after'].map((name) => Buffer.from(JSON.stringify(name)));

export function debeziumDecoder(builder: BatchBuilder): Decoder {
  const message = new ConnectMessage(builder);
  const { json, row } = message;
  return (bytes, start, end) => {
    json.open(bytes, start, end);
    const [, , op, before, after] = message.unwrap(
      (schema) => fieldsOf(schema).find((field) => field.field === 'after'),
      true,
    );
    if (op < 0) throw new Refusal('invalid', 'not a Debezium change event: it has no "op"');
    json.at = op;
    applyChange(builder, json.readString(), (image) => {
      json.at = image === 'before' ? before : after;
      if (json.at < 0 || json.peek() !== OPEN_OBJECT) return false;
      row.read();
      return true;
    });
  };
}

/** Deletes the row that a tombstone's key names: a JSON object, or the value itself if the key has one column. */
export function keyDecoder(builder: BatchBuilder): Decoder {
  const message = new ConnectMessage(builder);
  const { json, row } = message;
  const { primaryKey, name, options } = builder.table;
  return (bytes, start, end) => {
    if (!primaryKey) throw new Refusal('invalid', `a tombstone deletes by key, and ${name} has no primary key`);
    json.open(bytes, start, end);
    builder.draft.begin();
    if (json.peek() === OPEN_OBJECT) {
      message.unwrap((schema) => schema, options.format === 'debezium');
      row.read();
    } else if (primaryKey.length > 1) json.malformed('an object with the columns of the primary key');
    else if (json.peek() === QUOTE && bytes[end - 1] === QUOTE) {
      builder.draft.value(primaryKey[0], json.readString());
      if (json.peek() !== END) json.malformed('nothing more');
    } else builder.draft.text(primaryKey[0], bytes, start, end);
    builder.endRow(1, Op.delete);
  };
}

class ConnectMessage {
  readonly json = new JsonScanner();
  readonly row: JsonRow;
  /** Every message repeats its schema, so the last one is kept with what it came to. */
  private last: { text: Buffer; conversions: (Conversion | undefined)[] } | null = null;
  private readonly schemaless: (Conversion | undefined)[];

  constructor(private readonly builder: BatchBuilder) {
    this.row = new JsonRow(builder, this.json);
    this.schemaless = builder.slots.all.map(({ type }) => {
      if (type.kind === 'date') return this.timeIn(() => DAYS);
      return type.kind === 'timestamp' ? this.timeIn(unitBySize) : undefined;
    });
  }

  /** Leaves the scanner at the payload, prepares the row for its types, and returns where its MEMBERS are. */
  unwrap(rowSchemaOf: (schema: ConnectSchema) => ConnectSchema | undefined, isDebezium: boolean): number[] {
    const { json, row } = this;
    let start = json.at;
    let members = json.findMembers(MEMBERS);
    if (json.peek() !== END) json.malformed('nothing more');
    const [schema, payload] = members;
    row.conversions = isDebezium ? this.schemaless : null;
    if (schema >= 0 && payload >= 0) {
      json.at = schema;
      if (json.peek() === OPEN_OBJECT) row.conversions = this.conversionsAt(schema, rowSchemaOf);
      start = payload;
      json.at = start;
      members = json.findMembers(MEMBERS);
    }
    json.at = start;
    return members;
  }

  private conversionsAt(start: number, rowSchemaOf: (schema: ConnectSchema) => ConnectSchema | undefined) {
    const { json, last, builder } = this;
    const end = Math.min(json.end, start + (last?.text.length ?? 0));
    if (last?.text.compare(json.bytes, start, end) === 0) return last.conversions;
    json.skipValue();
    const conversions: (Conversion | undefined)[] = [];
    for (const { field, name, parameters } of fieldsOf(rowSchemaOf(json.parseFrom(start)))) {
      const slot = typeof field === 'string' ? builder.slots.named(field) : IGNORED;
      const unit = TIME_UNITS.get(name);
      if (slot === IGNORED) continue;
      if (unit) conversions[slot] = this.timeIn(() => unit);
      else if (name === 'org.apache.kafka.connect.data.Decimal') {
        conversions[slot] = (_, input, isNumber) =>
          isNumber
            ? builder.draft.value(slot, input)
            : putDecimal(builder.draft, slot, Buffer.from(input, 'base64'), Number(parameters?.scale));
      }
    }
    this.last = { text: Buffer.from(json.bytes.subarray(start, json.at)), conversions };
    return conversions;
  }

  private timeIn(unitOf: (digits: string) => TimeUnit | undefined): Conversion {
    const { draft } = this.builder;
    return (slot, input, isNumber) => {
      const unit = isNumber && /^-?\d{1,19}$/.test(input) ? unitOf(input) : undefined;
      if (unit) putTime(draft, slot, Number.isSafeInteger(+input) ? +input : BigInt(input), unit);
      else draft.value(slot, input);
    };
  }
}

const fieldsOf = (schema: ConnectSchema | undefined): ConnectSchema[] =>
  Array.isArray(schema?.fields) ? schema.fields.filter((field) => field !== null) : [];

const UNITS_BY_SIZE = [1, 1e3, 1e6].map((perMs) => ({ perMs, local: true }));

/** With no schema, only its digits tell a timestamp's unit: 12 or 13, 15 or 16, 18 or 19, from 1973 to 2286. */
const unitBySize = ({ length }: string): TimeUnit | undefined =>
  length < 12 || length % 3 === 2 ? undefined : UNITS_BY_SIZE[Math.floor(length / 3) - 4];
