import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/folders.js';
import { expectedTop } from '../support/oracle.js';
import { cli, serve } from '../support/product.js';
import { sightings } from './bridged.js';
import { type Cluster, eventually, hasKcat, needs, run, unique } from './support.js';

export function commandsSuite(cluster: Cluster) {
  test('records on a topic and a watch through REST give the right list on a topic', async () => {
    const [topic, prefix] = [await cluster.topic(3), unique('cotrail')];
    const records = sightings(30);
    await cluster.send(topic, records);
    const product = await serve({ args: ['--brokers', cluster.brokers, '--topic', topic, '--prefix', prefix] });
    await product.watch('o0');
    const top = expectedTop(records, 'o0');
    expect(top.length).toBeGreaterThan(1);
    await eventually(async () => expect((await cluster.compacted(`${prefix}.top`)).o0).toMatchObject({ top }));
    expect((await product.stop()).status).toBe(0);
  });

  test("replay reads a topic's history since a time, and names its bad messages", async () => {
    const topic = await cluster.topic(2);
    await cluster.send(topic, sightings(3), { partition: 0 });
    await cluster.send(topic, sightings(1), { partition: 1 });
    await sleep(5);
    const since = new Date().toISOString();
    await cluster.send(topic, [...sightings(5, 3), 'poison'], { partition: 0 });
    const product = await serve();
    const replay = (...more: string[]) =>
      cli(['replay', '--brokers', cluster.brokers, '--url', product.url, '--topic', ...more]);
    expect(await replay(topic, '--since', since)).toMatchObject({
      status: 3,
      stderr: expect.stringContaining('partition 0, offset 48'),
    });
    expect((await product.watch('o0')).top).toEqual(expectedTop(sightings(5, 3), 'o0'));
    await replay(topic);
    expect((await product.top('o0')).top).toEqual(expectedTop(sightings(8), 'o0'));
    expect(await replay('missing')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('there is no topic missing'),
    });
  });

  test("the README's commands run as written", async (context) => {
    needs(context, hasKcat, 'kcat');
    const [, uses] = readFileSync('README.md', 'utf8').split(/^## (?:Use it|Speed)$/m);
    const [_broker, server, ...commands] = [...uses.matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block);
    const [topic, prefix] = [await cluster.topic(1), unique('cotrail')];
    const adapted = (text: string) =>
      text.replaceAll('127.0.0.1:9092', cluster.brokers).replaceAll('cotrail.top', `${prefix}.top`);
    const flags = adapted(server).trim().split(' ').slice(5);
    const product = await serve({ args: [...flags, '--topic', topic, '--prefix', prefix] });
    const script = adapted(commands.join('echo\n'))
      .replaceAll('http://127.0.0.1:8080', product.url)
      .replaceAll('city.csv', join(scratchFolder(), 'city.csv'));
    const [registered, consumed] = (await run('sh', ['-ec', script]))
      .trim()
      .split('\n')
      .slice(-2)
      .map((line) => JSON.parse(line));
    expect(registered.top).toHaveLength(20);
    expect(consumed).toEqual(registered);
  });

  test('generate writes the same records to a topic as to a file', async () => {
    const workload = ['generate', 'city', '--objects', '20', '--days', '0.1'];
    const topic = unique('generated');
    expect((await cli([...workload, '--brokers', cluster.brokers, '--topic', topic, '--format', 'csv'])).status).toBe(
      0,
    );
    const lines = (await cli(workload)).stdout.trim().split('\n').slice(1);
    const messages = await cluster.read(topic);
    expect(messages.map(({ key, value }) => `${key} ${value}`).sort()).toEqual(
      lines.map((line) => `${line.split(',')[0]} ${line}`).sort(),
    );
  });
}
