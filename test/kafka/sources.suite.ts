import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import avsc from 'avsc';
import { expect, test } from 'vitest';
import { Refusal } from '../../src/rows/refusal.js';
import type { Sighting } from '../support/oracle.js';
import { Bridged, sightings } from './bridged.js';
import { type Cluster, eventually, unique } from './support.js';

export const avroType = (name: string) =>
  avsc.Type.forSchema(JSON.parse(readFileSync(new URL(`../../schemas/${name}.avsc`, import.meta.url), 'utf8')));

const csvLine = ({ no, ct, lac, ci }: Sighting) => [no, ct, lac, ci].join();
const numbers = (count: number, first = 1) => Array.from({ length: count }, (_, index) => ({ n: first + index }));

export function sourcesSuite(cluster: Cluster) {
  /** A table with no key, where a record counted twice or not at all shows in the totals. */
  async function counting(partitions = 1) {
    const topic = await cluster.topic(partitions);
    const app = await new Bridged(cluster).open();
    const create = `CREATE TABLE numbers (n INT NOT NULL) WITH (topic = '${topic}');
      CREATE MATERIALIZED VIEW totals AS SELECT count(*) AS rows, sum(n) AS total FROM numbers`;
    await app.service.sql(create);
    const expectTotals = (rows: { n: number }[]) =>
      eventually(async () => {
        const [totals] = await app.rows('totals');
        expect([totals.rows, Number(totals.total)]).toEqual([rows.length, rows.reduce((sum, { n }) => sum + n, 0)]);
        expect(source()).toMatchObject({ lag: 0 });
      });
    const source = () => app.status.sources.find(({ table }) => table === 'numbers');
    return { app, topic, create, expectTotals, source };
  }

  test.each<[string, (one: Sighting) => string | Buffer, (many: Sighting[]) => string | Buffer]>([
    ['json', JSON.stringify, JSON.stringify],
    ['csv', csvLine, (many) => many.map(csvLine).join('\n')],
    ['avro', (one) => avroType('location').toBuffer(one), (many) => avroType('location-batch').toBuffer(many)],
  ])('%s: one record to a message, or many, with poison between', async (format, one, many) => {
    const app = await new Bridged(cluster, { format }).connect();
    await app.service.watch('o0');
    const records = sightings(12);
    const poison = Buffer.from([0xff, 0xfe, 0x7b, 0x22, 0x80]);
    const halfBad = Buffer.from(many([...sightings(1, 50), { ...records[0], no: '' }]));
    await cluster.send(
      app.topic,
      records.slice(0, 20).map((record) => one(record)),
    );
    await cluster.send(app.topic, [poison, halfBad], { key: 'its key', headers: { trace: 'its header' } });
    await cluster.send(app.topic, [many(records.slice(20, 21)), many(records.slice(21))]);
    await app.expectPublished('o0', records);
    const headers = { trace: 'its header', topic: app.topic, partition: '0' };
    expect(await app.deadLetters()).toMatchObject([
      { key: 'its key', value: poison, headers: { ...headers, offset: '20' } },
      { value: halfBad, headers: { ...headers, offset: '21', reason: expect.stringContaining('row 7, column no') } },
    ]);
    expect(app.status.sources).toMatchObject([{ deadLetters: 2, lag: 0 }]);
    expect(app.logs.join()).not.toMatch(/o0|007/);
  });

  test("a topic's own field names and local times", async () => {
    const reading = {
      columns: 'no=imsi,ct=at,lac=area,ci=cell',
      timeFormat: '%d/%m/%Y %H:%M:%S',
      timeZone: 'Asia/Tokyo',
    };
    const app = await new Bridged(cluster, { reading }).connect();
    await app.service.watch('o0');
    const local = (time: number) => new Date(time).toLocaleString('en-GB', { timeZone: 'Asia/Tokyo' }).replace(',', '');
    const records = sightings(4);
    await cluster.send(
      app.topic,
      records.map(({ no, ct, lac, ci }) => ({ imsi: no, at: local(ct), area: lac, cell: ci })),
    );
    await app.expectPublished('o0', records);
    expect(app.service.top('o0')?.window?.until).toBe('2024-01-01T01:00:00.000Z');
  });

  test('a write that is refused is not skipped by those behind it', async () => {
    const { app, topic, expectTotals } = await counting();
    const rows = numbers(300_000).map(({ n }) => ({ n: n % 1000 }));
    await cluster.send(
      topic,
      Array.from({ length: 30 }, (_, index) => rows.slice(index * 1e4, index * 1e4 + 1e4)),
    );
    let writes = 0;
    await app.connect({
      async write(batches, options) {
        if (batches.length === 0 || ++writes !== 2) return app.service.write(batches, options);
        await sleep(200);
        throw new Refusal('overloaded', 'busy');
      },
    });
    await expectTotals(rows);
    expect(app.logs.join()).toContain('paused');
  });

  test('rows that the engine refuses are found and set aside', async () => {
    const { app, topic, expectTotals } = await counting(2);
    await cluster.send(topic, numbers(300));
    await app.connect({
      async write(batches, options) {
        if (batches.some(({ columns }) => columns[0].includes(123))) throw new Refusal('invalid', 'not that one');
        return app.service.write(batches, options);
      },
    });
    await expectTotals(numbers(300).filter(({ n }) => n !== 123));
    expect(await app.deadLetters()).toMatchObject([
      { value: Buffer.from('{"n":123}'), headers: { reason: 'not that one' } },
    ]);
  });

  test('a batch that does not fit in memory is split, and a message that does not fit waits', async () => {
    const { app, topic, expectTotals } = await counting(2);
    await cluster.send(topic, [...numbers(20), numbers(12, 21)]);
    let room = 10;
    await app.connect({
      async write(batches, options) {
        if (batches.some(({ count }) => count > room)) throw new Refusal('no-room', 'too much', { lacking: 'memory' });
        return app.service.write(batches, options);
      },
    });
    await eventually(() => expect(app.status.problems).toEqual([expect.stringContaining('too much')]));
    room = 100;
    await expectTotals(numbers(32));
    expect(await app.deadLetters()).toEqual([]);
  });

  test('a table that cannot be connected as it is defined is named, and leaves the server ready', async () => {
    const app = await new Bridged(cluster).connect();
    await app.service.sql(`CREATE TABLE plain (n INT) WITH (topic = '${unique('plain')}', format = 'avro')`);
    const problems = [expect.stringContaining('Avro for table plain needs --schema-registry')];
    await eventually(() => expect(app.status).toMatchObject({ ready: true, problems }));
  });

  test('an offset is not stored before its dead letter, and one too large for its topic stalls nothing', async () => {
    const { app, topic, expectTotals } = await counting();
    await cluster.topic(1, { 'max.message.bytes': '2000' }, `${app.prefix}.dead-letters`);
    await cluster.send(topic, [{ n: 1 }, 'small', 'large'.repeat(1000), { n: 2 }]);
    const lettersAtWrite: number[] = [];
    await app.connect({
      async write(batches, options) {
        if (batches.length > 0) lettersAtWrite.push((await app.deadLetters()).length);
        return app.service.write(batches, options);
      },
    });
    await expectTotals(numbers(2));
    expect(lettersAtWrite).toEqual([2]);
    expect(await app.deadLetters()).toMatchObject([
      { value: Buffer.from('small') },
      { value: null, headers: { offset: '2', omitted: 'too large for this topic' } },
    ]);
  });

  test("the stored offsets decide, whatever the group's say, and are committed to it", async () => {
    const { app, topic, expectTotals } = await counting();
    await cluster.send(topic, numbers(10));
    await app.connect();
    await expectTotals(numbers(10));
    const committed = async () =>
      (await cluster.admin.fetchOffsets({ groupId: app.prefix, topics: [topic] }))[0].partitions;
    await eventually(async () => expect(await committed()).toMatchObject([{ offset: '10' }]));
    await app.close();
    await cluster.send(topic, numbers(10, 11));
    const client = cluster.client();
    await client.commitOffsets(app.prefix, await client.ensureTopic(topic), [3]);
    await (await app.open()).connect();
    await expectTotals(numbers(20));
    await app.disconnect();
    expect(await committed()).toMatchObject([{ offset: '20' }]);
  });

  test('offsets that retention took are logged and counted, across restarts', async () => {
    const { app, topic, expectTotals, source } = await counting();
    await cluster.send(topic, numbers(5));
    await app.connect();
    await expectTotals(numbers(5));
    await app.disconnect();
    await cluster.send(topic, numbers(10, 6));
    await cluster.admin.fetchTopicOffsets(topic); // without it, the next call does not find the leader
    await cluster.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '12' }] });
    await app.connect();
    await expectTotals([...numbers(5), ...numbers(3, 13)]);
    expect(app.logs).toContainEqual(expect.stringMatching(/^error DATA LOSS.*"lostOffsets":7/));
    await app.close();
    await (await (await app.open()).connect()).ready();
    expect(source()).toMatchObject({ lostOffsets: 7 });
  });

  test('a topic that was made anew is read from its start, and added partitions are found', async () => {
    const { app, topic, expectTotals, source } = await counting();
    await cluster.send(topic, numbers(5));
    await app.connect();
    await expectTotals(numbers(5));
    await app.disconnect();
    await cluster.admin.deleteTopics({ topics: [topic] });
    await eventually(async () => expect(await cluster.admin.listTopics()).not.toContain(topic));
    await cluster.topic(1, {}, topic);
    await cluster.send(topic, numbers(10, 6));
    await app.connect();
    await expectTotals(numbers(15));
    expect(source()).toMatchObject({ resets: 1 });

    await cluster.admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] });
    await cluster.served(topic, 2);
    const producer = await cluster.newProducer();
    await producer.send({ topic, messages: [{ partition: 1, value: '{"n":16}' }] });
    await expectTotals(numbers(16));
  });

  test('a table that is dropped and created again reads the whole topic again', async () => {
    const { app, topic, create, expectTotals } = await counting();
    await cluster.send(topic, numbers(5));
    await app.connect();
    await expectTotals(numbers(5));
    await app.service.sql(`DROP MATERIALIZED VIEW totals; DROP TABLE numbers; ${create}`);
    await expectTotals(numbers(5));
    await app.service.sql('DROP MATERIALIZED VIEW totals; DROP TABLE numbers');
    await eventually(() => expect(app.status.sources).toHaveLength(1));
  });

  test('tombstones delete by key, and Debezium events insert, update and delete', async () => {
    const app = await new Bridged(cluster).connect();
    const [plain, changes] = [unique('plain'), unique('changes')];
    await app.service.sql(`
      CREATE TABLE plain (id INT PRIMARY KEY, name TEXT) WITH (topic = '${plain}');
      CREATE TABLE changes (id INT PRIMARY KEY, name TEXT) WITH (topic = '${changes}', format = 'debezium');
      CREATE MATERIALIZED VIEW everyone AS SELECT id, name FROM plain UNION ALL SELECT id, name FROM changes`);
    await app.ready();
    const person = (id: number, name = 'old') => ({ id, name });
    const tombstone = (topic: string, key: string) =>
      cluster.producer.send({ topic, messages: [{ key, value: null }] });
    await cluster.send(plain, [person(1), person(2), person(3), person(3, 'new')]);
    await tombstone(plain, '1');
    await tombstone(plain, '{"id":2}');
    await cluster.send(changes, [
      ...[4, 5, 6].map((id) => ({ op: 'r', before: null, after: person(id) })),
      { payload: { op: 'u', before: person(4), after: person(4, 'new') }, schema: null },
      { op: 'd', before: person(5), after: null },
    ]);
    await tombstone(changes, '{"id":5}');
    await eventually(async () =>
      expect(await app.rows('everyone')).toEqual([person(3, 'new'), person(4, 'new'), person(6)]),
    );
    expect(await app.deadLetters()).toEqual([]);
  });

  test('a wrong option fails the start', async () => {
    const app = await new Bridged(cluster, { reading: { columns: 'nothing=x' } }).open();
    await expect(app.connect()).rejects.toThrow('nothing');
    await expect(new Bridged(cluster, { topic: 'not a name' }).connect()).rejects.toThrow("not a name (a topic's name");
  });
}
