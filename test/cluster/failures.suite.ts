/** One cluster on one feed, through all that can befall it. Each test begins where the one before it ended. */
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32c } from '@node-rs/crc32';
import { afterAll, expect, test } from 'vitest';
import type { TopDocument } from '../../src/collisions/types.js';
import { EARLIEST } from '../../src/kafka/client.js';
import type { Cluster as Kafka } from '../kafka/support.js';
import { scratchFolder } from '../support/folders.js';
import { windowAt } from '../support/oracle.js';
import { cli } from '../support/product.js';
import { Dice, keyOf, OBJECTS, SLICE } from '../support/sightings.js';
import { clusterOf, eventually, Feed, Fleet, SLICES, statusOf } from './support.js';

const PARTITIONS = 5;
/** `CLUSTER=long` goes on to this many failures, drawn at random. */
const ROUNDS = process.env.CLUSTER === 'long' ? 30 : 0;

export function failuresSuite(kafka: Kafka) {
  const fleet = new Fleet(kafka, 4);
  const feed = new Feed(7);
  const dice = new Dice(11);
  const watches = new Map<string, number>();
  afterAll(() => fleet.dispose());

  /** With no keys, and an object's records all over the partitions. Only a record and its delete share one. */
  async function produce(slices: number) {
    for (let left = slices; left > 0; left--) {
      const messages = feed
        .next()
        .map((row) => ({ partition: crc32c(keyOf(row as never)) % PARTITIONS, value: JSON.stringify(row) }));
      await kafka.producer.send({ topic: fleet.topic, messages });
    }
  }

  /** Keeps the feed flowing for as long as `event` takes. */
  async function during(event: () => Promise<unknown>) {
    let isOver = false;
    const flowing = (async () => {
      for (; !isOver; await sleep(300)) await produce(1);
    })();
    await event().finally(() => (isOver = true));
    await flowing;
  }

  async function watch(no: string, maxMismatches: number) {
    await dice.pick(fleet.running).watch(no, { maxMismatches });
    watches.set(no, maxMismatches);
  }

  async function expectRightLists() {
    await fleet.assembled();
    // From the topic, since this test's own producer may repeat a message after an outage.
    const messages = (await kafka.read(fleet.topic)).length;
    const expected = Object.fromEntries(
      [...watches].map(([no, bound]) => [no, { catchingUp: false, top: feed.top(no, bound) }]),
    );
    await eventually(async () => {
      const [{ accepted, expired, waiting }] = (await statusOf(fleet.running[0])).tables;
      expect(accepted + expired + waiting, 'each row counts once').toBe(messages);
      const topic = await kafka.compacted(`${fleet.prefix}.top`);
      expect(Object.keys(topic).sort()).toEqual([...watches.keys()].sort());
      expect(topic).toMatchObject(expected);
      for (const instance of fleet.running) {
        for (const no of watches.keys())
          expect(await instance.top(no)).toMatchObject({ ...expected[no], version: topic[no].version });
      }
    });
    const validation = await dice.pick(fleet.running).call('POST', '/v1/validate', {});
    expect(validation).toEqual({ ok: true, checked: watches.size, differences: [] });
    const last = new Map<string, TopDocument>();
    for (const [no, document] of await fleet.published()) {
      if (!document) continue;
      const before = last.get(no) ?? document;
      expect(document.version).toBeGreaterThanOrEqual(before.version);
      if (document.version === before.version)
        expect([document.top, document.catchingUp]).toEqual([before.top, before.catchingUp]);
      last.set(no, document);
    }
  }

  async function freeze(frozen = dice.pick(fleet.running)) {
    frozen.child.kill('SIGSTOP');
    fleet.forget(frozen);
    await eventually(async () =>
      expect((await clusterOf(fleet.running[0])).instances).toHaveLength(fleet.running.length),
    );
    await watch(dice.pick(OBJECTS), 9);
    frozen.child.kill('SIGCONT');
    fleet.running.push(frozen);
    await eventually(async () =>
      expect((await clusterOf(fleet.running[0])).instances).toHaveLength(fleet.running.length),
    );
  }

  test('three instances publish the lists of the batch scan, with late and deleted records and watches added midway', async () => {
    await kafka.topic(PARTITIONS, {}, fleet.topic);
    await produce(5);
    await Promise.all([fleet.add(), fleet.add(), fleet.add()]);
    await fleet.assembled();
    await watch('7', 20);
    await watch('never seen', 20);
    await during(async () => {
      await produce(SLICES);
      for (const [at, no] of OBJECTS.slice(1, 9).entries()) await watch(no, 6 + at);
      await fleet.running[1].call('DELETE', '/v1/watches/10');
      watches.delete('10');
    });
    await expectRightLists();
    expect(feed.top('7', 20)).toHaveLength(20);

    const file = join(scratchFolder(), 'records.jsonl');
    writeFileSync(file, Array.from(feed.records.values(), (record) => JSON.stringify(record)).join('\n'));
    const bounds = [feed.window.from, feed.window.until].map((time) => new Date(time).toISOString());
    const scanned = await cli(['top', '7', file, '--from', bounds[0], '--until', bounds[1], '--json']);
    expect(JSON.parse(scanned.stdout).top).toEqual((await fleet.running[2].top('7')).top);

    const { shards, instances } = await clusterOf(fleet.running[0]);
    expect(instances.map((name) => shards.filter(({ owner }) => owner === name).length).sort()).toEqual([1, 1, 2]);
  });

  test("the shards' logs lose what has left the window", async () => {
    const client = kafka.client();
    const starts = await client.offsets(await client.ensureTopic(`${fleet.prefix}.cluster.shards`), EARLIEST);
    const before = Math.max(...starts);
    await produce(SLICES + 2);
    await expectRightLists();
    const after = await client.offsets(await client.ensureTopic(`${fleet.prefix}.cluster.shards`), EARLIEST);
    expect(Math.min(...after)).toBeGreaterThan(before);
  });

  test('the leader is killed and its folder deleted; meanwhile reads serve the last list, marked', async () => {
    const published = (await fleet.published()).length;
    const before = await fleet.running[0].top('7');
    await fleet.destroy(await fleet.leader());
    const during = await eventually(async () => {
      const document = await fleet.running[0].top('7');
      expect(document.version).toBeGreaterThan(before.version);
      return document;
    });
    expect(during.top).toEqual(before.top);
    await expectRightLists();
    const since = (await fleet.published()).filter(([no]) => no === '7').slice(-2);
    expect((await fleet.published()).length).toBeGreaterThan(published);
    expect(since.map(([, document]) => [document?.catchingUp, document?.top])).toEqual([
      [true, before.top],
      [false, before.top],
    ]);
  });

  test('one joins', async () => {
    await during(async () => {
      await fleet.add();
      await watch('10', 8);
    });
    await expectRightLists();
    const folders = fleet.running.flatMap(({ data }) => readdirSync(data).filter((name) => name.startsWith('shard')));
    expect(folders.sort()).toEqual(['shard-0', 'shard-1', 'shard-2', 'shard-3']);
  });

  test('the leader is frozen past its session timeout, and resumed', async () => {
    await during(async () => freeze(await fleet.leader()));
    await expectRightLists();
  });

  test('one that is killed in the flow resumes from its folder', async () => {
    const [victim] = fleet.running;
    await during(async () => {
      await sleep(300);
      fleet.forget(victim);
      await victim.stop('SIGKILL');
    });
    const again = await fleet.add(victim.data);
    await expectRightLists();
    expect(again.output.stderr).toMatch(/resuming from its folder/);
    expect(again.output.stderr).not.toMatch(/building from its log/);
  });

  test.runIf(ROUNDS > 0)('one whose folders are damaged builds them anew', async () => {
    const [victim] = fleet.running;
    fleet.forget(victim);
    expect((await victim.stop()).status).toBe(0);
    for (const name of readdirSync(victim.data).filter((name) => name.startsWith('shard'))) {
      writeFileSync(join(victim.data, name, 'rocksdb', 'CURRENT'), 'damaged');
    }
    const again = await fleet.add(victim.data);
    await expectRightLists();
    expect(again.output.stderr).toMatch(/its folder cannot be opened/);
  });

  test.runIf(ROUNDS > 0)('one failure after another', { timeout: ROUNDS * 60_000 }, async () => {
    for (let round = 0; round < ROUNDS; round++) {
      const victim = dice.pick(fleet.running);
      const restart = async (signal: NodeJS.Signals) => {
        fleet.forget(victim);
        await victim.stop(signal);
        await fleet.add(victim.data);
      };
      const replace = () => fleet.destroy(victim).then(() => fleet.add());
      await during(async () => {
        await sleep(dice.below(600));
        await dice.pick([freeze, replace, () => restart('SIGKILL'), () => restart('SIGTERM')])();
        await watch(dice.pick(OBJECTS), 5 + dice.below(8));
      });
      await expectRightLists();
    }
  });

  test.runIf(ROUNDS > 0 && !process.env.KAFKA_BROKERS)(
    'the broker is killed, and reads go on',
    { timeout: 180_000 },
    async () => {
      await produce(3);
      await kafka.local?.stop('SIGKILL');
      await eventually(async () => expect((await fleet.running[0].request('GET', '/readyz')).status).toBe(503));
      expect((await fleet.running[0].top('7')).watched).toBe('7');
      await kafka.local?.start();
      await produce(3);
      await expectRightLists();
    },
  );

  test('no list is a mix of two windows', async () => {
    const { version } = await fleet.running[0].top('7');
    const floor = Math.max(version, ...(await fleet.published()).map(([, document]) => document?.version ?? 0));
    const move = async (first: number) => {
      for (let step = first; step < SLICES; step += 3) {
        await fleet.running[first - 1].call('POST', '/v1/tables/locations/clock', { time: feed.clock + step * SLICE });
      }
    };
    await Promise.all([1, 2, 3].map(move));
    feed.clock += (SLICES - 1) * SLICE;
    await expectRightLists();
    const later = (await fleet.published()).filter(([, document]) => document && document.version > floor);
    expect(new Set(later.map(([, document]) => document?.window?.until)).size).toBeGreaterThan(2);
    for (const [no, document] of later) {
      const window = windowAt(Date.parse(document?.window?.until as string) - 1, SLICE, SLICES);
      expect(document?.top).toEqual(feed.top(no, watches.get(no) as number, window));
    }
  });
}
