/** Turns a topic's messages into a table's batches. A message counts whole or not at all. */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { LOCATIONS } from '../collisions/schema.js';
import { avroDecoder } from '../formats/avro.js';
import { BatchBuilder, rowsPerBatch } from '../formats/batch-builder.js';
import { createDecoder, type Decoder, keyDecoder } from '../formats/decoders.js';
import { type ReadingOptions, readingOf } from '../formats/reading.js';
import { type Batch, Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import type { TableSchema } from '../rows/types.js';
import { avroSchema } from './avro-schemas.js';
import { choice, type KafkaConfig } from './config.js';
import type { MessageCursor } from './message-cursor.js';
import { FRAME_BYTES, Registry } from './registry.js';
import type { TopicReader } from './topic-reader.js';

/** A message that reads well, but whose rows the engine has refused. */
export interface Verdict {
  partition: number;
  offset: number;
  reason: string;
}

export interface Gathered {
  batch: Batch;
  messages: number;
  last: { partition: number; offset: number };
}

export interface BadMessages {
  add(message: MessageCursor, reason: string): void;
}

const FORMATS = ['json', 'csv', 'avro', 'debezium'] as const;
/** Large enough to make a commit's own cost small. */
const BATCH_ROWS = 50_000;
const BATCH_BYTES = 16 * 2 ** 20;
/** This thread also answers reads, so it lets them in after about a millisecond of decoding. */
const TURN_BYTES = 64 * 1024;
/** A bad message takes as long as this many good bytes. */
const BAD_MESSAGE_BYTES = 4096;
/** A registry's replica may lag, so its "no such schema" is believed only briefly. */
const UNKNOWN_SCHEMA_MS = 1000;

const refusing =
  (reason: string): Decoder =>
  () => {
    throw new Refusal('invalid', reason);
  };

export class MessageDecoder {
  /** The window's time in the last good row. */
  eventTime: number | undefined;
  private readonly format: (typeof FORMATS)[number];
  private readonly builder: BatchBuilder;
  private readonly registry: Registry | null;
  private readonly values: Decoder;
  private readonly keys: Decoder;
  /** By schema id for values, and by its complement for keys. */
  private readonly framed = new Map<number, Decoder>();

  constructor(table: TableSchema, format: string, flags: ReadingOptions | undefined, config: KafkaConfig) {
    this.format = choice('the format', format, FORMATS);
    this.builder = new BatchBuilder(table, readingOf(table, flags));
    this.registry = config.registry && new Registry(config.registry);
    this.keys = keyDecoder(this.builder);
    if (this.format !== 'avro') this.values = this.textDecoder();
    else if (this.registry) this.values = refusing("it lacks the schema registry's frame");
    else if (table.name === LOCATIONS) this.values = this.plainAvroDecoder();
    else throw new Refusal('invalid', `Avro for table ${table.name} needs --schema-registry`);
  }

  /** Reads until there is a full batch, or the reader has caught up or is closed. */
  async gather(reader: TopicReader, bad: BadMessages, maxMessages = Infinity, verdict?: Verdict): Promise<Gathered> {
    const last = { partition: -1, offset: -1 };
    let [messages, bytes, turnEnd] = [0, 0, TURN_BYTES];
    const maxRows = rowsPerBatch(this.builder.table, BATCH_ROWS);
    while (messages < maxMessages && this.builder.count < maxRows && bytes < BATCH_BYTES) {
      const message = reader.next();
      if (!message) {
        if (reader.closed || reader.caughtUp) break;
        await reader.wait();
        continue;
      }
      const isCondemned = verdict?.offset === message.offset && verdict.partition === message.partition;
      let outcome = isCondemned ? verdict.reason : (message.damage ?? this.read(message));
      if (outcome instanceof Promise) outcome = await outcome;
      if (outcome !== null) bad.add(message, outcome);
      messages++;
      bytes += message.keyLength + message.valueLength + (outcome === null ? 0 : BAD_MESSAGE_BYTES);
      last.partition = message.partition;
      last.offset = message.offset;
      if (bytes < turnEnd) continue;
      turnEnd = bytes + TURN_BYTES;
      await nextTurn();
    }
    return { batch: this.builder.finish(), messages, last };
  }

  /** Null, or why the message is bad. It waits only for a schema that is new to it. */
  private read(message: MessageCursor): string | null | Promise<string | null> {
    const { bytes } = message;
    const isTombstone = message.valueLength < 0;
    // Debezium follows each delete with a tombstone, which only a table with a key can use.
    if (isTombstone && this.format === 'debezium' && !this.builder.table.primaryKey) return null;
    if (isTombstone && message.keyLength < 0) return 'it has neither a key nor a value';
    const start = isTombstone ? message.keyStart : message.valueStart;
    const end = start + (isTombstone ? message.keyLength : message.valueLength);
    if (!this.registry || end - start < FRAME_BYTES || bytes[start] !== 0 || bytes[start + 1] >= 0x80) {
      return this.apply(isTombstone ? this.keys : this.values, bytes, start, end);
    }
    const id = bytes.readInt32BE(start + 1);
    const slot = isTombstone ? ~id : id;
    const known = this.framed.get(slot);
    if (known) return this.apply(known, bytes, start + FRAME_BYTES, end);
    return this.learnAndRead(this.registry, slot, message);
  }

  private apply(decode: Decoder, bytes: Buffer, start: number, end: number): string | null {
    const { builder } = this;
    const mark = builder.mark();
    try {
      decode(bytes, start, end);
    } catch (error) {
      builder.rollBack(mark);
      // Even a fault in a decoder must not stall the partition, and the letter keeps the bytes that show it.
      return (error as Error).message;
    }
    const { window } = builder.table;
    if (window && builder.count > mark) this.eventTime = builder.draft.cells[window.timeColumn];
    return null;
  }

  private async learnAndRead(registry: Registry, slot: number, message: MessageCursor): Promise<string | null> {
    let decoder: Decoder;
    try {
      const isKey = slot < 0;
      const found = await registry.schema(isKey ? ~slot : slot);
      if (found.type === 'AVRO') {
        const options = isKey ? { op: Op.delete } : { debezium: this.format === 'debezium' };
        decoder = avroDecoder(this.builder, found.schema, options);
      } else if (found.type === 'JSON') decoder = isKey ? this.keys : this.textDecoder();
      else decoder = refusing(`its schema is of type ${found.type}, which cannot be read`);
    } catch (error) {
      if (error instanceof Refusal && error.kind === 'unavailable') throw error;
      decoder = refusing((error as Error).message);
      setTimeout(() => this.framed.delete(slot), UNKNOWN_SCHEMA_MS).unref();
    }
    this.framed.set(slot, decoder);
    return this.read(message);
  }

  /** An Avro array ends in a zero byte. A record ends in the last character of `ci`, and no real id ends in NUL. */
  private plainAvroDecoder(): Decoder {
    const record = avroDecoder(this.builder, avroSchema('location'));
    const batch = avroDecoder(this.builder, avroSchema('location-batch'));
    return (bytes, start, end) => {
      if (bytes[start] === 0 && end - start > FRAME_BYTES) {
        throw new Refusal('invalid', "it seems to have a schema registry's frame, but there is no --schema-registry");
      }
      (bytes[end - 1] === 0 ? batch : record)(bytes, start, end);
    };
  }

  private textDecoder(): Decoder {
    return createDecoder(
      ({ json: 'json', avro: 'json', csv: 'csv-lines', debezium: 'debezium' } as const)[this.format],
      this.builder,
    );
  }
}
