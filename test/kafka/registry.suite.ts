/** Against Apicurio Registry, through its implementation of Confluent's API. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import avsc from 'avsc';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { installRegistry, QUICK_JVM } from '../broker/install.js';
import { freePort } from '../broker/local-broker.js';
import { scratchFolder } from '../support/folders.js';
import { expectedTop } from '../support/oracle.js';
import { Bridged, sightings } from './bridged.js';
import { type Cluster, eventually, hasJava, needs, unique } from './support.js';

const record = (name: string, fields: Record<string, unknown>) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
const FIRST = record('Sighting', { no: 'string', ct: 'long', lac: 'string', ci: 'string' });

export function registrySuite(cluster: Cluster) {
  let server: ChildProcess | undefined;
  let url: string;

  beforeAll(async () => {
    if (!hasJava) return;
    const port = await freePort();
    const settings = ['-Dquarkus.http.host=127.0.0.1', `-Dquarkus.http.port=${port}`];
    server = spawn('java', [...QUICK_JVM, ...settings, '-jar', installRegistry()], { stdio: 'ignore' });
    url = `http://127.0.0.1:${port}/apis/ccompat/v7`;
    await vi.waitFor(async () => expect((await fetch(`${url}/subjects`)).status).toBe(200), {
      timeout: 90_000,
      interval: 200,
    });
  }, 600_000);
  afterAll(() => void server?.kill('SIGKILL'));
  beforeEach((context) => needs(context, hasJava, 'Java and Maven'));

  /** Registers a schema, and gives the function that frames its values. */
  async function register(
    schema: object,
    { subject = unique('subject'), references = [] as object[], registry = {} } = {},
  ) {
    const response = await fetch(`${url}/subjects/${subject}/versions`, {
      method: 'POST',
      headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
      body: JSON.stringify({ schema: JSON.stringify(schema), references }),
    });
    const frame = Buffer.alloc(5);
    frame.writeInt32BE(((await response.json()) as { id: number }).id, 1);
    const type = avsc.Type.forSchema(schema as avsc.Schema, { registry });
    return (value: object) => Buffer.concat([frame, type.toBuffer(value)]);
  }

  test('a writer schema that changes mid-stream, an unknown id, and framed top documents', async () => {
    const app = await new Bridged(cluster, { format: 'avro', topFormat: 'avro', schemaRegistry: url }).connect();
    await app.service.watch('o0');
    const [subject, registry] = [unique('signal'), {}];
    await register(record('radio.Signal', { dbm: 'int' }), { subject, registry });
    const first = await register(FIRST);
    const micros = { type: 'long', logicalType: 'timestamp-micros' };
    const second = await register(
      record('Sighting', {
        signal: ['null', 'radio.Signal'],
        ci: 'string',
        lac: ['null', 'string'],
        ct: micros,
        no: 'string',
      }),
      { references: [{ name: 'radio.Signal', subject, version: 1 }], registry },
    );
    const useless = await register(record('Other', { x: 'int' }));
    const records = sightings(6);
    const unknown = Buffer.from([0, 0, 99, 99, 99, 2]);
    await cluster.send(app.topic, [
      ...records.slice(0, 10).map(first),
      ...[unknown, useless({ x: 1 }), 'not framed'],
      ...records.slice(10, 30).map((each) => second({ ...each, ct: each.ct * 1000, signal: { dbm: -80 } })),
      ...records.slice(30).map(first),
    ]);
    await eventually(async () => {
      const value = (await cluster.read(app.topTopic)).at(-1)?.value as Buffer;
      const { schema } = (await (await fetch(`${url}/schemas/ids/${value.readInt32BE(1)}`)).json()) as {
        schema: string;
      };
      const { top } = avsc.Type.forSchema(JSON.parse(schema)).fromBuffer(value.subarray(5));
      expect(JSON.parse(JSON.stringify(top))).toEqual(expectedTop(records, 'o0'));
    });
    expect((await app.deadLetters()).map(({ headers }) => headers.reason)).toEqual([
      'the registry has no schema 6513507',
      expect.stringMatching(/\bno\b/),
      "it lacks the schema registry's frame",
    ]);
  });

  test('Debezium events and their keys as Avro', async () => {
    const app = await new Bridged(cluster, { schemaRegistry: url }).connect();
    const topic = await cluster.topic();
    await app.service.sql(`CREATE TABLE people (id INT PRIMARY KEY, name TEXT) WITH (topic = '${topic}', format = 'debezium');
      CREATE MATERIALIZED VIEW everyone AS SELECT id, name FROM people`);
    const row = record('Value', { id: 'int', name: 'string' });
    const event = await register(record('Envelope', { before: ['null', row], after: ['null', 'Value'], op: 'string' }));
    const key = await register(record('Key', { id: 'int' }));
    await cluster.send(
      topic,
      [1, 2, 3].map((id) => event({ before: null, after: { id, name: 'x' }, op: 'c' })),
    );
    await cluster.send(topic, [event({ before: { id: 1, name: 'x' }, after: null, op: 'd' })]);
    await cluster.producer.send({ topic, messages: [{ key: key({ id: 2 }), value: null }] });
    await eventually(async () => expect(await app.rows('everyone')).toEqual([{ id: 3, name: 'x' }]));
  });

  test('an outage of the registry, or a refused login, is a pause and not a bad message', async () => {
    let failure: number | 'cut' | null = 'cut';
    const gateway = createServer((incoming, outgoing) => {
      if (failure === 'cut') return void outgoing.destroy();
      const isKnown = incoming.headers.authorization === `Basic ${btoa('reader:secret')}`;
      if (failure || !isKnown) return void outgoing.writeHead(failure ?? 401).end('{"error_code":404}');
      request(url + incoming.url, (answer) => answer.pipe(outgoing.writeHead(answer.statusCode as number))).end();
    }).listen(0, '127.0.0.1');
    await once(gateway, 'listening');
    onTestFinished(() => void gateway.close());
    const kafkaConfig = join(scratchFolder(), 'kafka.conf');
    writeFileSync(kafkaConfig, 'schema.registry.basic.auth.user.info=reader:secret');
    const schemaRegistry = `http://127.0.0.1:${(gateway.address() as AddressInfo).port}`;
    const app = await new Bridged(cluster, { format: 'avro', schemaRegistry, kafkaConfig }).connect();
    await app.service.watch('o0');
    await cluster.send(app.topic, sightings(4).map(await register(FIRST)));
    for (const [next, problem] of [
      [503, 'hang up'],
      [401, '503'],
      [404, '401'],
      [null, '404'],
    ] as const) {
      await eventually(() =>
        expect(app.status).toMatchObject({ ready: false, problems: [expect.stringContaining(problem)] }),
      );
      failure = next;
    }
    await app.expectPublished('o0', sightings(4));
    await app.ready();
    expect(await app.deadLetters()).toEqual([]);
  });
}
