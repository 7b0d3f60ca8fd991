/** The figures against their targets. A row is left out until the runs that it needs have been made. */
import type { Results } from '../results.js';
import type { Fill } from '../runs/fill.js';
import { rateOf, whole } from '../scenario.js';

export interface Row {
  measure: string;
  figure: string;
  peer: string;
  ratio: string;
  target: string;
  /** How many times better than the target: 1 or more meets it. */
  margin: number;
  /** Measured on less than the whole workload. */
  isPartial: boolean;
}

const DEFAULT_MEMORY = 2 * 2 ** 30;
const PROFILES = ['city', 'uniform'] as const;
const PEER_NAMES = { flink: 'Flink', 'db-ivm': 'db-ivm', duckdb: 'DuckDB' } as const;

export const short = (number: number): string => number.toLocaleString('en', { maximumSignificantDigits: 3 });
export const millions = (records: number): string => `${short(records / 1e6)} million`;
export const duration = (seconds: number): string =>
  seconds < 1 ? `${short(seconds * 1000)} ms` : `${short(seconds)} s`;
export const gigabytes = (bytes: number): string => `${short(bytes / 2 ** 30)} GB`;
const perSecond = (rate: number): string => `${short(rate)}/s`;

type Cells = Pick<Row, 'measure' | 'figure'> & Partial<Pick<Row, 'peer' | 'isPartial'>>;

const atLeast = (cells: Cells, ratio: number, least: number): Row => ({
  peer: '',
  isPartial: false,
  ...cells,
  ratio: `${short(ratio)} ×`,
  target: `${least} × or more`,
  margin: ratio / least,
});

const atMost = (cells: Cells, value: number, most: number, target: string): Row => ({
  peer: '',
  isPartial: false,
  ...cells,
  ratio: cells.peer ? `${short(value)} ×` : '',
  target: `${target} or less`,
  margin: most / value,
});

function* againstPeers(results: Results): Generator<Row> {
  for (const profile of PROFILES) {
    for (const [peer, name] of Object.entries(PEER_NAMES) as [keyof typeof PEER_NAMES, string][]) {
      const race = results[`${peer}-${profile}`]?.figures;
      if (!race) continue;
      const { records, isCutShort, ownSeconds, peerSeconds } = race;
      const measure = `Ingest against ${name}, Medium \`${profile}\``;
      const figure = `${perSecond(records / ownSeconds)} on ${isCutShort ? 'the first' : 'all'} ${millions(records)}`;
      yield atLeast(
        { measure, figure, peer: perSecond(records / peerSeconds) },
        peerSeconds / ownSeconds,
        peer === 'flink' ? 10 : 2,
      );
    }
  }
}

function* atScale({ city, uniform, deep, wide, watches }: Results): Generator<Row> {
  for (const [name, large, medium] of [
    ['Deep', deep, city],
    ['Wide', wide, uniform],
  ] as const) {
    if (!large || !medium) continue;
    const [own, base] = [rateOf(large.figures), rateOf(medium.figures)];
    const isPartial = large.figures.isCutShort || medium.figures.isCutShort;
    yield atLeast(
      { measure: `Ingest on ${name}`, figure: perSecond(own), peer: `Medium: ${perSecond(base)}`, isPartial },
      own / base,
      0.5,
    );
  }
  if (!(watches && deep)) return;
  const [many, few] = [rateOf(watches.figures), rateOf(deep.figures)];
  const isPartial = watches.figures.isCutShort || deep.figures.isCutShort;
  const cells = {
    measure: 'Time with ten times the watches, Deep',
    figure: perSecond(many),
    peer: `A tenth: ${perSecond(few)}`,
    isPartial,
  };
  yield atMost(cells, few / many, 2, '2 ×');
}

function* throughKafka({ kafka, latency }: Results): Generator<Row> {
  if (kafka) {
    const { json, flink } = kafka.figures;
    yield atLeast(
      { measure: 'Kafka to Kafka', figure: perSecond(json.own), peer: `Flink: ${perSecond(flink)}` },
      json.own / flink,
      2,
    );
  }
  if (!latency) return;
  const { list, read, bareRead, perSecond: rate } = latency.figures;
  yield atMost(
    { measure: `Record to list at ${whole(rate)}/s, p99`, figure: duration(list.p99 / 1000) },
    list.p99,
    200,
    '200 ms',
  );
  const [figure, peer] = [duration(read.p99 / 1000), `Bare fastify: ${duration(bareRead.p99 / 1000)}`];
  yield atMost({ measure: 'Reading a top 20 under that load, p99', figure, peer }, read.p99 / bareRead.p99, 2, '2 ×');
}

function* againstDuckDb({ city, uniform, deep }: Results): Generator<Row> {
  const row = (
    measure: string,
    fill: Fill | undefined,
    of: 'registerSeconds' | 'scanSeconds',
    least: number,
  ): Row[] => {
    const [own, peer] = [fill?.[of], fill?.duckDbSeconds];
    if (!fill || !own || !peer) return [];
    return [
      atLeast(
        { measure, figure: duration(own), peer: `DuckDB: ${duration(peer)}`, isPartial: fill.isCutShort },
        peer / own,
        least,
      ),
    ];
  };
  yield* row('Registering a watch, Medium `city`', city?.figures, 'registerSeconds', 20);
  yield* row('Registering a watch, Medium `uniform`', uniform?.figures, 'registerSeconds', 20);
  yield* row('Registering a watch, Deep', deep?.figures, 'registerSeconds', 100);
  yield* row('Batch scan, Medium `city`', city?.figures, 'scanSeconds', 3);
  yield* row('Batch scan, Medium `uniform`', uniform?.figures, 'scanSeconds', 3);
}

function* resources(results: Results): Generator<Row> {
  for (const profile of PROFILES) {
    const { withExpiry, isCutShort: isPartial } = results[profile]?.figures ?? {};
    if (!withExpiry) continue;
    const [{ bytesPerRecord, spread }, most] = [withExpiry, profile === 'city' ? 6 : 10];
    const [size, flatness] = [`Disk for a record, \`${profile}\``, `Disk's spread from day 8 on, \`${profile}\``];
    yield atMost(
      { measure: size, figure: `${short(bytesPerRecord)} bytes`, isPartial },
      bytesPerRecord,
      most,
      `${most} bytes`,
    );
    yield atMost({ measure: flatness, figure: `${short(spread * 100)}%`, isPartial }, spread, 0.1, '10%');
  }
  for (const [name, run, most] of [
    ['Deep', results.deep, DEFAULT_MEMORY * 1.5],
    ['Wide', results.wide, 8 * 2 ** 30],
  ] as const) {
    if (!run) continue;
    const { residentBytes, isCutShort: isPartial } = run.figures;
    yield atMost(
      { measure: `Peak resident memory, ${name}`, figure: gigabytes(residentBytes), isPartial },
      residentBytes,
      most,
      gigabytes(most),
    );
  }
  if (!results.deep) return;
  const { restartSeconds, isCutShort: isPartial } = results.deep.figures;
  yield atMost(
    { measure: 'Restart after `kill -9`, Deep', figure: duration(restartSeconds), isPartial },
    restartSeconds,
    10,
    '10 s',
  );
}

export const targetRows = (results: Results): Row[] =>
  [againstPeers, atScale, throughKafka, againstDuckDb, resources].flatMap((rows) => [...rows(results)]);
