/** TPC-H's proportions and ranges: a customer to 10 orders to 40 line items, five segments, dates from 1992 to 1998. */
import { filter, join, map, reduce } from '@tanstack/db-ivm';
import { latest } from '../db-ivm.js';
import { below, changesTo, DAY_MS, type Example } from '../example.js';

const SEGMENTS = ['BUILDING', 'AUTOMOBILE', 'FURNITURE', 'HOUSEHOLD', 'MACHINERY'];
const BUILDING = 0;
const [FIRST_ORDER, ORDER_DAYS] = [Date.UTC(1992, 0, 1), 2406];
const CUTOFF = Date.UTC(1995, 2, 15);
const PRIORITIES = 5;
/** Above the number of every date's day. */
const DAYS = 2 ** 14;

type Pair = [number, number];

export const shipping: Example = {
  name: 'shipping',
  view: 'unshipped_revenue',
  keyColumns: 1,
  texts: SEGMENTS,
  stream(random) {
    let [custkey, orderkey, line, ordered] = [0, 0, 0, FIRST_ORDER];
    const segment = (): number => below(random, SEGMENTS.length);
    const priority = (): number => below(random, PRIORITIES);
    const discount = (): number => below(random, 11);
    const customer = (): number[] => [++custkey, segment()];
    const order = (): number[] => {
      [line, ordered] = [0, FIRST_ORDER + below(random, ORDER_DAYS) * DAY_MS];
      return [++orderkey, 1 + below(random, custkey), ordered, priority()];
    };
    const lineItem = (): number[] => {
      const price = (1 + below(random, 50)) * (90_000 + below(random, 120_000));
      return [orderkey, ++line, price, discount(), ordered + (1 + below(random, 121)) * DAY_MS];
    };
    const customers = changesTo('customers', random, customer, (words) => words.with(1, segment()));
    const orders = changesTo('orders', random, order, (words) => words.with(3, priority()));
    const lineItems = changesTo('line_items', random, lineItem, (words) => words.with(3, discount()));
    return () => {
      const draw = below(random, 51);
      return draw < 1 ? customers() : draw < 11 ? orders() : lineItems();
    };
  },
  dbIvm(input) {
    const customers = input('customers').pipe(
      filter(({ words }) => words[1] === BUILDING),
      map(({ words }): Pair => [words[0], 0]),
    );
    const lineItems = input('line_items').pipe(
      filter(({ words }) => words[4] > CUTOFF),
      map(({ words: [orderkey, , price, discount] }): Pair => [orderkey, price * (100 - discount)]),
    );
    const revenues = latest<number>(
      input('orders').pipe(
        filter(({ words }) => words[2] < CUTOFF),
        map(
          ({ words: [orderkey, custkey, ordered, priority] }): Pair => [
            custkey,
            (orderkey * DAYS + ordered / DAY_MS) * PRIORITIES + priority,
          ],
        ),
        join(customers),
        map(([, [order]]): Pair => [Math.floor((order as number) / PRIORITIES / DAYS), order as number]),
        join(lineItems),
        map(([, orderAndRevenue]) => orderAndRevenue as Pair),
        reduce((items: Pair[]): Pair[] =>
          items.length > 0 ? [[items.reduce((sum, [revenue, copies]) => sum + revenue * copies, 0), 1]] : [],
        ),
      ),
    );
    return () =>
      Array.from(revenues, ([order, revenue]) => {
        const rest = Math.floor(order / PRIORITIES);
        return [Math.floor(rest / DAYS), (rest % DAYS) * DAY_MS, order % PRIORITIES, revenue / 10_000];
      });
  },
};
