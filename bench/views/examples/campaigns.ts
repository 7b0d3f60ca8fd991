/** An action a second, by 100,000 users on 50 campaigns. Nothing gets old enough to expire. */
import { map, reduce } from '@tanstack/db-ivm';
import { latest } from '../db-ivm.js';
import { changesTo, DAY_MS, type Example, numbered, skewed } from '../example.js';

const ACTIONS = ['view', 'click', 'sign-up', 'purchase'];
const [CAMPAIGNS, USERS] = [50, 100_000];
const FIRST_USER = ACTIONS.length + CAMPAIGNS;
const texts = [...ACTIONS, ...numbered('campaign', CAMPAIGNS), ...numbered('user', USERS)];

export const campaigns: Example = {
  name: 'campaigns',
  view: 'daily_actions',
  keyColumns: 4,
  texts,
  stream(random) {
    let clock = Date.UTC(2024, 0, 1);
    return changesTo('actions', random, () => {
      clock += 1000;
      const [user, campaign] = [FIRST_USER + skewed(random, USERS), ACTIONS.length + skewed(random, CAMPAIGNS)];
      return [user, campaign, skewed(random, ACTIONS.length), clock];
    });
  },
  dbIvm(input) {
    const counts = latest<number>(
      input('actions').pipe(
        map(({ words: [user, campaign, action, takenAt] }): [number, number] => [
          ((Math.floor(takenAt / DAY_MS) * texts.length + user) * FIRST_USER + campaign) * FIRST_USER + action,
          0,
        ]),
        reduce((rows: [number, number][]) => rows.map(([, times]): [number, number] => [times, 1])),
      ),
    );
    return () =>
      Array.from(counts, ([key, times]) => {
        const rest = Math.floor(key / FIRST_USER ** 2);
        const words = [rest % texts.length, Math.floor(key / FIRST_USER) % FIRST_USER, key % FIRST_USER];
        return [...words.map((word) => texts[word]), Math.floor(rest / texts.length) * DAY_MS, times];
      });
  },
};
