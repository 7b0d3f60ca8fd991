/** What can be tested without a broker. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateRawSync, gzipSync, zstdCompressSync } from 'node:zlib';
import * as fc from 'fast-check';
import kafkajs from 'kafkajs';
import { compressFrameSync } from 'lz4-napi';
import { compressSync } from 'snappy';
import { describe, expect, test } from 'vitest';
import { type Codec, decompressor, MAX_DECOMPRESSED_BYTES } from '../../src/formats/codecs.js';
import { encodeBatch } from '../../src/kafka/batch-encoder.js';
import { loadConfig } from '../../src/kafka/config.js';
import { MessageCursor } from '../../src/kafka/message-cursor.js';
import { Owed } from '../../src/kafka/owed.js';
import { partitionOf } from '../../src/kafka/producer.js';
import { Task } from '../../src/kafka/task.js';
import { TopicReader } from '../../src/kafka/topic-reader.js';
import { Refusal } from '../../src/rows/refusal.js';
import { scratchFolder } from '../support/folders.js';

test.each([
  ['invalid', true],
  ['too-large', true],
  ['no-room', false],
])('whether a task that is refused as %s is futile, and so leaves the server ready', async (kind, isFutile) => {
  const job = { name: 'job', run: () => Promise.reject(new Refusal(kind, 'refused')) };
  const task = new Task(job, loadConfig({ brokers: '127.0.0.1:1' }), { warn() {} });
  await expect.poll(() => task.problem).toBe('refused');
  await task.stop();
  expect(task.isFutile).toBe(isFutile);
});

test("any key goes to the partition that kafkajs's copy of Java's partitioner gives it", async () => {
  const leaders = Array(997).fill(0);
  const partitionMetadata = leaders.map((leader, partitionId) => ({ leader, partitionId }));
  const choose = kafkajs.Partitioners.DefaultPartitioner();
  await fc.assert(
    fc.property(fc.uint8Array({ maxLength: 80 }).map(Buffer.from), (key) => {
      expect(partitionOf(key, { leaders })).toBe(choose({ topic: 't', partitionMetadata, message: { key } }));
    }),
    { seed: 1 },
  );
});

describe('codecs', () => {
  const compressors: Record<Codec, (bytes: Buffer) => Buffer> = {
    gzip: (bytes) => gzipSync(bytes, { level: 1 }),
    deflate: (bytes) => deflateRawSync(bytes, { level: 1 }),
    snappy: (bytes) => compressSync(bytes),
    lz4: (bytes) => compressFrameSync(bytes),
    zstd: (bytes) => zstdCompressSync(bytes),
  };

  test.each(Object.keys(compressors) as Codec[])('%s refuses damage and bombs, and goes on working', async (codec) => {
    const decompress = await decompressor(codec);
    const text = Buffer.from(Array.from({ length: 30_000 }, (_, index) => index * index).join());
    const packed = compressors[codec](text);
    expect(() => decompress(packed.subarray(0, packed.length >> 1))).toThrow(`${codec} data is damaged`);
    expect(() => decompress(compressors[codec](Buffer.alloc(MAX_DECOMPRESSED_BYTES + 1)))).toThrow('over 128 MiB');
    expect(decompress(packed).equals(text)).toBe(true);
  });

  test('a batch that cannot be opened is one message, so that its partition moves on', async () => {
    const bytes = encodeBatch(Array(3).fill({ key: null, value: Buffer.from('not gzip') }), null, 0);
    const cursor = new MessageCursor(0);
    cursor.open({ bytes, baseOffset: 10, codec: 'gzip', newestTime: 0 }, await decompressor('gzip'));
    cursor.next();
    expect(cursor).toMatchObject({ offset: 12, hasNext: false, damage: expect.stringContaining('gzip') });
    expect(cursor.value()).toEqual(bytes);
  });
});

test('a message beyond the end that its fetch names is read at once', async () => {
  const bytes = encodeBatch([{ key: null, value: Buffer.from('early') }], null, 0);
  const answers = [{ partitions: [{ partition: 0, end: 0, aborted: [], bytes }] }];
  const client = { link: async () => ({ send: async () => answers.pop() ?? new Promise(() => {}) }) };
  const topic = { name: 'topic', id: '', leaders: [{ host: 'unused', port: 1 }], partitions: [0] };
  const reader = new TopicReader(client as never, topic, { from: [0], ends: [0] });
  await reader.wait();
  expect(String(reader.next()?.value())).toBe('early');
  reader.close();
});

describe('what is owed', () => {
  test('is bounded by the number of keys, and ends with the newest of each', () => {
    const owed = new Owed();
    for (let version = 0; version < 200_000; version++) owed.add([{ key: `${version % 100}`, value: null, version }]);
    const entries = owed.take();
    expect(entries.length).toBeLessThan(11_000);
    const newest = new Map<string, number>();
    for (const { key, version = 0 } of entries) {
      expect(version).toBeGreaterThan(newest.get(key) ?? -1);
      newest.set(key, version);
    }
    expect(Math.min(...newest.values())).toBe(199_900);
  });

  test('is given up when keys come and go without end', () => {
    const owed = new Owed();
    for (let key = 0; !owed.isVoid && key < 3e6; key++) owed.add([{ key: `${key}`, value: null }]);
    expect(owed.isVoid).toBe(true);
  });
});

describe('--kafka-config', () => {
  function load(text: string) {
    const kafkaConfig = join(scratchFolder(), 'kafka.conf');
    writeFileSync(kafkaConfig, text);
    return loadConfig({ brokers: 'one:9092, [::1]:9093', kafkaConfig });
  }

  test('takes comments, spaces, CRLF and equals signs in a password', () => {
    const text =
      '# login\r\nsecurity.protocol = sasl_ssl\r\n\r\nsasl.mechanisms=PLAIN\r\nsasl.username=u\r\nsasl.password=a=#b';
    expect(load(text)).toMatchObject({
      seeds: [
        { host: 'one', port: 9092 },
        { host: '::1', port: 9093 },
      ],
      tls: {},
      sasl: { mechanism: 'PLAIN', username: 'u', password: 'a=#b' },
    });
  });

  test.each([
    ['securty.protocol=SSL', 'line 1: expected name=value'],
    ['\nsecret', 'line 2: expected name=value'],
    ['ssl.ca.location=ca.pem', 'ssl.ca.location is set, but security.protocol is PLAINTEXT'],
    ['security.protocol=SSL\nsasl.password=secret', 'sasl.password is set, but security.protocol is SSL'],
    ['security.protocol=SASL_SSL\nsasl.password=secret', 'SASL needs'],
    ['security.protocol=SSL\nssl.key.location=missing.pem', 'missing.pem'],
    ['security.protocol=SSL\nssl.key.location=kafka.conf', 'the ssl files cannot be used'],
  ])('refuses %j', (text, message) => {
    expect(() => load(text)).toThrow(message);
    expect(() => load(text)).not.toThrow('secret');
  });

  test.each(['', 'host', 'host:0', 'kafka://host:9092', 'a:1,,b:2'])('refuses --brokers %j', (brokers) => {
    expect(() => loadConfig({ brokers })).toThrow('--brokers takes host:port');
  });
});
