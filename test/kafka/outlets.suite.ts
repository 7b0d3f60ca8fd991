import { expect, test } from 'vitest';
import { fencedProducer } from '../../src/kafka/fencing.js';
import type { TopDocument } from '../../src/service/api.js';
import { Bridged, sightings } from './bridged.js';
import { avroType } from './sources.suite.js';
import { type Cluster, eventually, unique } from './support.js';

export function outletsSuite(cluster: Cluster) {
  test('each version is one message on a compacted topic, and a watch that goes leaves a tombstone', async () => {
    const app = await new Bridged(cluster).connect();
    await app.ready();
    const documents: (TopDocument | null)[] = [];
    app.service.onTop(() => documents.push(app.service.top('o0') ?? null));
    await app.service.watch('o0');
    for (const slice of [0, 1, 2]) {
      await cluster.send(app.topic, [sightings(1, slice)]);
      await app.expectPublished('o0', sightings(slice + 1));
    }
    await app.service.unwatch('o0');
    expect(documents).toHaveLength(5);
    await app.disconnect();
    expect((await cluster.values(app.topTopic)).map((value) => JSON.parse(value))).toEqual(documents);
    expect(await cluster.client().topicSetting(app.topTopic, 'cleanup.policy')).toBe('compact');
  });

  test('lists are marked until a backlog is read', async () => {
    const app = await new Bridged(cluster).open();
    await app.service.watch('o0');
    const records = sightings(20);
    await cluster.topic(1, {}, app.topic);
    await cluster.send(app.topic, [...Array(1000).fill(records.slice(0, 100)), records]);
    const documents: TopDocument[] = [];
    app.service.onTop(() => documents.push(app.service.top('o0') as TopDocument));
    await app.connect();
    await app.expectPublished('o0', records);
    expect(documents.map(({ catchingUp }) => Number(catchingUp)).join('')).toMatch(/^11+0$/);
  });

  test('what changed while nothing was published is owed, tombstones too, and keys of others are left alone', async () => {
    const app = await new Bridged(cluster).connect();
    await Promise.all(['o0', 'o1', 'o2'].map((no) => app.service.watch(no)));
    await cluster.send(app.topic, [sightings(4)]);
    await app.expectPublished('o2', sightings(4));
    await app.disconnect();
    await cluster.send(app.topTopic, [{ mine: true }], { key: 'foreign' });
    await app.service.unwatch('o1');
    await app.service.watch('o3');
    await app.close();
    await (await app.open()).connect();
    await app.expectPublished('o3', sightings(4));
    expect(Object.keys(await cluster.compacted(app.topTopic)).sort()).toEqual(['foreign', 'o0', 'o2', 'o3']);
  });

  test('a request that outlives its producer cannot put an old version last', async () => {
    const { service } = await new Bridged(cluster).open();
    const client = cluster.client();
    const topic = await client.ensureTopic(await cluster.topic());
    const version = (value: string) => [{ partition: 0, key: Buffer.from('o0'), value: Buffer.from(value) }];
    const old = await fencedProducer(service, client, topic, 'top');
    await old.send(version('1'));
    await (await fencedProducer(service, client, topic, 'top')).send(version('3'));
    await expect(old.send(version('2'))).rejects.toMatchObject({ type: 'INVALID_PRODUCER_EPOCH' });
    expect(await cluster.values(topic.name)).toEqual(['1', '3']);
  });

  test('a folder that is behind its topic starts the key anew behind a tombstone', async () => {
    const app = await new Bridged(cluster).open();
    await cluster.topic(1, { 'cleanup.policy': 'compact' }, app.topTopic);
    const headers = { 'cotrail-origin': 'top', 'cotrail-version': '9000000000000000' };
    await cluster.send(app.topTopic, [{ version: 9e15 }], { key: 'o0', headers });
    await app.service.watch('o0');
    await (await app.connect()).ready();
    expect((await cluster.values(app.topTopic)).slice(1, 3)).toEqual([
      'null',
      expect.stringContaining('"watched":"o0"'),
    ]);
  });

  test('top documents as Avro', async () => {
    const app = await new Bridged(cluster, { topFormat: 'avro' }).connect();
    await app.service.watch('o0');
    await cluster.send(app.topic, [sightings(4)]);
    await eventually(async () => {
      const { window, ...document } = app.service.top('o0') as TopDocument;
      expect(document.top).not.toEqual([]);
      expect(avroType('top').fromBuffer((await cluster.read(app.topTopic)).at(-1)?.value as Buffer)).toMatchObject({
        ...document,
        window: { until: Date.parse(window?.until as string) },
      });
    });
  });

  test('a view is published as upserts and tombstones, and after a restart only what differs', async () => {
    const app = await new Bridged(cluster).connect();
    const [sums, teams] = [unique('sums'), unique('teams')];
    await app.service.sql(`
      CREATE TABLE scores (id INT PRIMARY KEY, team TEXT NOT NULL, points INT NOT NULL);
      CREATE MATERIALIZED VIEW teams WITH (topic = '${teams}') AS SELECT team FROM scores`);
    await app.service.sql("INSERT INTO scores VALUES (1, 'a', 1), (2, 'a', 2), (3, 'b', 3), (4, 'c', 4), (5, 'd', 5)");
    await app.service.sql(
      `CREATE MATERIALIZED VIEW sums WITH (topic = '${sums}') AS SELECT team, max(points) AS best FROM scores GROUP BY team`,
    );
    await app.ready();
    const log = async () => (await cluster.read(sums)).map(({ key, value }) => `${key} ${value}`);
    await app.service.sql("UPDATE scores SET points = 9 WHERE id = 1; DELETE FROM scores WHERE team = 'b'");
    await app.disconnect();
    expect((await log()).slice(4).sort()).toEqual(['{"team":"a"} {"team":"a","best":9}', '{"team":"b"} null']);

    await app.service.sql("DELETE FROM scores WHERE team = 'c'; INSERT INTO scores VALUES (6, 'e', 6)");
    await (await app.connect()).ready();
    expect((await log()).slice(6)).toEqual(['{"team":"e"} {"team":"e","best":6}', '{"team":"c"} null']);
    expect(await cluster.compacted(teams)).toEqual({
      '{"team":"a"}': { team: 'a', _count: 2 },
      '{"team":"d"}': { team: 'd', _count: 1 },
      '{"team":"e"}': { team: 'e', _count: 1 },
    });
  });
}
