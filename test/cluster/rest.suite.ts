/** A cluster's REST answers, against those of a server alone that gets the same calls. */
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Cluster as Kafka } from '../kafka/support.js';
import { filesHolding, scratchFolder } from '../support/folders.js';
import { cli, type Product, startProduct } from '../support/product.js';
import { OBJECTS } from '../support/sightings.js';
import { eventually, Feed, Fleet, SHAPE } from './support.js';

const DAY = 86_400_000;
const ROWS = '/v1/tables/locations/rows';

export function restSuite(kafka: Kafka) {
  const fleet = new Fleet(kafka, 3);
  const feed = new Feed(3);
  let alone: Product;
  let calls = 0;

  beforeAll(async () => {
    [alone] = await Promise.all([startProduct({ args: SHAPE }), fleet.add(), fleet.add()]);
    await fleet.assembled();
    await fleet.running[0].watch('7');
    await eventually(async () => expect((await fleet.running[1].top('7')).catchingUp).toBe(false));
    await fleet.running[0].call('DELETE', '/v1/watches/7');
  });
  afterAll(() => Promise.all([alone?.dispose(), fleet.dispose()]));

  /** The instances take turns, so each call must see what the one before it wrote on another. */
  async function same(...request: Parameters<Product['request']>) {
    const answerOf = async (server: Product) => {
      const response = await server.request(...request);
      const text = await response.text();
      return {
        status: response.status,
        body: text && JSON.parse(text, (key, value) => (key === 'version' ? 0 : value)),
      };
    };
    const [answer, expected] = await Promise.all([fleet.running[calls++ % 2], alone].map(answerOf));
    expect(answer, `${request[0]} ${request[1]}`).toEqual(expected);
    return answer;
  }

  const at = (no: string) => encodeURIComponent(no);
  async function sameLists() {
    for (const { no } of (await same('GET', '/v1/watches')).body.watches)
      await same('GET', `/v1/watches/${at(no)}/top`);
  }

  test('rows, watches and evidence', async () => {
    await same('PUT', '/v1/watches/7', { label: 'before any record' });
    for (let slice = 0; slice < 15; slice++) {
      await same('POST', ROWS, feed.next());
      await same('GET', '/v1/watches/7/top');
      if (slice % 4 === 0) await same('PUT', `/v1/watches/${at(OBJECTS[2 + slice / 4])}`, { maxMismatches: 5 + slice });
    }
    await same('PUT', '/v1/watches/7', { maxMismatches: 8 });
    await same('PUT', '/v1/watches/7', { maxMismatches: -1 });
    await same('DELETE', '/v1/watches/9');
    await same('DELETE', '/v1/watches/9');
    const rows = [
      { no: '007' },
      { no: '10', label: 'changed', _op: 'update' },
      { no: 'nobody', label: 'x', _op: 'update' },
    ];
    await same('POST', '/v1/tables/watches/rows', [...rows, { no: '😀', _op: 'delete' }]);
    await sameLists();
    for (const other of OBJECTS.slice(0, 8)) await same('GET', `/v1/watches/7/candidates/${at(other)}`);
    expect((await same('GET', '/v1/watches/9/candidates/7')).status).toBe(404);
    expect((await same('POST', '/v1/validate', {})).body).toMatchObject({ ok: true, checked: 4 });
    await same('POST', '/v1/validate', { watches: ['9'] });
  });

  test('a scan, of any object', async () => {
    const from = new Date(feed.window.from + 1_000_000).toISOString();
    for (const query of ['', '?maxMismatches=0', '?maxMismatches=none&limit=25', `?from=${from}&slice=40m`]) {
      for (const no of ['7', '9', 'nobody']) await same('GET', `/v1/objects/${no}/top${query}`);
    }
    await same('POST', '/v1/validate', {});
    await sameLists();
  });

  test('an id that no record could have stalls nothing', async () => {
    for (const no of ['%00', '%20', 'x'.repeat(300)]) {
      await same('PUT', `/v1/watches/${no}`, {});
      await same('GET', `/v1/objects/${no}/top`);
      await same('DELETE', `/v1/objects/${no}`);
    }
    await kafka.send(`${fleet.prefix}.cluster.inbox`, ['not a request']);
    await same('PUT', '/v1/watches/7', {});
  });

  test('a repeated Idempotency-Key is applied once, whichever instance gets it', async () => {
    const record = { no: 'object-3', ct: feed.clock, lac: 'keyed', ci: '1' };
    const key = { 'idempotency-key': 'once' };
    await same('POST', ROWS, [record], key);
    await same('POST', ROWS, [{ ...record, _op: 'delete' }]);
    await same('POST', ROWS, [record], key);
    expect((await same('POST', ROWS, [record, record], key)).status).toBe(409);
    expect(JSON.stringify(await same('GET', '/v1/watches/7/candidates/object-3'))).not.toContain('keyed');
  });

  test('an erasure reaches every list and every folder, and no backfill undoes it', async () => {
    const no = 'to-be-forgotten';
    const trail = [...feed.records.values()].filter((record) => record.no === '7').map((record) => ({ ...record, no }));
    await same('POST', ROWS, trail);
    await same('PUT', `/v1/watches/${no}`, {});
    expect((await same('GET', '/v1/watches/7/top')).body.top[0].no).toBe(no);
    const holders = () => fleet.running.flatMap(({ data }) => filesHolding(data, no).map((file) => dirname(file)));
    expect(new Set(holders()).size).toBe(3);
    await same('DELETE', `/v1/objects/${no}`);
    expect((await same('POST', ROWS, trail)).body.accepted).toBe(0);
    await sameLists();
    await eventually(() => expect(holders()).toEqual([]));
    const { entries } = await fleet.running[1].call('GET', `/v1/audit?object=${no}`);
    expect(entries.map(({ action }: { action: string }) => action)).toEqual(['erase', 'watch']);
    expect(JSON.stringify(entries)).not.toContain(no);
  });

  test('one wrong timestamp waits, and a hundred in a row move the clock', async () => {
    const ahead = (no: string, days: number) => ({ no, ct: feed.clock + days * DAY, lac: '1', ci: '1' });
    expect((await same('POST', ROWS, [ahead('7', 5), ahead('9', 5)])).body.waiting).toBe(2);
    await same('PUT', '/v1/watches/9', {});
    await sameLists();
    await same('POST', ROWS, feed.next().slice(0, 1));
    const streak = Array.from({ length: 100 }, (_, index) => ({ ...ahead(`new-${index}`, 5), ci: '2' }));
    expect((await same('POST', ROWS, streak.slice(0, 60))).body.waiting).toBe(60);
    await same('POST', ROWS, streak.slice(60));
    expect((await same('GET', '/v1/watches/9/top')).body.top).toMatchObject([{ no: '7' }]);
    await same('POST', '/v1/tables/locations/clock', { time: Date.now() + DAY });
    await same('POST', '/v1/tables/locations/clock', { time: feed.clock + 6 * DAY });
    await sameLists();
  });

  test('a backfill on one instance marks the lists on the other', async () => {
    await same('PUT', '/v1/backfills/mine');
    expect((await same('GET', '/v1/watches/7/top')).body.catchingUp).toBe(true);
    await same('DELETE', '/v1/backfills/mine');
    expect((await same('GET', '/v1/watches/7/top')).body.catchingUp).toBe(false);
  });

  test('other views are refused, and so is an instance that does not fit', async () => {
    await expect(fleet.running[0].sql('CREATE MATERIALIZED VIEW n AS SELECT count(*) FROM locations')).rejects.toThrow(
      /400 .*only the built-in collision view/,
    );
    const serve = (data: string, ...more: string[]) =>
      cli(['serve', '--port', '0', '--data', data, ...fleet.args, ...more]);
    const outcomes = await Promise.all([
      serve(scratchFolder(), '--shards', '2'),
      serve(fleet.running[0].data),
      serve(alone.data),
    ]);
    expect(outcomes).toMatchObject([
      { status: 1, stderr: expect.stringContaining('this cluster was made with --shards 3') },
      { status: 1, stderr: expect.stringContaining('in use by another cotrail') },
      { status: 1, stderr: expect.stringContaining("not a cluster instance's folder") },
    ]);
  });
}
