import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import avsc from 'avsc';
import { type Cotrail, open, type TopRow } from '../../dist/index.js';
import { avroSchema } from '../../dist/kafka/avro-schemas.js';
import { Producer } from '../../dist/kafka/producer.js';
import { bridgeToEnd } from '../broker.js';
import { listsOf, watchAll, withCotrail, withFolder } from '../cotrail.js';
import { cli, listsFrom, serve, withListener } from '../server.js';
import type { Context } from './context.js';
import { type InputFile, LOCATION, type Location } from './inputs.js';

const INTO_A_SERVICE = 'Into a running service';
const BODY_ROWS = 20_000;
const MESSAGE_ROWS = 200;
const SENDERS = 2;

const pieces = <Item>(items: Item[], size: number): Item[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));

const renamed = (list: TopRow[], { rename }: InputFile): TopRow[] =>
  list.map((row) => ({ ...row, no: rename(row.no) }));
const csvOf = (rows: Location[]): string => rows.map(({ no, ct, lac, ci }) => `${no},${ct},${lac},${ci}`).join('\n');

async function inFolder<Result>(data: string, use: (cotrail: Cotrail) => Promise<Result>): Promise<Result> {
  const cotrail = await open(data);
  return use(cotrail).finally(() => cotrail.close());
}

/** Whole commands are timed, start-up included. */
export async function fromFiles({ files, watched, lists, time }: Context): Promise<void> {
  const fullest = lists.indexOf(lists.reduce((best, list) => (list.length > best.length ? list : best)));
  for (const file of files) {
    const names = watched.map(file.rename);
    const top = await time('`top` from a file', file.name, () => cli('top', names[fullest], file.path, '--json'));
    assert.deepEqual(JSON.parse(top).top, renamed(lists[fullest], file));
    await withFolder(async (data) => {
      await inFolder(data, (cotrail) =>
        cotrail.send(
          'watches',
          names.map((no) => ({ no })),
        ),
      );
      await time('`replay` into a folder', file.name, () => cli('replay', file.path, '--data', data));
      const own = await inFolder(data, async (cotrail) => names.map((no) => cotrail.top(no)?.top));
      assert.deepEqual(
        own,
        lists.map((list) => renamed(list, file)),
      );
    });
  }
}

/** Keeps a few writes under way, as a client would. */
async function sendAll<Piece>(all: Piece[], send: (piece: Piece) => Promise<unknown>): Promise<void> {
  const queue = all.values();
  const sender = async (): Promise<void> => {
    for (const piece of queue) await send(piece);
  };
  await Promise.all(Array.from({ length: SENDERS }, sender));
}

const BODIES: Record<string, (rows: Location[]) => string> = {
  'application/json': (rows) => JSON.stringify(rows),
  'application/x-ndjson': (rows) => rows.map((row) => JSON.stringify(row)).join('\n'),
  'text/csv': (rows) => `no,ct,lac,ci\n${csvOf(rows)}`,
};

export async function throughRest({ scenario, records, files, watched, lists, time }: Context): Promise<void> {
  const intoServer = (path: string, write: Parameters<typeof withListener<unknown>>[1]): Promise<void> =>
    withFolder((data) =>
      withListener(serve(data), async (client, url) => {
        await client.call('POST', '/v1/tables/watches/rows', { json: watched.map((no) => ({ no })) });
        await time(INTO_A_SERVICE, path, () => write(client, url));
        assert.deepEqual(await listsFrom(client, watched), lists);
      }),
    );
  for (const [type, encode] of Object.entries(BODIES)) {
    const bodies = pieces(records, BODY_ROWS).map((rows) => Buffer.from(encode(rows)));
    const headers = { 'content-type': type };
    await intoServer(`REST, ${type}`, (client) =>
      sendAll(bodies, (body) => client.call('POST', '/v1/tables/locations/rows', { body, headers })),
    );
  }
  await intoServer('`replay --url`, CSV', (_, url) => cli('replay', files[0].path, '--url', url));
  await withCotrail(undefined, async (cotrail) => {
    await watchAll(cotrail, scenario);
    await time(INTO_A_SERVICE, 'The package, `send`', () =>
      sendAll(pieces(records, BODY_ROWS), (rows) => cotrail.send('locations', rows)),
    );
    assert.deepEqual(listsOf(cotrail, scenario), lists);
  });
}

const BATCH = avsc.Type.forSchema(avroSchema('location-batch') as avsc.Schema);
const FRAME = Buffer.of(0, 0, 0, 0, 1);

const MESSAGES: Record<
  string,
  { format: string; size: number; encode(rows: Location[]): string | Buffer; isFramed?: true }
> = {
  JSON: { format: 'json', size: 1, encode: ([row]) => JSON.stringify(row) },
  'JSON arrays': { format: 'json', size: MESSAGE_ROWS, encode: JSON.stringify },
  CSV: { format: 'csv', size: 1, encode: csvOf },
  'CSV, many lines': { format: 'csv', size: MESSAGE_ROWS, encode: csvOf },
  Avro: { format: 'avro', size: 1, encode: ([row]) => LOCATION.toBuffer(row) },
  'Avro batches': { format: 'avro', size: MESSAGE_ROWS, encode: (rows) => BATCH.toBuffer(rows) },
  'Avro, framed': {
    format: 'avro',
    size: 1,
    encode: ([row]) => Buffer.concat([FRAME, LOCATION.toBuffer(row)]),
    isFramed: true,
  },
  Debezium: { format: 'debezium', size: 1, encode: ([after]) => JSON.stringify({ before: null, after, op: 'c' }) },
};

export async function throughKafka({ scenario, broker, records, lists, note }: Context): Promise<void> {
  // A schema is fetched once, so a stand-in for the registry costs what a real one would.
  const entry = JSON.stringify({ schema: JSON.stringify(avroSchema('location')) });
  const registry = createServer((_, response) => response.end(entry))
    .listen(0, '127.0.0.1')
    .unref();
  await once(registry, 'listening');
  for (const [name, { format, size, encode, isFramed }] of Object.entries(MESSAGES)) {
    const topic = randomUUID();
    const producer = new Producer(broker.client, await broker.client.ensureTopic(topic));
    for (const body of pieces(records, BODY_ROWS)) {
      await producer.send(
        pieces(body, size).map((rows) => ({ partition: 0, key: null, value: Buffer.from(encode(rows)) })),
      );
    }
    const schemaRegistry = isFramed && `http://127.0.0.1:${(registry.address() as AddressInfo).port}`;
    await withCotrail(undefined, async (cotrail) => {
      await watchAll(cotrail, scenario);
      note(
        INTO_A_SERVICE,
        `Kafka, ${name}`,
        (await bridgeToEnd(cotrail, broker, { topic, format, schemaRegistry })).seconds,
      );
      assert.deepEqual(listsOf(cotrail, scenario), lists);
    });
  }
  registry.close();
}
