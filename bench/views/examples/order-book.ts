/** Bids at 1,000 prices, most of them near the best. An update changes a bid's volume. */
import { map, reduce } from '@tanstack/db-ivm';
import { latest } from '../db-ivm.js';
import { below, changesTo, type Example, skewed } from '../example.js';

const [BEST_PRICE, PRICES] = [10_000, 1000];

type Pair = [number, number];

function topQuarter(rows: [level: Pair, copies: number][]): Pair[] {
  const levels = rows.map(([level]) => level).sort(([a], [b]) => b - a);
  const total = levels.reduce((sum, [, volume]) => sum + volume, 0);
  let [higher, value] = [0, 0];
  for (const [price, volume] of levels) {
    if (higher < total / 4) value += price * volume;
    higher += volume;
  }
  return total > 0 ? [[value, 1]] : [];
}

export const orderBook: Example = {
  name: 'order-book',
  view: 'vwap',
  keyColumns: 0,
  texts: [],
  stream(random) {
    let id = 0;
    const volume = (): number => 10 * (1 + below(random, 100));
    return changesTo(
      'bids',
      random,
      () => [++id, BEST_PRICE - skewed(random, PRICES), volume()],
      (words) => words.with(2, volume()),
    );
  },
  dbIvmNote: 'db-ivm has no inequality join or subquery; a hand-written reducer scans the price levels instead',
  dbIvm(input) {
    const result = latest<number>(
      input('bids').pipe(
        map(({ words: [, price, volume] }): Pair => [price, volume]),
        reduce((bids: Pair[]): Pair[] =>
          bids.length > 0 ? [[bids.reduce((sum, [volume, copies]) => sum + volume * copies, 0), 1]] : [],
        ),
        map((level): [number, Pair] => [0, level]),
        reduce(topQuarter),
      ),
    );
    return () => [[result.get(0) ?? null]];
  },
};
