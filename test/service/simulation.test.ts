/**
 * Random histories against brute force, with the store crashing or failing at random steps of commits, checkpoints,
 * expiry, view creation and recovery. `COTRAIL_SEEDS=1-10000` runs those seeds.
 */
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import { serviceOn, type TestService } from '../support/in-thread.js';
import { MemoryStore } from '../support/memory-store.js';
import { Dice, SLICE, START } from '../support/sightings.js';
import { drawStep, Model, type Step, shownBy, WINDOW_SLICES } from './model.js';

const [firstSeed, lastSeed = firstSeed] = (process.env.COTRAIL_SEEDS ?? '1-16').split('-').map(Number);
const SEEDS_A_TEST = 100;
const STEPS = 40;
const CRASHED = Symbol('crashed');

class Simulation {
  readonly counts = { rows: 0, crashes: 0, failures: 0 };
  private readonly dice: Dice;
  private readonly model = new Model();
  private readonly memoryBytes: number;
  private readonly published = new Map<string, { version: number; content: string }>();
  private store = new MemoryStore();
  private service!: TestService;
  private wallTime = Date.UTC(2024, 0);

  constructor(seed: number) {
    this.dice = new Dice(seed);
    this.memoryBytes = this.dice.pick([4096, 2 ** 16, 2 ** 28]);
  }

  async run() {
    await this.restart();
    await this.service.moveClock('locations', START);
    let after = this.model.shown();
    for (let number = 0; number < STEPS; number++) {
      const before = after;
      const step = this.dice.fraction() < 0.15 ? this.checkpoint : drawStep(this.dice, this.model, `step ${number}`);
      const isSound = this.dice.fraction() < 0.7;
      // Calls that nobody waits for share commits, and must still apply in order.
      const overlapping = Array.from({ length: isSound ? this.dice.pick([0, 0, 3]) : 0 }, (_, extra) =>
        drawStep(this.dice, this.model, `step ${number}.${extra}`),
      );
      after = this.model.shown();
      if (isSound) await Promise.all([step, ...overlapping].map((one) => one(this.service)));
      else if (!(await (this.dice.fraction() < 0.5 ? this.crashIn(step) : this.failIn(step)))) {
        const found = await shownBy(this.service);
        if (!isDeepStrictEqual(found, after)) assert.deepEqual(found, before, `step ${number} was applied in part`);
        await step(this.service);
      }
      if (this.dice.fraction() < 0.03) await this.reopen();
      assert.deepEqual(await shownBy(this.service), after);
      this.checkVersions(this.service);
      for (const list of Object.values(after.lists)) this.counts.rows += list.top.length;
    }
    assert.deepEqual((await this.service.validate([...this.model.watches.keys()])).differences, []);
    await this.service.close();
  }

  /** Restarts from every prefix of the store's writes, which is all that a crash can leave. Returns how many. */
  async crashEverywhere() {
    await this.restart();
    await this.service.moveClock('locations', START);
    let restarts = 0;
    for (let number = 0; number < STEPS; number++) {
      const before = this.model.shown();
      const step = number % 8 === 7 ? this.checkpoint : drawStep(this.dice, this.model, `step ${number}`);
      const after = this.model.shown();
      const prefixes: MemoryStore[] = [];
      this.store.beforeStep = (kind) => kind === 'write' && prefixes.push(new MemoryStore(this.store.contents));
      await step(this.service);
      for (const store of prefixes) {
        const found = await shownBy(await this.openOn(store));
        if (!isDeepStrictEqual(found, after)) assert.deepEqual(found, before, `step ${number} was applied in part`);
      }
      assert.deepEqual(await shownBy(await this.openOn(this.store.synced())), after, `step ${number} was lost`);
      restarts += prefixes.length + 1;
    }
    return restarts;
  }

  /** The hourly purge is one. */
  private readonly checkpoint: Step = (service) => {
    this.wallTime += 2 * 3_600_000;
    return service.tick();
  };

  /** Whether the step was acknowledged. If no step of the store crashes, the crash comes just after. */
  private async crashIn(step: Step) {
    const { store } = this;
    const outcome = await this.untilCrash(() => step(this.service));
    if (this.store === store) this.store = store.crash(this.dice.fraction());
    await this.restart();
    return outcome !== CRASHED;
  }

  /** Whether the step was acknowledged. Now and then a crash follows, with the refused write still unsynced. */
  private async failIn(step: Step) {
    const { store } = this;
    let countdown = this.dice.below(4);
    store.beforeStep = () => {
      if (countdown-- > 0) return;
      store.failure = Object.assign(new Error('No space left on device'), { code: 'ENOSPC' });
    };
    const acknowledged = await step(this.service).then(
      () => true,
      (error) => (store.failure ? false : Promise.reject(error)),
    );
    if (store.failure) this.counts.failures++;
    // Reads go on meanwhile.
    await shownBy(this.service);
    store.beforeStep = () => {};
    store.failure = null;
    if (this.dice.fraction() < 0.15) {
      this.store = store.crash(this.dice.fraction());
      await this.restart();
    }
    return acknowledged;
  }

  /** Runs `action` on a store that crashes at one of its next few steps, unless `action` has ended by then. */
  private async untilCrash<Result>(action: () => Promise<Result>) {
    const { store } = this;
    let countdown = this.dice.below(this.dice.pick([3, 12]));
    const crashed = new Promise<typeof CRASHED>((resolve) => {
      store.beforeStep = () => {
        if (countdown-- > 0) return;
        this.store = store.crash(this.dice.fraction());
        this.counts.crashes++;
        resolve(CRASHED);
      };
    });
    return Promise.race([action(), crashed]).finally(() => {
      store.beforeStep = () => {};
    });
  }

  private async reopen() {
    await this.service.close();
    this.store = this.store.crash(0);
    await this.restart();
  }

  private openOn(store: MemoryStore) {
    return serviceOn(store, { windowMs: WINDOW_SLICES * SLICE, memoryBytes: this.memoryBytes }, () => this.wallTime);
  }

  private async restart() {
    const open = () => this.openOn(this.store);
    for (;;) {
      const service = await (this.dice.fraction() < 0.3 ? this.untilCrash(open) : open());
      if (service === CRASHED) continue;
      this.service = service;
      this.checkVersions(service);
      service.onTop(() => this.checkVersions(service));
      return;
    }
  }

  /** Versions never go back, and equal ones have equal documents. */
  private checkVersions(service: TestService) {
    for (const { no } of service.watches()) {
      const { version, top, catchingUp } = JSON.parse(service.topJson(no) as string);
      const [content, last] = [JSON.stringify({ top, catchingUp }), this.published.get(no)];
      if (last) assert(version >= last.version + (content === last.content ? 0 : 1), `${no} has a stale version`);
      this.published.set(no, { version, content });
    }
  }
}

const blocks = Array.from({ length: Math.ceil((lastSeed - firstSeed + 1) / SEEDS_A_TEST) }, (_, block) => {
  const first = firstSeed + block * SEEDS_A_TEST;
  return [first, Math.min(first + SEEDS_A_TEST - 1, lastSeed)];
});

test.each(blocks)(
  'lists, versions and views agree with the model: seeds %i to %i',
  async (first, last) => {
    const total = { rows: 0, crashes: 0, failures: 0 };
    for (let seed = first; seed <= last; seed++) {
      const simulation = new Simulation(seed);
      await simulation.run().catch((error) => {
        error.message = `seed ${seed}: ${error.message}`;
        throw error;
      });
      for (const [name, count] of Object.entries(simulation.counts)) total[name] += count;
    }
    expect(Math.min(...Object.values(total))).toBeGreaterThan(0);
  },
  SEEDS_A_TEST * 5000,
);

test('a crash at each and every write of one history leaves a step whole or undone', async () => {
  expect(await new Simulation(firstSeed).crashEverywhere()).toBeGreaterThan(2 * STEPS);
});
