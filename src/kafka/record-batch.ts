/** Kafka's record batch, format 2: where its header keeps what, and which of a fetch's batches count. */
import { crc32c } from '@node-rs/crc32';
import type { Codec } from '../formats/codecs.js';
import { Refusal } from '../rows/refusal.js';
import type { Fetched } from './exchanges.js';

/** Positions in the header. The length counts from `leaderEpoch`, and the checksum from `attributes`. */
export const At = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  checksum: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  firstTime: 27,
  newestTime: 35,
  producerId: 43,
  producerEpoch: 51,
  sequence: 53,
  count: 57,
  records: 61,
} as const;

export const MAGIC = 2;
const CODECS: (Codec | null)[] = [null, 'gzip', 'snappy', 'lz4', 'zstd'];
const CODEC_BITS = 0x07;
export const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;

export interface RecordBatch {
  bytes: Buffer;
  baseOffset: number;
  codec: Codec | null;
  /** The producer's or the broker's time, in epoch milliseconds. */
  newestTime: number;
}

const readLong = (bytes: Buffer, at: number): number => bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);

/**
 * The whole batches of committed records, and the offset to fetch next. Transactions interleave, so an abort is
 * matched by producer: a batch is dropped from that producer's first aborted offset up to its next marker.
 */
export function committedBatches(fetched: Fetched, fetchOffset: number): { batches: RecordBatch[]; next: number } {
  const notYetReached = fetched.aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  const batches: RecordBatch[] = [];
  let next = fetchOffset;
  for (let start = 0; start + At.attributes <= fetched.bytes.length;) {
    const end = start + At.leaderEpoch + fetched.bytes.readUInt32BE(start + At.length);
    if (end > fetched.bytes.length) break;
    const bytes = fetched.bytes.subarray(start, end);
    start = end;
    verify(bytes, fetched.partition, next);
    const baseOffset = readLong(bytes, At.baseOffset);
    const attributes = bytes.readInt16BE(At.attributes);
    // Compaction keeps this delta when it removes the last records, so the next fetch always moves on.
    next = Math.max(next, baseOffset + bytes.readInt32BE(At.lastOffsetDelta) + 1);
    if (attributes & TRANSACTIONAL) {
      while ((notYetReached.at(-1)?.firstOffset ?? next) < next) aborting.add(notYetReached.pop()?.producerId ?? 0n);
      const producerId = bytes.readBigInt64BE(At.producerId);
      if (attributes & CONTROL) aborting.delete(producerId);
      else if (aborting.has(producerId)) continue;
    }
    if (attributes & CONTROL || bytes.readInt32BE(At.count) === 0) continue;
    batches.push({
      bytes,
      baseOffset,
      codec: CODECS[attributes & CODEC_BITS],
      newestTime: readLong(bytes, At.newestTime),
    });
  }
  return { batches, next };
}

/** Damage is the network's or the disk's, not the message's: it is fetched again, and never skipped. */
function verify(bytes: Buffer, partition: number, offset: number): void {
  const where = `the batch at offset ${offset} of partition ${partition}`;
  if (bytes[At.magic] !== MAGIC) throw new Refusal('unavailable', `${where} is not in Kafka's message format 2`);
  if (bytes.length < At.records || crc32c(bytes.subarray(At.attributes)) !== bytes.readUInt32BE(At.checksum)) {
    throw new Refusal('unavailable', `${where} fails its checksum`);
  }
}
