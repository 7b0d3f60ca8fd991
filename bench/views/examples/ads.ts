/** Twenty events a second, up to 30 seconds late, for 50 advertisers in 10 locations. Nothing gets old enough to expire. */
import { type IStreamBuilder, map, reduce } from '@tanstack/db-ivm';
import { latest } from '../db-ivm.js';
import { below, changesTo, type Example, numbered, skewed } from '../example.js';

const [ADVERTISERS, LOCATIONS] = [50, 10];
const MINUTE_MS = 60_000;
const GRAIN_MINUTES = { '1m': 1, '1h': 60, '1d': 1440 };
const texts = [...numbered('advertiser', ADVERTISERS), ...numbered('location', LOCATIONS)];

/** With a serial in front, db-ivm tells two summaries apart without hashing them. */
type Summary = [
  serial: number,
  events: number,
  shown: number,
  clicks: number,
  revenue: number,
  min: number,
  max: number,
];
type Cells = IStreamBuilder<[key: number, Summary]>;
type KeyParts = [minute: number, advertiser: number, location: number];

const ANY = texts.length;
const RADIX = ANY + 1;
const pack = ([minute, advertiser, location]: KeyParts): number => (minute * RADIX + advertiser) * RADIX + location;
const unpack = (key: number): KeyParts => [Math.floor(key / RADIX ** 2), Math.floor(key / RADIX) % RADIX, key % RADIX];

let serials = 0;

function merge(parts: [Summary, number][]): [Summary, number][] {
  const merged: Summary = [serials++, 0, 0, 0, 0, Number.POSITIVE_INFINITY, 0];
  for (const [part] of parts) {
    for (let sum = 1; sum <= 4; sum++) merged[sum] += part[sum];
    merged[5] = Math.min(merged[5], part[5]);
    merged[6] = Math.max(merged[6], part[6]);
  }
  return parts.length > 0 ? [[merged, 1]] : [];
}

const rollUp = (cells: Cells, coarser: (key: KeyParts) => KeyParts): Cells =>
  cells.pipe(
    map(([key, summary]): [number, Summary] => [pack(coarser(unpack(key))), summary]),
    reduce(merge, { prefixIdentity: true }),
  );

export const ads: Example = {
  name: 'ads',
  view: 'ad_cube',
  keyColumns: 4,
  texts,
  stream(random) {
    let clock = Date.UTC(2024, 0, 1, 20);
    return changesTo('ad_events', random, () => {
      clock += 50;
      const [advertiser, location] = [skewed(random, ADVERTISERS), ADVERTISERS + skewed(random, LOCATIONS)];
      const [cost, revenue] = [(1 + below(random, 500)) / 100, below(random, 1000) / 100];
      return [
        advertiser,
        location,
        cost,
        revenue,
        1 + below(random, 20),
        skewed(random, 3),
        clock - skewed(random, 30_000),
      ];
    });
  },
  /** Each of the twelve groupings is rolled up from a finer one, so an event is reduced only once. */
  dbIvm(input) {
    let finest: Cells = input('ad_events').pipe(
      map(({ serial, words: [advertiser, location, cost, revenue, shown, clicks, seenAt] }): [number, Summary] => [
        pack([Math.floor(seenAt / MINUTE_MS), advertiser, location]),
        [serial, 1, shown, clicks, revenue, cost, cost],
      ]),
    );
    const groupings = Object.entries(GRAIN_MINUTES).flatMap(([grain, minutes]) => {
      finest = rollUp(finest, ([minute, advertiser, location]) => [minute - (minute % minutes), advertiser, location]);
      const byAdvertiser = rollUp(finest, ([minute, advertiser]) => [minute, advertiser, ANY]);
      const byLocation = rollUp(finest, ([minute, , location]) => [minute, ANY, location]);
      const overall = rollUp(byLocation, ([minute]) => [minute, ANY, ANY]);
      return [finest, byAdvertiser, byLocation, overall].map((cells) => ({ grain, cells: latest(cells) }));
    });
    return () =>
      groupings.flatMap(({ grain, cells }) =>
        Array.from(cells, ([key, [, ...figures]]) => {
          const [minute, advertiser, location] = unpack(key);
          return [grain, minute * MINUTE_MS, texts[advertiser] ?? null, texts[location] ?? null, ...figures];
        }),
      );
  },
};
