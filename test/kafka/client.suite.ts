import { setTimeout as sleep } from 'node:timers/promises';
import type kafkajs from 'kafkajs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { encodeBatch } from '../../src/kafka/batch-encoder.js';
import { LATEST } from '../../src/kafka/client.js';
import { fetch, produce } from '../../src/kafka/exchanges.js';
import { Producer, partitionOf } from '../../src/kafka/producer.js';
import { committedBatches } from '../../src/kafka/record-batch.js';
import { TopicReader } from '../../src/kafka/topic-reader.js';
import { type Cluster, eventually, hasJava, hasKcat, javaTool, needs, run, unique } from './support.js';

const CODECS = ['gzip', 'snappy', 'lz4', 'zstd'];
const numbered = (count: number, name = 'message') => Array.from({ length: count }, (_, index) => `${name} ${index}`);

export function clientSuite(cluster: Cluster) {
  async function firstFetch(name: string) {
    const client = cluster.client();
    const topic = await client.ensureTopic(name);
    const request = { topic: name, partitions: [{ partition: 0, fetchOffset: 0 }], partitionBytes: 2 ** 24, waitMs: 0 };
    return (await (await client.link(topic.leaders[0])).send(fetch(request))).partitions[0];
  }

  /** The lines are many and the batches large, so that each codec needs several blocks. */
  async function expectCodecs(write: (topic: string, codec: string, input: string) => Promise<unknown>) {
    const lines = numbered(20_000, 'a line that compresses well');
    const check = async (codec: string) => {
      const topic = await cluster.topic();
      await write(topic, codec, `${lines.join('\n')}\n`);
      expect(committedBatches(await firstFetch(topic), 0).batches.map((batch) => batch.codec)).toContain(codec);
      expect(await cluster.values(topic)).toEqual(lines);
    };
    await Promise.all(CODECS.map(check));
  }

  test("reads each codec as Java's producer writes it", async (context) => {
    needs(context, hasJava, 'Java and Maven');
    await expectCodecs((topic, codec, input) => {
      const flags = ['--compression-codec', codec, '--max-partition-memory-bytes', '400000'];
      return javaTool(
        'kafka-console-producer.sh',
        ['--bootstrap-server', cluster.brokers, '--topic', topic, ...flags],
        input,
      );
    });
  });

  test('reads each codec as librdkafka writes it', async (context) => {
    needs(context, hasKcat, 'kcat');
    await expectCodecs((topic, codec, input) =>
      run('kcat', ['-P', '-b', cluster.brokers, '-t', topic, '-z', codec], input),
    );
  });

  test('reads only what was committed, when aborted transactions interleave', async () => {
    const topic = await cluster.topic();
    const producers = await Promise.all([1, 2, 3].map(() => cluster.newProducer(unique('transaction'))));
    const [first, second, good] = await Promise.all(producers.map((producer) => producer.transaction()));
    const send = (sender: Pick<kafkajs.Producer, 'send'>, value: string, key?: Buffer) =>
      sender.send({ topic, messages: [{ key, value }] });
    await send(first, 'aborted 1');
    await send(second, 'aborted 2');
    await send(good, 'committed 1');
    // This key is also that of an abort marker.
    await send(first, 'aborted 3', Buffer.alloc(4));
    await send(first, 'aborted 4');
    await send(cluster.producer, 'plain', Buffer.alloc(4));
    await first.abort();
    // The marker is written after the answer, and must come between the second transaction's records.
    const client = cluster.client();
    await eventually(async () =>
      expect(await client.offsets(await client.ensureTopic(topic), LATEST, 'all')).toEqual([7]),
    );
    await send(second, 'aborted 5');
    await second.abort();
    await good.commit();
    const again = await producers[0].transaction();
    await send(again, 'committed 2');
    await again.commit();
    const open = await producers[1].transaction();
    await send(open, 'still open');

    await eventually(async () => expect(await cluster.values(topic)).toEqual(['committed 1', 'plain', 'committed 2']));
    // From the middle of the aborted transactions, too.
    expect(await cluster.values(topic, [4])).toEqual(['plain', 'committed 2']);
    await open.abort();
  });

  test('refuses a batch with any one byte damaged', async () => {
    const topic = await cluster.topic();
    await cluster.send(topic, numbered(3));
    const fetched = await firstFetch(topic);
    expect(committedBatches(fetched, 0).next).toBe(3);
    for (let at = 17; at < fetched.bytes.length; at++) {
      const bytes = Buffer.from(fetched.bytes);
      bytes[at] ^= 0x10;
      expect(() => committedBatches({ ...fetched, bytes }, 0)).toThrow('offset 0 of partition 0 fails its checksum');
    }
    expect(committedBatches({ ...fetched, bytes: fetched.bytes.subarray(0, -1) }, 0)).toEqual({ batches: [], next: 0 });
  });

  test('reads a batch of 150,000 records, and from its middle', async () => {
    const topic = await cluster.topic(1, { 'max.message.bytes': '9000000' });
    const values = numbered(150_000, '');
    const batch = encodeBatch(
      values.map((value) => ({ key: null, value: Buffer.from(value) })),
      null,
      0,
    );
    const client = cluster.client();
    await (await client.link((await client.ensureTopic(topic)).leaders[0])).send(produce(topic, 0, batch));
    expect(committedBatches(await firstFetch(topic), 0).batches).toHaveLength(1);
    expect((await cluster.values(topic)).join()).toBe(values.join());
    expect(await cluster.values(topic, [149_998])).toEqual(values.slice(-2));
  });

  test("reads batches that are larger than a partition's share of a fetch", async () => {
    const topic = await cluster.topic(40);
    for (const partition of [3, 17, 39]) await cluster.send(topic, [Buffer.alloc(900_000, 'x')], { partition });
    expect((await cluster.values(topic)).map((value) => value.length)).toEqual([900_000, 900_000, 900_000]);
  });

  test('merges a dense and a thin partition by time, though one time is wrong', async () => {
    const name = await cluster.topic(2);
    const timesOf = (count: number) => Array.from({ length: count }, (_, index) => String((index * 100_000) / count));
    const padded = timesOf(100_000).map((time) => time.padEnd(100));
    await cluster.send(name, padded.with(255, '9e9').with(511 + 256, '9e9'), { partition: 0 });
    await cluster.send(name, timesOf(10_000), { partition: 1 });
    const client = cluster.client();
    const topic = await client.ensureTopic(name);
    let [time, clock, latest] = [0, 0, 0];
    const ends = await client.offsets(topic, LATEST);
    const reader = new TopicReader(client, topic, { from: [0, 0], ends, eventTime: () => time });
    onTestFinished(() => reader.close());
    while (!reader.caughtUp) {
      const message = reader.next();
      if (!message) {
        await reader.wait();
        continue;
      }
      time = Number(String(message.value()));
      if (time < 9e9) clock = Math.max(clock, time);
      latest = Math.max(latest, clock - time);
    }
    expect(reader.positions).toEqual([100_000, 10_000]);
    expect(latest).toBeLessThan(8000);
  });

  test("writes what Java's consumer reads, in the partitions that Java's producer would choose", async (context) => {
    needs(context, hasJava, 'Java and Maven');
    const name = await cluster.topic(5);
    const client = cluster.client();
    const topic = await client.ensureTopic(name);
    const keys = [...numbered(20, 'k'), 'é✓', '100000000009'];
    const messages = keys.map((text, index) => {
      const key = Buffer.from(text);
      const value = index === 0 ? null : Buffer.from('v'.repeat(index * 10));
      return { partition: partitionOf(key, topic), key, value, headers: [['h', key] as [string, Buffer]] };
    });
    await new Producer(client, topic).send(messages);
    const server = ['--bootstrap-server', cluster.brokers, '--topic', name];
    const fromJava = keys.map((key) => `${key}\tjava\n`).join('');
    await javaTool('kafka-console-producer.sh', [...server, '--reader-property', 'parse.key=true'], fromJava);
    const printing = ['key', 'partition', 'headers'].flatMap((part) => ['--formatter-property', `print.${part}=true`]);
    const count = ['--from-beginning', '--max-messages', String(keys.length * 2)];
    const printed = await javaTool('kafka-console-consumer.sh', [...server, ...count, ...printing]);
    const expected = messages.flatMap(({ partition, key, value }) => [
      `Partition:${partition}\th:${key}\t${key}\t${value}`,
      `Partition:${partition}\tNO_HEADERS\t${key}\tjava`,
    ]);
    expect(printed.trim().split('\n').sort()).toEqual(expected.sort());
  });

  test('an idle connection sets no timers', async () => {
    await cluster.client().ensureTopic(unique('idle'));
    const timers = vi.spyOn(globalThis, 'setTimeout');
    onTestFinished(() => timers.mockRestore());
    await sleep(200);
    expect(timers.mock.calls.length).toBeLessThan(5);
  });
}
