/** Compiles a writer's Avro schema into steps that put each field in its slot, by name. */
import avsc, { type Schema, type Type, type types } from 'avsc';
import { Refusal } from '../rows/refusal.js';
import { AvroCursor, isRecord, isUnion } from './avro-cursor.js';
import type { BatchBuilder } from './batch-builder.js';
import { putDecimal, putTime, TIME_UNITS } from './logical.js';
import { IGNORED } from './slots.js';

export type Step = () => void;

interface Annotation {
  logicalType?: string;
  'connect.name'?: string;
  scale?: number;
}

export class AvroCompiler {
  readonly cursor = new AvroCursor();
  readonly type: Type;
  /** avsc drops the attributes that say what an integer or a run of bytes means. */
  private readonly annotations = new Map<Type, Annotation>();

  constructor(
    private readonly builder: BatchBuilder,
    schema: unknown,
  ) {
    const seen = new Set<unknown>();
    const typeHook = (part: Schema, options: object): Type | undefined => {
      if (typeof part !== 'object' || seen.has(part)) return undefined;
      seen.add(part);
      const type = avsc.Type.forSchema(part, options);
      this.annotations.set(type, part as Annotation);
      return type;
    };
    try {
      this.type = avsc.Type.forSchema(schema as Schema, { typeHook, wrapUnions: true });
    } catch (error) {
      throw new Refusal('invalid', `not a valid Avro schema: ${(error as Error).message.slice(0, 200)}`);
    }
  }

  /** Begins a draft and fills it from one record. A `partial` record need hold only the key. */
  row(record: types.RecordType, partial?: boolean): Step {
    const { slots, draft } = this.builder;
    const names = record.fields.map((field) => field.name);
    const layout = slots.ofHeader(names);
    const fields = this.fields(record, '', layout, names);
    slots.check(names, layout, partial);
    return () => {
      draft.begin();
      for (let field = 0; field < fields.length; field++) fields[field]();
    };
  }

  cell(type: Type, slot: number): Step {
    const { cursor } = this;
    const { draft } = this.builder;
    const { logicalType, scale = 0, 'connect.name': connectName } = this.annotations.get(type) ?? {};
    if (isUnion(type)) return this.eitherOf(type, (branch) => this.cell(branch, slot));
    switch (type.typeName) {
      case 'null':
        return () => draft.value(slot, null);
      case 'boolean':
        return () => draft.value(slot, cursor.bytes[cursor.take(1)] !== 0);
      case 'float':
        return () => draft.float(slot, cursor.bytes.readFloatLE(cursor.take(4)));
      case 'double':
        return () => draft.double(slot, cursor.bytes.readDoubleLE(cursor.take(8)));
      case 'int':
      case 'long': {
        const unit = TIME_UNITS.get(logicalType) ?? TIME_UNITS.get(connectName);
        return unit ? () => putTime(draft, slot, cursor.long(), unit) : () => draft.integer(slot, cursor.long());
      }
      case 'enum': {
        const symbols = (type as types.EnumType).symbols.map((symbol) => Buffer.from(symbol));
        return () => {
          const symbol = symbols[cursor.index(symbols.length)];
          draft.text(slot, symbol, 0, symbol.length);
        };
      }
      case 'string':
      case 'bytes':
      case 'fixed': {
        const { size } = type as Partial<types.FixedType>;
        const isDecimal = logicalType === 'decimal';
        return () => {
          const start = cursor.take(size ?? cursor.long());
          if (isDecimal) putDecimal(draft, slot, cursor.bytes.subarray(start, cursor.at), scale);
          else draft.text(slot, cursor.bytes, start, cursor.at);
        };
      }
    }
    const skip = cursor.skipper(type);
    return () => {
      skip();
      draft.value(slot, type.typeName === 'array' ? [] : {});
    };
  }

  /** One step for a type that may be a union. */
  eitherOf<T>(type: Type, compile: (branch: Type) => () => T): () => T {
    if (!isUnion(type)) return compile(type);
    const branches = type.types.map(compile);
    return () => branches[this.cursor.index(branches.length)]();
  }

  /** The fields of nested records that are read are added to the layout and the names. */
  private fields(record: types.RecordType, prefix: string, layout: number[], names: string[]): Step[] {
    const { slots } = this.builder;
    return record.fields.map(({ name, type }, position) => {
      const slot = prefix ? slots.named(prefix + name) : layout[position];
      if (prefix) {
        layout.push(slot);
        names.push(prefix + name);
      }
      if (slot !== IGNORED) return this.cell(type, slot);
      return this.eitherOf(type, (branch) => {
        if (!isRecord(branch) || !slots.reachesInto(prefix + name)) return this.cursor.skipper(branch);
        const inner = this.fields(branch, `${prefix}${name}.`, layout, names);
        return () => {
          for (const step of inner) step();
        };
      });
    });
  }
}
