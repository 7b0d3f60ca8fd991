/** Decompression for Kafka's record batches and Avro's blocks. Each library is loaded when its codec is first met. */
import { gunzipSync, inflateRawSync, zstdDecompressSync } from 'node:zlib';
import { Refusal } from '../rows/refusal.js';

export type Codec = 'gzip' | 'deflate' | 'snappy' | 'lz4' | 'zstd';
/** Throws a `Refusal` if the bytes are damaged or hold more than `MAX_DECOMPRESSED_BYTES`. */
export type Decompress = (bytes: Buffer) => Buffer;

export const MAX_DECOMPRESSED_BYTES = 128 * 2 ** 20;

const LOADERS: Record<Codec, () => Promise<Decompress>> = {
  gzip: async () => (bytes) => gunzipSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES }),
  deflate: async () => (bytes) => inflateRawSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES }),
  zstd: async () => (bytes) => zstdDecompressSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES }),
  async snappy() {
    const { uncompressSync } = await import('snappy');
    return (bytes) => {
      const blocks = snappyBlocks(bytes);
      checkSize(blocks.reduce((total, block) => total + snappySize(block), 0));
      return Buffer.concat(blocks.map((block) => uncompressSync(block) as Buffer));
    };
  },
  async lz4() {
    const { decompressFrameSync } = await import('lz4-napi');
    // A frame need not state its size, but the format cannot expand more than 255 times.
    return (bytes) => {
      const whole = decompressFrameSync(bytes);
      checkSize(whole.length);
      return whole;
    };
  },
};

const loaded: Partial<Record<Codec, Promise<Decompress>>> = {};

export function decompressor(codec: Codec): Promise<Decompress> {
  loaded[codec] ??= LOADERS[codec]().then((decompress) => (bytes) => {
    try {
      return decompress(bytes);
    } catch (error) {
      const limit = `${MAX_DECOMPRESSED_BYTES / 2 ** 20} MiB`;
      throw new Refusal('invalid', `${codec} data is damaged or holds over ${limit}: ${(error as Error).message}`);
    }
  });
  return loaded[codec];
}

function checkSize(bytes: number): void {
  if (bytes > MAX_DECOMPRESSED_BYTES) throw new Error(`it holds ${bytes} bytes`);
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Java's Kafka client frames a series of blocks; librdkafka and Avro write a bare one. */
function snappyBlocks(bytes: Buffer): Buffer[] {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return [bytes];
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length;) {
    const end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(bytes.subarray(at + 4, end));
    at = end;
  }
  return blocks;
}

/** A block opens with its size as a varint, and the library allocates that much on trust. */
function snappySize(block: Buffer): number {
  let size = 0;
  for (let at = 0; at < Math.min(5, block.length); at++) {
    size += (block[at] & 0x7f) * 128 ** at;
    if (block[at] < 0x80) break;
  }
  return size;
}
