/** Connects a service to Kafka: one task for each table that a topic feeds, and for each topic that is published. */
import { builtInTable, LOCATIONS } from '../collisions/schema.js';
import { Refusal } from '../rows/refusal.js';
import type { TableSchema } from '../rows/types.js';
import type { Service } from '../service/api.js';
import type { ViewSchema } from '../sql/plan.js';
import type { Bridge, BridgeOptions, KafkaStatus } from './api.js';
import { KafkaClient } from './client.js';
import { choice, type KafkaConfig, loadConfig } from './config.js';
import { DEAD_LETTER_SETTINGS } from './dead-letters.js';
import { isOutage, type KafkaError } from './kafkajs.js';
import { MessageDecoder } from './message-decoder.js';
import { type Feed, OUTLET_SETTINGS, Outlet } from './outlet.js';
import { Source } from './source.js';
import { Task } from './task.js';
import { topFeed } from './top-feed.js';
import { viewFeed } from './view-feed.js';

type Settings = ReturnType<typeof withDefaults>;
type AnyTask = Task<Source | Outlet>;

function withDefaults(options: BridgeOptions) {
  const prefix = options.prefix ?? 'cotrail';
  return {
    ...options,
    topic: options.topic ?? LOCATIONS,
    format: options.format ?? 'json',
    topTopic: options.topTopic ?? `${prefix}.top`,
    topFormat: choice('--top-format', options.topFormat ?? 'json', ['json', 'avro']),
    deadLetterTopic: options.deadLetterTopic ?? `${prefix}.dead-letters`,
    group: options.group ?? prefix,
  };
}

/** Refuses what only the operator can put right. A broker that is out of reach just leaves the bridge not ready. */
export async function startBridge(service: Service, options: BridgeOptions): Promise<Bridge> {
  const bridge = new KafkaBridge(service, withDefaults(options), loadConfig(options));
  await bridge.start();
  return bridge;
}

class KafkaBridge implements Bridge {
  private readonly builtIn: AnyTask[] = [];
  /** The tasks of relations `WITH (topic)`, by their definitions. */
  private readonly declared = new Map<string, AnyTask>();
  private catalogTurn = Promise.resolve();
  private stopFollowing = (): void => {};

  constructor(
    private readonly service: Service,
    private readonly settings: Settings,
    private readonly config: KafkaConfig,
  ) {}

  async start(): Promise<void> {
    const { service, settings } = this;
    const locations = builtInTable(service.catalog, LOCATIONS);
    if (new Set([settings.topic, settings.topTopic, settings.deadLetterTopic]).size < 3) {
      throw new Refusal('invalid', '--topic, --top-topic and --dead-letter-topic must differ');
    }
    const source = this.source(locations, settings.topic, settings.format, settings.reading);
    source.options.newDecoder(); // refuses a wrong format or reading flag
    await this.createTopics();
    // Until the broker has been asked, nobody knows what came while the server was down.
    await source.ingest.setBehind(true);
    this.builtIn.push(this.run(source), this.run(this.outlet(topFeed(service, settings.topTopic, settings.topFormat))));
    this.stopFollowing = service.onCatalog(() => {
      this.catalogTurn = this.catalogTurn.then(() => this.followCatalog());
    });
    await this.followCatalog();
  }

  status(): KafkaStatus {
    const tasks = this.tasks();
    const problems = tasks.flatMap(({ job, problem }) => (problem === null ? [] : [`${job.name}: ${problem}`]));
    return {
      ready: problems.length === 0,
      problems,
      sources: tasks.flatMap(({ job }) => (job instanceof Source ? [job.status()] : [])),
      outlets: tasks.flatMap(({ job }) => (job instanceof Outlet ? [job.status()] : [])),
    };
  }

  async close(): Promise<void> {
    this.stopFollowing();
    await this.catalogTurn;
    // Sources first, so that what their last writes changed is published too.
    for (const kind of [Source, Outlet]) {
      await Promise.all(this.tasks().map((task) => task.job instanceof kind && task.stop()));
    }
  }

  private tasks(): AnyTask[] {
    return [...this.builtIn, ...this.declared.values()];
  }

  private fedTables(): TableSchema[] {
    return this.service.catalog.tables.filter(({ options }) => options.topic);
  }

  private publishedViews(): ViewSchema[] {
    return this.service.catalog.views.filter(({ options }) => options.topic);
  }

  private async followCatalog(): Promise<void> {
    const wanted = new Map<string, () => Source | Outlet>();
    for (const table of this.fedTables()) {
      wanted.set(table.definition, () => this.source(table, table.options.topic, table.options.format));
    }
    for (const { name, definition, options } of this.publishedViews()) {
      wanted.set(definition, () => this.outlet(viewFeed(this.service, name, options.topic)));
    }
    const dropped = [...this.declared].filter(([definition]) => !wanted.has(definition));
    for (const [definition] of dropped) this.declared.delete(definition);
    await Promise.all(dropped.map(([, task]) => task.stop()));
    for (const [definition, newJob] of wanted) {
      if (!this.declared.has(definition)) this.declared.set(definition, this.run(newJob()));
    }
  }

  private run(job: Source | Outlet): AnyTask {
    return new Task(job, this.config, this.settings.log);
  }

  private source(table: TableSchema, topic: string, format = 'json', flags?: Settings['reading']): Source {
    const { group, deadLetterTopic, log } = this.settings;
    const newDecoder = (): MessageDecoder => new MessageDecoder(table, format, flags, this.config);
    return new Source(this.service, { table: table.name, topic, group, deadLetterTopic, log, newDecoder });
  }

  private outlet(feed: Feed): Outlet {
    return new Outlet(this.service, feed, this.settings.log);
  }

  private async createTopics(): Promise<void> {
    const { topic, topTopic, deadLetterTopic } = this.settings;
    const wanted = new Map<string, Record<string, string>>([
      [topic, {}],
      [deadLetterTopic, DEAD_LETTER_SETTINGS],
      [topTopic, OUTLET_SETTINGS],
      ...this.fedTables().map(({ options }) => [options.topic, {}] as const),
      ...this.publishedViews().map(({ options }) => [options.topic, OUTLET_SETTINGS] as const),
    ]);
    const client = new KafkaClient(this.config);
    const failures: string[] = [];
    try {
      await client.anyLink();
      for (const [name, settings] of wanted) {
        await client.ensureTopic(name, settings).catch((error: KafkaError) => {
          if (!isOutage(error)) failures.push(`${name} (${error.message})`);
        });
      }
    } catch (error) {
      if (!isOutage(error)) throw new Refusal('invalid', `cannot connect to Kafka: ${(error as Error).message}`);
    } finally {
      client.close();
    }
    if (failures.length > 0) throw new Refusal('invalid', `cannot find or create these topics: ${failures.join(', ')}`);
  }
}
