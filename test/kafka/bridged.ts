/** A real service and its bridge in this process, on topics of their own. */
import { expect, onTestFinished } from 'vitest';
import type { Bridge, BridgeOptions } from '../../src/kafka/api.js';
import { startBridge } from '../../src/kafka/bridge.js';
import type { Row, Service } from '../../src/service/api.js';
import { openService } from '../../src/service/open.js';
import { scratchFolder } from '../support/folders.js';
import { expectedTop, type Sighting } from '../support/oracle.js';
import { type Cluster, eventually, unique } from './support.js';

export const START = Date.UTC(2024, 0, 1);

/** Six objects that wander between three places, for `slices` slices from `first`. */
export function sightings(slices: number, first = 0): Sighting[] {
  return Array.from({ length: slices * 6 }, (_, index) => {
    const [slice, object] = [first + Math.floor(index / 6), index % 6];
    const place = (slice * (object % 3) + (object >> 2)) % 3;
    return { no: `o${object}`, ct: START + slice * 900_000 + object * 1000, lac: '007', ci: `c${place}` };
  });
}

export class Bridged {
  service!: Service;
  bridge?: Bridge;
  readonly logs: string[] = [];
  readonly prefix: string;
  readonly topic: string;
  private readonly data = scratchFolder();

  constructor(
    private readonly cluster: Cluster,
    private readonly options: Partial<BridgeOptions> = {},
  ) {
    this.prefix = options.prefix ?? unique('cotrail');
    this.topic = options.topic ?? `${this.prefix}.locations`;
    onTestFinished(() => this.close());
  }

  get topTopic() {
    return `${this.prefix}.top`;
  }

  get status() {
    return (this.bridge as Bridge).status();
  }

  async open() {
    this.service = await openService({ data: this.data });
    return this;
  }

  /** `overrides` take the place of the service's own members, as the bridge sees them. */
  async connect(overrides: Partial<Service> = {}) {
    if (!this.service) await this.open();
    const record = (level: string) => (fields: object, message: string) =>
      void this.logs.push(`${level} ${message} ${JSON.stringify(fields)}`);
    const log = { info: record('info'), warn: record('warn'), error: record('error') };
    const service = new Proxy(this.service, {
      get(real, name: keyof Service) {
        const member = overrides[name] ?? real[name];
        return typeof member === 'function' ? member.bind(real) : member;
      },
    });
    const { prefix, topic } = this;
    this.bridge = await startBridge(service, { brokers: this.cluster.brokers, ...this.options, prefix, topic, log });
    return this;
  }

  async disconnect() {
    await this.bridge?.close();
    this.bridge = undefined;
  }

  async close() {
    await this.disconnect();
    await this.service?.close();
  }

  ready() {
    return eventually(() => expect(this.status.problems).toEqual([]));
  }

  deadLetters() {
    return this.cluster.read(`${this.prefix}.dead-letters`);
  }

  async rows(view: string) {
    const rows: Row[] = [];
    for await (const page of (await this.service.viewRows(view, {})).pages) rows.push(...page);
    return rows.sort((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
  }

  /** Waits until the topic holds the list that brute force gives, and the server holds just these records. */
  async expectPublished(watched: string, records: Sighting[]) {
    const top = expectedTop(records, watched);
    expect(top).not.toEqual([]);
    await eventually(async () => {
      expect((await this.cluster.compacted(this.topTopic))[watched]).toMatchObject({ top, catchingUp: false });
      expect((await this.service.status()).tables.find(({ name }) => name === 'locations')?.rows).toBe(records.length);
    });
  }
}
