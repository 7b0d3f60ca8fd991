import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import avsc from 'avsc';
import type { Client } from '../../dist/cli/client.js';
import { open, type Row, type ScanResult, type TopDocument, type Validation } from '../../dist/index.js';
import { avroSchema } from '../../dist/kafka/avro-schemas.js';
import { bridgeToEnd, latestOf } from '../broker.js';
import { withFolder } from '../cotrail.js';
import { cli, listsFrom, serve, withListener } from '../server.js';
import type { Context } from './context.js';
import { generateFlags } from './inputs.js';

const ROWS = "A view's rows out";
const LISTS = 'Every list out';
const PASS = "A server's pass over its records";
const FOLDER = 'A command on a whole folder';
const ONE_OBJECT = "One object's history";
const START = 'Start-up';

const viewSql = (options = ''): string =>
  `CREATE MATERIALIZED VIEW reports ${options} AS SELECT no, slice, count(*) AS reports FROM locations GROUP BY no, slice`;

const withCopy = <Result>(filled: string, use: (data: string) => Promise<Result>): Promise<Result> =>
  withFolder((data) => cp(filled, data, { recursive: true }).then(() => use(data)));

async function firstEvent<Data>(client: Client, route: string): Promise<Data> {
  for await (const { data } of client.events<Data>(route)) return data;
  assert.fail(`${route} sent nothing`);
}

const viewSize = ({ records }: Context): number =>
  new Set(records.map(({ no, ct }) => `${no} ${Math.floor(ct / 900_000)}`)).size;

async function fromServer(context: Context, client: Client, url: string, folder: string): Promise<void> {
  const { watched, lists, time } = context;
  assert.deepEqual(await time(LISTS, 'REST, a request each', () => listsFrom(client, watched)), lists);
  const followed = await time(LISTS, 'Events, a stream each', () =>
    Promise.all(watched.map((no) => firstEvent<TopDocument>(client, `/v1/watches/${no}/events`))),
  );
  assert.deepEqual(
    followed.map(({ top }) => top),
    lists,
  );
  const companions = await time(LISTS, 'REST, the view', () =>
    client.call<{ rows: Row[] }>('GET', '/v1/views/companions/rows'),
  );
  assert.equal(companions.rows.length, lists.flat().length);

  const scan = await time(PASS, 'The batch scan', () =>
    client.call<ScanResult>('GET', `/v1/objects/${watched[0]}/top`),
  );
  assert.deepEqual(scan.document.top, lists[0]);
  assert(
    (await time(PASS, 'Validating every watch', () => client.call<Validation>('POST', '/v1/validate', { json: {} })))
      .ok,
  );
  const backup = join(folder, 'backup');
  await time(PASS, 'A backup', async () => pipeline(await client.open('GET', '/v1/backup'), createWriteStream(backup)));
  await time(FOLDER, '`restore`', () => cli('restore', backup, '--data', join(folder, 'restored')));
  await time(PASS, 'Creating a view', () => client.call('POST', '/v1/sql', { json: { sql: viewSql() } }));

  const read = await time(ROWS, 'REST', () => client.call<{ rows: Row[] }>('GET', '/v1/views/reports/rows'));
  const snapshot = await time(ROWS, 'Events, the snapshot', () =>
    firstEvent<{ rows: Row[] }>(client, '/v1/views/reports/events'),
  );
  for (const { rows } of [read, snapshot]) assert.equal(rows.length, viewSize(context));

  await time(START, '`watch`', () => cli('watch', watched[0], '--url', url));
  await time(ONE_OBJECT, 'Removing a watch', () => client.call('DELETE', `/v1/watches/${watched[0]}`));
  const again = await time(ONE_OBJECT, 'Registering it', () =>
    client.call<TopDocument>('PUT', `/v1/watches/${watched[0]}`),
  );
  assert.deepEqual(again.top, lists[0]);
  const [{ no: erased }] = lists.flat();
  await time(ONE_OBJECT, 'Erasure', () => client.call('DELETE', `/v1/objects/${erased}`));
  const left = await listsFrom(
    client,
    watched.filter((no) => no !== erased),
  );
  assert(left.flat().every(({ no }) => no !== erased));
}

export async function throughCommands(context: Context): Promise<void> {
  const { scenario, filled, watched, lists, time, note } = context;
  await time(START, '`--help`', () => cli('--help'));
  await time(START, '`explain`', () => cli('explain'));
  const top = await time(FOLDER, '`top --data`', () => cli('top', watched[0], '--data', filled, '--json'));
  assert.deepEqual(JSON.parse(top).top, lists[0]);
  await time(FOLDER, '`validate --data`', () => cli('validate', '--data', filled));
  await withFolder(async (folder) => {
    for (const file of ['csv', 'jsonl', 'csv.gz']) {
      await time('`generate`', file, () => cli(...generateFlags(scenario), '--out', join(folder, `records.${file}`)));
    }
    await withCopy(filled, (data) => {
      const start = performance.now();
      return withListener(serve(data), (client, url) => {
        note(START, '`serve`', (performance.now() - start) / 1000);
        return fromServer(context, client, url, folder);
      });
    });
  });
}

/** Each is timed from connecting, since a new topic is owed everything. */
export const ontoKafka = (context: Context): Promise<void> =>
  withCopy(context.filled, async (data) => {
    const { broker, watched, lists, time, note } = context;
    const [empty, viewTopic] = [randomUUID(), randomUUID()];
    for (const topic of [empty, viewTopic]) await broker.client.ensureTopic(topic, { 'cleanup.policy': 'compact' });
    const type = avsc.Type.forSchema(avroSchema('top') as avsc.Schema);
    const cotrail = await open(data);
    try {
      for (const topFormat of ['json', 'avro']) {
        const { seconds, topTopic } = await bridgeToEnd(cotrail, broker, { topic: empty, topFormat });
        note(LISTS, `Kafka, ${topFormat}`, seconds);
        const published = await latestOf(broker, topTopic);
        const textOf = (value: Buffer): string =>
          topFormat === 'avro' ? JSON.stringify(type.fromBuffer(value)) : String(value);
        assert.deepEqual(
          watched.map((no) => JSON.parse(textOf(published.get(no) as Buffer)).top),
          lists,
        );
      }
      await cotrail.sql(viewSql(`WITH (topic = '${viewTopic}')`));
      const rows = await time(ROWS, 'The package, `rows`', () => cotrail.rows('reports'));
      note(ROWS, 'Kafka', (await bridgeToEnd(cotrail, broker, { topic: empty })).seconds);
      for (const count of [rows.length, (await latestOf(broker, viewTopic)).size])
        assert.equal(count, viewSize(context));
    } finally {
      await cotrail.close();
    }
  });
