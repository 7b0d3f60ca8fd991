/** `npm run test:soak` runs the long form. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { locationsTable } from '../../src/cli/locations-table.js';
import { scanBatches } from '../../src/collisions/scan-batches.js';
import { produceBatches } from '../../src/kafka/feed.js';
import type { TopDocument } from '../../src/service/api.js';
import { workloadBatches } from '../../src/workload/batches.js';
import { seededRandom } from '../../src/workload/random.js';
import { objectName } from '../../src/workload/workload.js';
import { scratchFolder } from '../support/folders.js';
import { restOf, start } from '../support/product.js';
import { type Cluster, eventually, unique } from './support.js';

const LONG = { objects: 600, days: 9, windowDays: 7, kills: 20, atLeast: 5_000_000, timeoutMs: 1_800_000 };
const SHORT = { objects: 100, days: 2, windowDays: 1, kills: 4, atLeast: 100_000, timeoutMs: 120_000 };
const { objects, days, windowDays, kills, atLeast, timeoutMs } = process.env.SOAK === 'long' ? LONG : SHORT;
const seed = Number(process.env.SEED ?? 1);

export function soakSuite(cluster: Cluster) {
  test(`${kills} times kill -9, and every message counts once`, { timeout: timeoutMs }, async ({ onTestFinished }) => {
    const prefix = unique('soak');
    const topic = await cluster.topic(4);
    const random = seededRandom(seed);
    const batches = [...workloadBatches({ profile: 'city', objects, days, seed })];
    const table = await locationsTable();
    const flags = ['--data', scratchFolder(), '--port', '0', '--window', `${windowDays}d`];
    function launch() {
      const server = start(['serve', ...flags, '--brokers', cluster.brokers, '--topic', topic, '--prefix', prefix]);
      onTestFinished(async () => void (await server.stop('SIGKILL')));
      const rest = server.printed(/listening on (http:[^"]+)/).then(([, url]) => restOf(url));
      rest.catch(() => {});
      return { server, rest };
    }

    let { server, rest } = launch();
    // Equal records are one record in `locations`. Here they are not, so a message that is read twice shows.
    await (await rest).sql(`CREATE TABLE copies (lac TEXT) WITH (topic = '${topic}');
      CREATE MATERIALIZED VIEW copied AS SELECT count(*) AS messages FROM copies`);
    const watched = Array.from({ length: 20 + kills }, (_, index) => objectName(index * 3));
    for (const no of watched) await (await rest).watch(no);

    let [messages, killsWithLag] = [0, 0];
    for (let round = 0; round < kills; round++) {
      const share = batches.slice((round * batches.length) / kills, ((round + 1) * batches.length) / kills);
      const produced = produceBatches(table, share, { brokers: cluster.brokers, topic });
      const running = await rest;
      await sleep(random() * 600);
      // Its tombstone is most likely still owed when the process dies.
      await running.call('DELETE', `/v1/watches/${watched.pop()}`);
      await sleep(round % 2 === 0 ? 0 : random() * 200);
      expect((await server.stop('SIGKILL')).status).toBeNull();
      messages += await produced;
      if (round % 4 === 3) {
        ({ server } = launch());
        await sleep(random() * 1000);
        await server.stop('SIGKILL');
      }
      ({ server, rest } = launch());
      await eventually(async () => {
        const [source] = (await (await rest).call('GET', '/v1/status')).kafka.sources;
        expect(source.partitions).not.toEqual([]);
        const read = source.partitions.reduce((sum: number, { offset }: { offset: number }) => sum + offset, 0);
        killsWithLag += Number(read < messages);
      });
    }
    expect(messages).toBeGreaterThanOrEqual(atLeast);

    const running = await rest;
    await vi.waitFor(
      async () => {
        const { kafka } = await running.call('GET', '/v1/status');
        expect(kafka).toMatchObject({ ready: true, sources: [{ lag: 0 }, { lag: 0 }], outlets: [{ owed: 0 }] });
        expect((await running.top(watched[0])).catchingUp).toBe(false);
      },
      { timeout: timeoutMs / 2, interval: 200 },
    );
    expect((await running.call('GET', '/v1/views/copied/rows')).rows).toEqual([{ messages }]);
    expect(await running.call('POST', '/v1/validate', {})).toMatchObject({ ok: true });
    await server.stop();

    const last = new Map<string, TopDocument>();
    let documents = 0;
    await cluster.visit(`${prefix}.top`, ({ key, value }) => {
      if (!value) {
        // A tombstone would excuse a version that went back, so only a removed watch may have one.
        expect(watched).not.toContain(key);
        return void last.delete(key as string);
      }
      const [document, before] = [JSON.parse(String(value)) as TopDocument, last.get(key as string)];
      expect(document.version).toBeGreaterThanOrEqual(before?.version ?? 0);
      if (document.version === before?.version) expect(document.top).toEqual(before.top);
      last.set(key as string, document);
      documents++;
    });
    expect([...last.keys()].sort()).toEqual(watched);
    const replay = async function* () {
      yield* batches;
    };
    for (const no of watched) {
      const { document } = await scanBatches(replay(), no, { windowMs: windowDays * 86_400_000 });
      expect(last.get(no)).toMatchObject({ top: document.top, catchingUp: false });
    }
    expect([...last.values()].some(({ top }) => top.length > 0)).toBe(true);
    expect(await cluster.read(`${prefix}.dead-letters`)).toEqual([]);
    if (process.env.SOAK) console.log({ seed, messages, kills, killsWithLag, documents });
  });
}
