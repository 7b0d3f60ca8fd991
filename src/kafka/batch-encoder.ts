import { crc32c } from '@node-rs/crc32';
import type { Header } from './message-cursor.js';
import { At, MAGIC, TRANSACTIONAL } from './record-batch.js';

export interface Message {
  key: Buffer | null;
  /** Null is a tombstone. */
  value: Buffer | null;
  headers?: Header[];
}

/** A broker refuses a batch whose epoch is older than one that it has seen from the same id. */
export interface ProducerIdentity {
  id: string;
  epoch: number;
  transactionalId?: string;
}

const MAX_VARINT_BYTES = 5;

const varintBytes = (value: number): number => Math.ceil((32 - Math.clz32((value << 1) | 1)) / 7);
const sizedBytes = (length: number): number => varintBytes(length) + length;
const fieldBytes = (field: Buffer | null): number => (field ? sizedBytes(field.length) : 1);

/** The size of a record after its length and before its offset is known. */
function bodyBytes({ key, value, headers = [] }: Message): number {
  let bytes = 2 + fieldBytes(key) + fieldBytes(value) + varintBytes(headers.length);
  for (const [name, value] of headers) bytes += sizedBytes(Buffer.byteLength(name)) + fieldBytes(value);
  return bytes;
}

/** At least what a message takes in a batch. */
export const messageBytes = (message: Message): number => bodyBytes(message) + 2 * MAX_VARINT_BYTES;

/** One record batch. It is not compressed, so that every client can read it. */
export function encodeBatch(messages: Message[], identity: ProducerIdentity | null, sequence: number): Buffer {
  const bytes = Buffer.allocUnsafe(messages.reduce<number>((sum, message) => sum + messageBytes(message), At.records));
  let at: number = At.records;
  const varint = (value: number): void => {
    let zigzag = ((value << 1) ^ (value >> 31)) >>> 0;
    for (; zigzag >= 0x80; zigzag >>>= 7) bytes[at++] = (zigzag & 0x7f) | 0x80;
    bytes[at++] = zigzag;
  };
  const field = (value: Buffer | null): void => {
    varint(value ? value.length : -1);
    if (!value) return;
    bytes.set(value, at);
    at += value.length;
  };
  for (const [index, message] of messages.entries()) {
    varint(bodyBytes(message) + varintBytes(index));
    varint(0); // attributes
    varint(0); // time, from the batch's
    varint(index);
    field(message.key);
    field(message.value);
    varint(message.headers?.length ?? 0);
    for (const [name, value] of message.headers ?? []) {
      varint(Buffer.byteLength(name));
      at += bytes.write(name, at);
      field(value);
    }
  }
  const now = BigInt(Date.now());
  bytes.fill(0, 0, At.records);
  bytes.writeInt32BE(at - At.leaderEpoch, At.length);
  bytes.writeInt32BE(-1, At.leaderEpoch);
  bytes[At.magic] = MAGIC;
  if (identity?.transactionalId) bytes.writeInt16BE(TRANSACTIONAL, At.attributes);
  bytes.writeInt32BE(messages.length - 1, At.lastOffsetDelta);
  bytes.writeBigInt64BE(now, At.firstTime);
  bytes.writeBigInt64BE(now, At.newestTime);
  bytes.writeBigInt64BE(BigInt(identity?.id ?? -1), At.producerId);
  bytes.writeInt16BE(identity?.epoch ?? -1, At.producerEpoch);
  bytes.writeInt32BE(identity ? sequence : -1, At.sequence);
  bytes.writeInt32BE(messages.length, At.count);
  bytes.writeUInt32BE(crc32c(bytes.subarray(At.attributes, at)), At.checksum);
  return bytes.subarray(0, at);
}
