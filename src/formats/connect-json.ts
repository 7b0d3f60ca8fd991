/** JSON as Kafka Connect writes it: Debezium's change events and their keys, with or without `{schema, payload}`. */
import { Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import type { BatchBuilder } from './batch-builder.js';
import { applyChange } from './change-event.js';
import { type Conversion, JsonRow } from './json-row.js';
import { END, JsonScanner, OPEN_OBJECT, QUOTE } from './json-scanner.js';
import { DAYS, putDecimal, putTime, TIME_UNITS, type TimeUnit } from './logical.js';
import type { Decoder } from './payload.js';
import { IGNORED } from './slots.js';

interface ConnectSchema {
  field?: unknown;
  name?: unknown;
  parameters?: { scale?: unknown };
  fields?: (ConnectSchema | null)[];
}

export function debeziumDecoder(builder: BatchBuilder): Decoder {
  const message = new ConnectMessage(builder);
  const { json, row } = message;
  return (bytes, start, end) => {
    json.open(bytes, start, end);
    const members = message.unwrap((schema) => fieldsOf(schema).find((field) => field.field === 'after'), true);
    const op = members.get('op');
    if (op === undefined) throw new Refusal('invalid', 'not a Debezium change event: it has no "op"');
    json.at = op;
    applyChange(builder, json.readString(), (image) => {
      json.at = members.get(image) ?? end;
      if (json.peek() !== OPEN_OBJECT) return false;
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

  /** Leaves the scanner at the payload, prepares the row for its types, and returns its members. */
  unwrap(rowSchemaOf: (schema: ConnectSchema) => ConnectSchema | undefined, isDebezium: boolean): Map<string, number> {
    const { json, row } = this;
    let start = json.at;
    let members = json.readMembers();
    if (json.peek() !== END) json.malformed('nothing more');
    const [schema, payload] = [members.get('schema'), members.get('payload')];
    row.conversions = isDebezium ? this.schemaless : null;
    if (schema !== undefined && payload !== undefined) {
      json.at = schema;
      if (json.peek() === OPEN_OBJECT) row.conversions = this.conversionsAt(schema, rowSchemaOf);
      start = payload;
      json.at = start;
      members = json.readMembers();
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
      if (unit) putTime(draft, slot, BigInt(input), unit);
      else draft.value(slot, input);
    };
  }
}

const fieldsOf = (schema: ConnectSchema | undefined): ConnectSchema[] =>
  Array.isArray(schema?.fields) ? schema.fields.filter((field) => field !== null) : [];

/** With no schema, only its size tells a timestamp's unit. That is sure from 1973 to 2286. */
function unitBySize({ length }: string): TimeUnit | undefined {
  const perMs = { 12: 1, 13: 1, 15: 1e3, 16: 1e3, 18: 1e6, 19: 1e6 }[length];
  return perMs === undefined ? undefined : { perMs, local: true };
}
