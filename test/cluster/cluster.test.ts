import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { keyed } from '../../src/cluster/messages.js';
import { checkRetention } from '../../src/cluster/topics.js';
import { DEFAULT_SHAPE } from '../../src/collisions/schema.js';
import { Transactions } from '../../src/kafka/transactions.js';
import { eventually, hasJava, Cluster as Kafka, needs, unique } from '../kafka/support.js';
import { failuresSuite } from './failures.suite.js';
import { restSuite } from './rest.suite.js';
import { Fleet } from './support.js';

if (hasJava || process.env.KAFKA_BROKERS) {
  const kafka = new Kafka();
  beforeAll(async () => void (await kafka.open()), 600_000);
  afterAll(() => kafka.close());
  test('a leader that has been replaced commits nothing, and what it had begun is never read', async () => {
    const [id, client] = [unique('leader'), kafka.client()];
    const topics = [await kafka.topic(), await kafka.topic(1, { 'max.message.bytes': '1000' })];
    const [first, second] = await Promise.all(topics.map((name) => client.ensureTopic(name)));
    const old = await Transactions.open(client, id);
    await old.commit([[first, [keyed('key', 'before')]]]);
    const halfDone = old.commit([
      [first, [keyed('key', 'half')]],
      [second, [keyed('key', 'large'.repeat(1000))]],
    ]);
    await expect(halfDone).rejects.toMatchObject({ type: 'MESSAGE_TOO_LARGE' });
    const successor = await Transactions.open(client, id);
    await expect(old.commit([[first, [keyed('key', 'stale')]]])).rejects.toMatchObject({
      type: 'INVALID_PRODUCER_EPOCH',
    });
    await successor.commit([[first, [keyed('key', 'after')]]]);
    await eventually(async () => expect(await kafka.values(first.name)).toEqual(['before', 'after']));
  });
  test('a topic that someone else made, and that would forget, is named', async () => {
    const layout = { prefix: unique('cluster'), shape: { ...DEFAULT_SHAPE, shards: 1 } };
    await kafka.topic(1, {}, `${layout.prefix}.cluster.shards`);
    await expect(checkRetention(kafka.client(), layout)).rejects.toThrow(/shards would lose data: set retention.ms=-1/);
  });
  test('an instance that has no shard serves too, and --clock wall moves the window', async () => {
    const fleet = new Fleet(kafka, 1);
    onTestFinished(() => fleet.dispose());
    const started = Date.now();
    await Promise.all([1, 2].map(() => fleet.add(undefined, ['--clock', 'wall'])));
    await fleet.assembled();
    const leader = await fleet.leader();
    const [spare] = fleet.running.filter((instance) => instance !== leader);
    expect(Date.parse((await spare.watch('a')).window.until)).toBeGreaterThan(started);
    await leader.send(
      'locations',
      ['a', 'b'].map((no) => ({ no, ct: started, lac: '1', ci: '1' })),
    );
    expect((await spare.top('a')).top).toMatchObject([{ no: 'b' }]);
  });
  describe('a cluster answers as a server alone does', () => restSuite(kafka));
  describe('a cluster through failures', () => failuresSuite(kafka));
} else {
  test('a cluster', (context) => needs(context, false, 'Java 25 with Maven, or a broker in KAFKA_BROKERS'));
}
