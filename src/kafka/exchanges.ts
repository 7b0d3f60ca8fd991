/** The three requests that are encoded here, as Kafka's protocol guide lays them out. Kafka 2.8 and later have all. */
import type { Address } from './config.js';
import { type Decoder, Encoder, type Exchange, errorOfCode, REQUEST_TIMEOUT_MS } from './kafkajs.js';

export interface Topic {
  name: string;
  /** Differs after a topic is deleted and made again, when old offsets mean nothing. */
  id: string;
  /** For each partition, in order. */
  leaders: Address[];
  /** Those that are read: all, unless the topic is shared out. */
  partitions: number[];
}

export interface Metadata {
  brokers: Address[];
  controller: Address | undefined;
  /** Null if there is no such topic. */
  topic: Topic | null;
}

export interface AbortedTransaction {
  producerId: bigint;
  firstOffset: number;
}

export interface Fetched {
  partition: number;
  /** The last stable offset: no transaction before it is open. */
  end: number;
  aborted: AbortedTransaction[];
  /** Record batches as the broker stores them. The last may be cut short. */
  bytes: Buffer;
}

export const UNKNOWN_TOPIC = 3;
const LEADER_NOT_AVAILABLE = 5;
const READ_COMMITTED = 1;
const ALL_REPLICAS = -1;
const UUID_BYTES = 16;

function check(errorCode: number): void {
  if (errorCode !== 0) throw errorOfCode(errorCode);
}

function skipTaggedFields(decoder: Decoder): void {
  for (let fields = decoder.readUVarInt(); fields > 0; fields--) {
    decoder.readUVarInt();
    decoder.readBytes(decoder.readUVarInt());
  }
}

/** Version 10 is the first to tell a topic's id, and kafkajs stops at 6. */
export const metadata = (name: string): Exchange<Metadata> => ({
  apiName: 'Metadata',
  apiKey: 3,
  apiVersion: 10,
  encode() {
    // The header's tagged fields; an array of one topic; three flags that are off, among them auto-creation.
    const encoder = new Encoder().writeUVarInt(0).writeUVarInt(2);
    encoder.writeBuffer(Buffer.alloc(UUID_BYTES)).writeUVarIntString(name).writeUVarInt(0);
    return encoder.writeInt8(0).writeInt8(0).writeInt8(0).writeUVarInt(0);
  },
  decode(decoder) {
    skipTaggedFields(decoder);
    const clientSideThrottleTime = decoder.readInt32();
    const brokers = new Map<number, Address>();
    decoder.readUVarIntArray(() => {
      brokers.set(decoder.readInt32(), { host: decoder.readUVarIntString() ?? '', port: decoder.readInt32() });
      decoder.readUVarIntString(); // rack
      skipTaggedFields(decoder);
    });
    decoder.readUVarIntString(); // cluster id
    const cluster = {
      clientSideThrottleTime,
      brokers: [...brokers.values()],
      controller: brokers.get(decoder.readInt32()),
    };
    decoder.readUVarInt(); // one topic
    const errorCode = decoder.readInt16();
    if (errorCode === UNKNOWN_TOPIC) return { ...cluster, topic: null };
    check(errorCode);
    decoder.readUVarIntString(); // name
    const id = (decoder.readBytes(UUID_BYTES) as Buffer).toString('base64url');
    const leaders: Address[] = [];
    decoder.readInt8(); // is internal
    decoder.readUVarIntArray(() => {
      decoder.readInt16(); // an error that matters leaves no leader
      const partition = decoder.readInt32();
      const leader = brokers.get(decoder.readInt32());
      if (!leader) throw errorOfCode(LEADER_NOT_AVAILABLE);
      leaders[partition] = leader;
      decoder.readInt32(); // leader epoch
      for (let replicaLists = 3; replicaLists > 0; replicaLists--) decoder.readUVarIntArray(() => decoder.readInt32());
      skipTaggedFields(decoder);
    });
    return { ...cluster, topic: { name, id, leaders, partitions: [...leaders.keys()] } };
  },
});

export interface FetchRequest {
  topic: string;
  /** Only the first that has data may exceed `partitionBytes`, if its next batch is larger. */
  partitions: { partition: number; fetchOffset: number }[];
  partitionBytes: number;
  waitMs: number;
}

/** Leaves the record batches as bytes. */
export const fetch = (request: FetchRequest): Exchange<{ partitions: Fetched[] }> => ({
  apiName: 'Fetch',
  apiKey: 1,
  apiVersion: 11,
  encode() {
    const { topic, partitions, partitionBytes, waitMs } = request;
    const encoder = new Encoder().writeInt32(-1).writeInt32(waitMs).writeInt32(1); // a client, that waits for one byte
    encoder.writeInt32(partitionBytes * partitions.length).writeInt8(READ_COMMITTED);
    encoder.writeInt32(0).writeInt32(-1); // no fetch session
    encoder.writeInt32(1).writeString(topic).writeInt32(partitions.length);
    for (const { partition, fetchOffset } of partitions) {
      encoder.writeInt32(partition).writeInt32(-1).writeInt64(fetchOffset).writeInt64(-1).writeInt32(partitionBytes);
    }
    return encoder.writeInt32(0).writeString(''); // nothing to forget, no rack
  },
  decode(decoder) {
    const clientSideThrottleTime = decoder.readInt32();
    check(decoder.readInt16());
    decoder.readInt32(); // session
    const topics = decoder.readArray(() => {
      decoder.readString();
      return decoder.readArray(() => decodeFetched(decoder));
    });
    return { clientSideThrottleTime, partitions: topics.flat() };
  },
});

function decodeFetched(decoder: Decoder): Fetched {
  const partition = decoder.readInt32();
  check(decoder.readInt16());
  decoder.readInt64(); // high watermark
  const end = Number(decoder.readInt64());
  decoder.readInt64(); // log start
  const aborted = decoder.readArray(() => ({
    producerId: decoder.readInt64(),
    firstOffset: Number(decoder.readInt64()),
  }));
  decoder.readInt32(); // preferred replica
  // A copy, or a partition that waits for its turn would hold on to the bytes of all the others.
  return { partition, end, aborted, bytes: Buffer.from(decoder.readBytes() ?? []) };
}

/** Appends one record batch, and is answered once every replica in sync has it. */
export const produce = (
  topic: string,
  partition: number,
  batch: Buffer,
  transactionalId?: string,
): Exchange<object> => ({
  apiName: 'Produce',
  apiKey: 0,
  apiVersion: 7,
  encode() {
    const encoder = new Encoder()
      .writeString(transactionalId ?? null)
      .writeInt16(ALL_REPLICAS)
      .writeInt32(REQUEST_TIMEOUT_MS / 2);
    return encoder.writeInt32(1).writeString(topic).writeInt32(1).writeInt32(partition).writeBytes(batch);
  },
  decode(decoder) {
    decoder.readInt32(); // one topic
    decoder.readString();
    decoder.readBytes(8); // one partition, and its number
    check(decoder.readInt16());
    decoder.readBytes(24); // base offset, append time, log start
    return { clientSideThrottleTime: decoder.readInt32() };
  },
});
