import type { Type, types } from 'avsc';
import { Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import { isRecord, isUnion } from './avro-cursor.js';
import { AvroCompiler, type Step } from './avro-row.js';
import type { BatchBuilder } from './batch-builder.js';
import { applyChange } from './change-event.js';
import type { Decoder } from './payload.js';

export interface AvroOptions {
  /** `Op.delete` for the keys of tombstones, which may also be one bare value. */
  op?: Op;
  /** The schema is a Debezium envelope. */
  debezium?: boolean;
}

/**
 * Reads one or more values of the writer's schema, end to end. A value is a record, an array of records,
 * or a record whose only field is such an array. Refuses at once a schema that lacks a needed field.
 * The decoder returns how many rows it met.
 */
export function avroDecoder(
  builder: BatchBuilder,
  writerSchema: unknown,
  { op, debezium }: AvroOptions = {},
): (...payload: Parameters<Decoder>) => number {
  const compiler = new AvroCompiler(builder, writerSchema);
  const { cursor, type } = compiler;
  let row = 0;

  function rowsOf(part: Type): Step {
    const only = isRecord(part) && part.fields.length === 1 ? part.fields[0].type : part;
    if (only.typeName === 'array' && part === type) {
      const item = compiler.eitherOf((only as types.ArrayType).itemsType, rowsOf);
      return () => cursor.each(item);
    }
    const fill = isRecord(part) ? compiler.row(part, op === Op.delete || undefined) : bareValue(part);
    return () => {
      fill();
      builder.endRow(++row, op);
    };
  }

  function bareValue(part: Type): Step {
    const key = builder.table.primaryKey;
    const isKey = op === Op.delete && key?.length === 1;
    const read = isKey ? compiler.cell(part, key[0]) : cursor.skipper(part);
    return () => {
      builder.draft.begin();
      read();
      if (!isKey) builder.draft.fail(null, 'is not an Avro record');
    };
  }

  const readValue = debezium && op !== Op.delete ? changeEvent(builder, compiler) : compiler.eitherOf(type, rowsOf);
  return (bytes, start, end) => {
    cursor.open(bytes, start, end);
    row = 0;
    do {
      const { at } = cursor;
      readValue();
      if (cursor.at === at) cursor.damaged('its values hold nothing');
    } while (cursor.at < end);
    return row;
  };
}

/** `op` comes after the images, so one pass finds the fields and a second reads those that matter. */
function changeEvent(builder: BatchBuilder, compiler: AvroCompiler): Step {
  const { cursor } = compiler;
  const envelope = isUnion(compiler.type) ? compiler.type.types.find(isRecord) : compiler.type;
  const fields = envelope && isRecord(envelope) ? envelope.fields : [];
  const [before, after, op] = ['before', 'after', 'op'].map((name) => fields.findIndex((field) => field.name === name));
  if (before < 0 || after < 0 || fields[op]?.type.typeName !== 'string') {
    throw new Refusal('invalid', 'the Avro schema is not a Debezium envelope: it needs before, after and op');
  }
  const skips = fields.map((field) => cursor.skipper(field.type));
  const starts = fields.map(() => 0);
  const imageReader = (field: number): (() => boolean) => {
    const read = compiler.eitherOf(fields[field].type, (branch) => {
      const fill = isRecord(branch) ? compiler.row(branch) : null;
      return () => {
        fill?.();
        return fill !== null;
      };
    });
    return () => {
      cursor.at = starts[field];
      return read();
    };
  };
  const images = { before: imageReader(before), after: imageReader(after) };
  const readEvent = (): void => {
    skips.forEach((skip, field) => {
      starts[field] = cursor.at;
      skip();
    });
    const end = cursor.at;
    cursor.at = starts[op];
    applyChange(builder, cursor.bytes.toString('utf8', cursor.take(cursor.long()), cursor.at), (image) =>
      images[image](),
    );
    cursor.at = end;
  };
  return compiler.eitherOf(compiler.type, (branch) => (branch === envelope ? readEvent : cursor.skipper(branch)));
}
