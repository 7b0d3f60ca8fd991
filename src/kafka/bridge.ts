/** Connects a service to Kafka: one task for each table that a topic feeds, and for each topic that is published. */
import { builtInTable, LOCATIONS } from '../collisions/schema.js';
import type { TableSchema } from '../rows/types.js';
import type { Service } from '../service/api.js';
import type { ViewSchema } from '../sql/plan.js';
import type { Bridge, BridgeOptions, KafkaStatus } from './api.js';
import { type KafkaConfig, loadConfig } from './config.js';
import { epochFence } from './fencing.js';
import { MessageDecoder } from './message-decoder.js';
import { type Feed, OUTLET_SETTINGS, Outlet } from './outlet.js';
import { createTopics, type Settings, withDefaults } from './setup.js';
import { Source } from './source.js';
import { Task } from './task.js';
import { topFeed } from './top-feed.js';
import { viewFeed } from './view-feed.js';

type AnyTask = Task<Source | Outlet>;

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
    const source = this.source(locations, settings.topic, settings.format, settings.reading);
    source.options.newDecoder(); // refuses a wrong format or reading flag
    await createTopics(this.config, settings, [
      ...this.fedTables().map(({ options }) => ({ name: options.topic })),
      ...this.publishedViews().map(({ options }) => ({ name: options.topic, settings: OUTLET_SETTINGS })),
    ]);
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
      // One user's wrong table must not take the server out of service.
      ready: tasks.every((task) => task.problem === null || (task.isFutile && !this.builtIn.includes(task))),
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
    return new Outlet(feed, epochFence(this.service, feed.origin), this.settings.log);
  }
}
