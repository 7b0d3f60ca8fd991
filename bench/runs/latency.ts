/**
 * A steady feed through Kafka into a server whose window is full. Each tick of the feed ends with a probe: a watched
 * object meets a new one, whose name puts it first in the list. Times count from when a tick was due, so a stall
 * anywhere is charged to every tick that it holds up.
 */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Client } from '../../dist/cli/client.js';
import { open, type Validation } from '../../dist/index.js';
import { Producer } from '../../dist/kafka/producer.js';
import { ciNumber, lacNumber, objectName, sliceCount } from '../../dist/workload/workload.js';
import { type Broker, consume, withBroker } from '../broker.js';
import { feedFor, withFolder } from '../cotrail.js';
import {
  arrivals,
  FIRST_SECOND,
  quantile,
  type Scenario,
  SLICE_SECONDS,
  sum,
  timed,
  watchedNames,
  whole,
} from '../scenario.js';
import { serve, withListener } from '../server.js';

const TICK_MS = 10;
/** The server and the broker have just started, so these first ticks are not counted. */
const UNCOUNTED_SHARE = 0.3;
const PROBE = 'probe';
const LAST_NAME = 1e9;
const BARE_SERVER = fileURLToPath(new URL('bare-server.ts', import.meta.url));

export interface Load {
  perSecond: number;
  seconds: number;
  windowDays: number;
}

type Milliseconds = { p50: number; p99: number };

export interface Latency extends Load {
  /** Each of these slice changes expired a slice. */
  slices: number;
  list: Milliseconds;
  read: Milliseconds;
  bareRead: Milliseconds;
}

/** Each tick's messages as lines, made beforehand so that the feed takes little from the server. */
function ticksAfter(scenario: Scenario, firstSlice: number, load: Load): { ticks: Buffer[]; slices: number } {
  const [size, count] = [(load.perSecond * TICK_MS) / 1000, (load.seconds * 1000) / TICK_MS / (1 - UNCOUNTED_SHARE)];
  const line = (no: string, ct: number, lac: unknown, ci: unknown): string =>
    `{"no":"${no}","ct":${ct},"lac":"${lac}","ci":"${ci}"}\n`;
  const [ticks, lines] = [[] as Buffer[], [] as string[]];
  let slice = -1;
  for (const triples of arrivals(scenario)) {
    if (++slice < firstSlice) continue;
    for (let at = 0; at < triples.length; at += 3) {
      lines.push(line(objectName(triples[at]), triples[at + 1], lacNumber(triples[at + 2]), ciNumber(triples[at + 2])));
      if (lines.length < size) continue;
      const meeting = [PROBE, `met-${LAST_NAME - 1 - ticks.length}`];
      lines.push(...meeting.map((no) => line(no, FIRST_SECOND + slice * SLICE_SECONDS, PROBE, ticks.length)));
      ticks.push(Buffer.from(lines.splice(0).join('')));
      if (ticks.length >= count) return { ticks, slices: slice - firstSlice };
    }
  }
  assert.fail('the workload is too short for this load');
}

function messagesOf(lines: Buffer): Parameters<Producer['send']>[0] {
  const messages = [];
  for (let at = 0, end = 0; at < lines.length; at = end + 1) {
    end = lines.indexOf(10, at);
    messages.push({ partition: 0, key: null, value: lines.subarray(at, end) });
  }
  return messages;
}

function summary(what: string, all: number[]): Milliseconds {
  const counted = all.slice(all.length * UNCOUNTED_SHARE);
  const [p50, p99] = [quantile(counted, 0.5), quantile(counted, 0.99)];
  console.log(`  ${what}: p50 ${p50.toFixed(1)} ms, p99 ${p99.toFixed(1)} ms, of ${whole(counted.length)}`);
  return { p50, p99 };
}

async function underLoad(broker: Broker, ticks: Buffer[], route: string, readers: [own: Client, bare: Client]) {
  const producer = new Producer(broker.client, await broker.client.ensureTopic('locations'));
  const start = performance.now() + 500;
  const dueAt = (tick: number): number => start + tick * TICK_MS;
  const lists: number[] = [];
  const consumed = consume(
    broker,
    'cotrail.top',
    (message) => {
      if (String(message.key()) !== PROBE) return;
      const [first] = JSON.parse(String(message.value())).top;
      const arrived = first ? LAST_NAME - Number(first.no.slice('met-'.length)) : 0;
      while (lists.length < arrived) lists.push(performance.now() - dueAt(lists.length));
    },
    () => lists.length === ticks.length,
  );
  const produce = async (): Promise<void> => {
    for (let sent = 0; sent < ticks.length;) {
      await sleep(Math.max(0, dueAt(sent) - performance.now()));
      const due = ticks.slice(sent, Math.floor((performance.now() - start) / TICK_MS) + 1);
      await producer.send(due.flatMap(messagesOf));
      sent += due.length;
    }
  };
  // Between the ticks, and in turns, so that neither server's reads always meet the feed's work or each other's.
  const reads: Promise<number>[][] = [[], []];
  const read = async (): Promise<void> => {
    for (let tick = 0; tick < ticks.length; tick++) {
      await sleep(Math.max(0, dueAt(tick + Math.random()) - performance.now()));
      reads[tick % 2].push(timed(() => readers[tick % 2].call('GET', route)).then(({ seconds }) => seconds * 1000));
    }
  };
  await Promise.all([consumed, produce(), read()]);
  return {
    list: summary('from record to list', lists),
    read: summary('reading a top 20', await Promise.all(reads[0])),
    bareRead: summary('a bare fastify route', await Promise.all(reads[1])),
  };
}

export const latency = (scenario: Scenario, load: Load): Promise<Latency> =>
  withFolder(async (data) => {
    const windowSlices = sliceCount(load.windowDays);
    const sizes: number[] = [];
    for (const triples of arrivals(scenario)) if (sizes.push(triples.length / 3) === windowSlices) break;
    const cotrail = await open(data, { windowMs: windowSlices * SLICE_SECONDS * 1000 });
    await feedFor(cotrail, { ...scenario, prefix: sum(sizes) });
    await cotrail.watch(PROBE);
    const watches = [PROBE, ...watchedNames(scenario).slice(0, 10)];
    const document = cotrail.topJson(watches[1]) as string;
    await cotrail.close();
    const { ticks, slices } = ticksAfter(scenario, windowSlices, load);
    return withBroker(1, (broker) =>
      withListener(serve(data, '--brokers', broker.brokers), (own) =>
        withListener([...process.execArgv, BARE_SERVER, document], async (bare) => {
          const figures = await underLoad(broker, ticks, `/v1/watches/${watches[1]}/top`, [own, bare]);
          assert.deepEqual((await own.call<Validation>('POST', '/v1/validate', { json: { watches } })).differences, []);
          return { ...load, slices, ...figures };
        }),
      ),
    );
  });
