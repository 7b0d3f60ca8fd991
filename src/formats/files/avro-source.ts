/** Avro container files: a header with the schema, then blocks of records, each followed by the file's marker. */
import { open } from 'node:fs/promises';
import { crc32 } from '@node-rs/crc32';
import { quoted } from '../../rows/quoted.js';
import { Refusal } from '../../rows/refusal.js';
import { avroDecoder } from '../avro.js';
import { AvroCursor } from '../avro-cursor.js';
import type { BatchBuilder } from '../batch-builder.js';
import { type Decompress, decompressor, MAX_DECOMPRESSED_BYTES } from '../codecs.js';
import type { InputFile, Source } from './source.js';

const MAGIC_BYTES = 4;
const MARKER_BYTES = 16;
/** A block opens with two longs. */
const MAX_BLOCK_HEAD_BYTES = 20;
const READ_BYTES = 1 << 20;

/** `head` is the start of the file. */
export function avroSource(file: InputFile, head: Buffer, builder: BatchBuilder): Source {
  const { schema, codec, marker, size } = readHeader(head);
  const decode = avroDecoder(builder, schema);
  let rowsBefore = 0;
  return {
    async *read() {
      const decompress = await decompressorOf(codec);
      const handle = await open(file.path);
      const cursor = new AvroCursor();
      let position = size;
      let ahead: Buffer = Buffer.alloc(0);
      const readAhead = async (bytes: number): Promise<void> => {
        const buffer = Buffer.allocUnsafe(Math.min(Math.max(bytes, READ_BYTES), file.size - position));
        ahead = buffer.subarray(0, (await handle.read(buffer, 0, buffer.length, position)).bytesRead);
      };
      try {
        while (position < file.size) {
          if (ahead.length < MAX_BLOCK_HEAD_BYTES) await readAhead(0);
          cursor.open(ahead, 0, ahead.length);
          const [count, length] = [cursor.long(), Number(cursor.long())];
          if (length < 0 || length > MAX_DECOMPRESSED_BYTES) damaged('a block has an impossible size');
          const end = cursor.at + length + MARKER_BYTES;
          if (ahead.length < end) await readAhead(end);
          if (!ahead.subarray(end - MARKER_BYTES, end).equals(marker)) damaged('a block has no end marker');
          const data = decompress(ahead.subarray(cursor.at, cursor.at + length));
          if (count !== 0 || data.length > 0) rowsBefore += decode(data, 0, data.length);
          position += end;
          ahead = ahead.subarray(end);
          yield position / file.size;
        }
      } finally {
        await handle.close();
      }
    },
    place: (row) => ({ row: rowsBefore + row }),
  };
}

function readHeader(head: Buffer): { schema: unknown; codec: string; marker: Buffer; size: number } {
  const cursor = new AvroCursor();
  const text = (): string => head.toString('utf8', cursor.take(cursor.long()), cursor.at);
  const entries = new Map<string, string>();
  cursor.open(head, MAGIC_BYTES, head.length);
  cursor.each(() => entries.set(text(), text()));
  const marker = head.subarray(cursor.take(MARKER_BYTES), cursor.at);
  try {
    const schema = JSON.parse(entries.get('avro.schema') ?? '');
    return { schema, codec: entries.get('avro.codec') ?? 'null', marker, size: cursor.at };
  } catch {
    return damaged('its schema is not JSON');
  }
}

async function decompressorOf(codec: string): Promise<Decompress> {
  if (codec === 'null') return (bytes) => bytes;
  if (codec === 'deflate') return decompressor(codec);
  if (codec === 'zstandard') return decompressor('zstd');
  if (codec !== 'snappy') {
    throw new Refusal('invalid', `its codec is ${quoted(codec)}: write it with null, deflate, snappy or zstandard`);
  }
  const snappy = await decompressor(codec);
  return (bytes) => {
    const data = snappy(bytes.subarray(0, -4));
    return crc32(data) === bytes.readUInt32BE(bytes.length - 4) ? data : damaged("a block's checksum is wrong");
  };
}

function damaged(cause: string): never {
  throw new Refusal('invalid', `the Avro file is damaged or cut short: ${cause}`);
}
