import { rmSync } from 'node:fs';
import { expect, vi } from 'vitest';
import type { TopDocument } from '../../src/collisions/types.js';
import type { ClusterStatus } from '../../src/kafka/api.js';
import { type Cluster as Kafka, unique } from '../kafka/support.js';
import { expectedTop, type Sighting, windowAt } from '../support/oracle.js';
import { type Product, startProduct } from '../support/product.js';
import { Dice, keyOf, SLICE, START } from '../support/sightings.js';

export const SLICES = 12;
export const SHAPE = ['--window', '3h'];

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 50_000, interval: 100 });
export const statusOf = async (instance: Product) => instance.call('GET', '/v1/status');
export const clusterOf = async (instance: Product): Promise<ClusterStatus> => (await statusOf(instance)).kafka.cluster;

/** Instances of one cluster, each a process with a folder of its own. */
export class Fleet {
  readonly prefix = unique('cluster');
  readonly topic = `${this.prefix}.locations`;
  running: Product[] = [];
  private readonly started: Product[] = [];

  constructor(
    private readonly kafka: Kafka,
    private readonly shards: number,
  ) {}

  get args() {
    const { prefix, topic, shards } = this;
    const own = ['--cluster', '--shards', `${shards}`, '--session-timeout', '3s', ...SHAPE];
    return ['--brokers', this.kafka.brokers, '--prefix', prefix, '--topic', topic, ...own];
  }

  async add(data?: string, more: string[] = []) {
    const instance = await startProduct({ data, args: [...this.args, ...more] });
    this.running.push(instance);
    this.started.push(instance);
    return instance;
  }

  forget(instance: Product) {
    this.running = this.running.filter((other) => other !== instance);
  }

  async destroy(instance: Product) {
    this.forget(instance);
    await instance.stop('SIGKILL');
    rmSync(instance.data, { recursive: true });
  }

  async leader() {
    for (const instance of this.running) {
      const cluster = await clusterOf(instance);
      if (cluster.leader === cluster.instance) return instance;
    }
    throw new Error('no running instance leads');
  }

  /** Waits until the running instances, and only they, have all the shards going. */
  async assembled() {
    await eventually(async () => {
      for (const { instances, shards } of await Promise.all(this.running.map(clusterOf))) {
        expect(instances).toHaveLength(this.running.length);
        expect(shards.map(({ lag, problem }) => [lag, problem])).toEqual(Array(this.shards).fill([0, null]));
      }
    });
  }

  /** Every message of the top topic, in order within each key. */
  async published() {
    const messages = await this.kafka.read(`${this.prefix}.top`);
    return messages.map(({ key, value }) => [key, value && JSON.parse(String(value))] as [string, TopDocument | null]);
  }

  async dispose() {
    for (const instance of this.started.toReversed()) await instance.dispose();
  }
}

/** A seeded feed with late, repeated and deleted records, and what should be left of it. */
export class Feed {
  readonly records = new Map<string, Sighting>();
  clock = START;
  private slice = 0;
  private readonly dice: Dice;

  constructor(seed: number) {
    this.dice = new Dice(seed);
  }

  get window() {
    return windowAt(this.clock, SLICE, SLICES);
  }

  /** The next slice's rows. A delete is of a record from an earlier call, so the rows of one call may come in any order. */
  next(): object[] {
    const { dice, records } = this;
    const now = START + this.slice++ * SLICE;
    const late = () => dice.sighting(now - dice.below(SLICES + 3) * SLICE);
    const added = [...Array.from({ length: 70 }, () => dice.sighting(now)), ...Array.from({ length: 15 }, late)];
    const keys = new Set(added.map(keyOf));
    const deleted = [...records.values()]
      .slice(-200)
      .filter((record) => !keys.has(keyOf(record)) && dice.below(20) === 0);
    for (const record of deleted) records.delete(keyOf(record));
    for (const record of added) records.set(keyOf(record), record);
    this.clock = Math.max(this.clock, ...added.map(({ ct }) => ct));
    return [...added, ...deleted.map((record) => ({ ...record, _op: 'delete' }))];
  }

  top(no: string, maxMismatches: number, window = this.window) {
    return expectedTop(this.records.values(), no, { ...window, maxMismatches });
  }
}
