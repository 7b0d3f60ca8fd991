/** Five messages a second from 1,000 accounts. An update gives a message its next status and its price. */
import { map, reduce } from '@tanstack/db-ivm';
import { NULL } from '../../../dist/rows/types.js';
import type { Cell } from '../answers.js';
import { latest } from '../db-ivm.js';
import { below, changesTo, DAY_MS, type Example, numbered, skewed } from '../example.js';

const STATUSES = ['queued', 'sent', 'delivered', 'failed'];
const ACCOUNTS = 1000;
const PRICE_UNIT = 10_000;
const texts = [...STATUSES, ...numbered('account', ACCOUNTS)];

function summarise(prices: [price: number, copies: number][]): [Cell[], number][] {
  let [messages, priced, total, lowest, highest] = [0, 0, 0, NULL, 0];
  for (const [price, copies] of prices) {
    messages += copies;
    if (price === NULL) continue;
    priced += copies;
    total += price * copies;
    lowest = Math.min(lowest, price);
    highest = Math.max(highest, price);
  }
  const figures = [total, total / priced, lowest, highest].map((figure) => (priced > 0 ? figure / PRICE_UNIT : null));
  return messages > 0 ? [[[messages, ...figures], 1]] : [];
}

export const messages: Example = {
  name: 'messages',
  view: 'message_prices',
  keyColumns: 3,
  texts,
  stream(random) {
    let id = 0;
    const price = (): number => 50 + skewed(random, 2000);
    const account = (): number => STATUSES.length + skewed(random, ACCOUNTS);
    return changesTo(
      'messages',
      random,
      () => [++id, account(), below(random, 2), random() < 0.1 ? NULL : price(), Date.UTC(2024, 0, 1) + id * 200],
      (words) => words.with(2, 2 + below(random, 2)).with(3, price()),
    );
  },
  dbIvm(input) {
    const { length } = texts;
    const groups = latest<Cell[]>(
      input('messages').pipe(
        map(({ words: [, account, status, price, sentAt] }): [number, number] => [
          (Math.floor(sentAt / DAY_MS) * length + account) * STATUSES.length + status,
          price,
        ]),
        reduce(summarise),
      ),
    );
    return () =>
      Array.from(groups, ([key, figures]) => {
        const rest = Math.floor(key / STATUSES.length);
        return [texts[rest % length], texts[key % STATUSES.length], Math.floor(rest / length) * DAY_MS, ...figures];
      });
  },
};
