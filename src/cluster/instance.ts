/** One instance of a cluster, as the same `Service` that a server alone has. It is its own bridge to Kafka. */
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { builtInTable, collisionsSql, DEFAULT_SHAPE, intervalText, LOCATIONS } from '../collisions/schema.js';
import type { Bridge, BridgeOptions, ClusterStatus, KafkaStatus } from '../kafka/api.js';
import { type KafkaConfig, loadConfig } from '../kafka/config.js';
import { Membership, type Plan } from '../kafka/membership.js';
import { MessageDecoder } from '../kafka/message-decoder.js';
import { Outlet } from '../kafka/outlet.js';
import { createTopics, type Settings, withDefaults } from '../kafka/setup.js';
import { Source } from '../kafka/source.js';
import { type Job, STARTING, Task } from '../kafka/task.js';
import { Refusal } from '../rows/refusal.js';
import type { Service, ServiceOptions } from '../service/api.js';
import { createFacade, type Facade } from '../service/facade.js';
import type { Catalog } from '../sql/plan.js';
import { EMPTY_CATALOG, withDefinitions } from '../sql/request.js';
import { Backlog } from './backlog.js';
import { clusterCalls, NO_OTHER_VIEWS } from './calls.js';
import { Duties } from './duties.js';
import { holdingsIn } from './folders.js';
import type { ClusterShape } from './messages.js';
import { type Holding, planShards } from './placement.js';
import { Post } from './post.js';
import { MergedLists, type Publication, Replica } from './replica.js';
import { ShardHost } from './shard-host.js';
import { clusterStatus, engineStatus, joinSources } from './status.js';
import { ROLES, wantedTopic } from './topics.js';

export interface InstanceOptions extends BridgeOptions, Pick<ServiceOptions, 'data' | 'sliceMs' | 'windowMs' | 'sql'> {
  memoryBytes: number;
  clock: 'event' | 'wall';
  shards: number;
  /** How long the consumer group waits for an instance that has gone silent. */
  sessionMs: number;
}

type Setup = InstanceOptions & Settings & { shape: ClusterShape; catalog: Catalog; config: KafkaConfig };

const TICK_MS = 1000;

const shapeFlags = ({ shards, sliceMs, windowMs }: ClusterShape): string =>
  `--shards ${shards} --slice "${intervalText(sliceMs)}" --window "${intervalText(windowMs)}"`;

export class Instance implements Bridge {
  readonly service: Service;
  private readonly member = `${hostname()}-${randomBytes(3).toString('hex')}`;
  private readonly lists = new MergedLists();
  private readonly facade: Facade<Publication>;
  private readonly post: Post;
  private readonly backlog: Backlog;
  private readonly duties: Duties;
  private readonly membership: Membership<Holding[]>;
  private readonly tasks: Task<Job>[];
  private readonly ticks: NodeJS.Timeout;
  /** It joins once it has seen that the cluster's shape is its own. */
  private group: Task<Job> | undefined;
  private plan: Plan = {};

  private constructor(
    private readonly setup: Setup,
    private readonly host: ShardHost,
  ) {
    const { member, lists } = this;
    const { catalog, shape, shards, config, log } = setup;
    const members = (): string[] => Object.keys(this.plan);
    const progress = () => ({ shards: host.progress, sources: this.jobs(Source).map((source) => source.status()) });
    const post = new Post({ ...setup, member, lists, members, progress });
    const backlog = new Backlog(post);
    const engines = () => host.progress.flatMap(({ engine }) => engine ?? []);
    const status = () => engineStatus(lists, this.cluster(), engines());
    const call = clusterCalls({ catalog, shards, post, backlog, lists, status });
    this.facade = createFacade(call, lists, () => this.stop());
    this.facade.onEvent({ kind: 'catalog', catalog });
    const { service } = this.facade;
    const replica = new Replica(setup, lists, (publication) => this.show(publication));
    const membership = new Membership({
      groupId: `${setup.group}.cluster`,
      topic: wantedTopic(setup, 'shards').name,
      protocol: `cotrail-${shards}-${shape.sliceMs}-${shape.windowMs}`,
      sessionMs: setup.sessionMs,
      member,
      claim: () => holdingsIn(setup.data),
      plan: (holdings) => planShards(holdings, shards),
      onPlan: (plan) => this.follow(plan),
    });
    this.duties = new Duties({ ...setup, members, replica, service, post, backlog, host, membership });
    [this.service, this.post, this.backlog, this.membership] = [service, post, backlog, membership];
    this.tasks = [replica, post].map((job) => new Task(job, config, log));
    host.failed.then(this.facade.onDeath);
    this.ticks = setInterval(() => {
      void host.poll();
      void backlog.tell();
    }, TICK_MS);
  }

  /** Refuses what only the operator can put right. A broker that is out of reach just leaves the instance not ready. */
  static async open(options: InstanceOptions): Promise<Instance> {
    if (options.sql?.length) throw new Refusal('invalid', NO_OTHER_VIEWS);
    const { shards, sliceMs = DEFAULT_SHAPE.sliceMs, windowMs = DEFAULT_SHAPE.windowMs } = options;
    const shape = { sliceMs, windowMs, shards };
    const catalog = await withDefinitions(EMPTY_CATALOG, collisionsSql(shape));
    const setup = { ...options, ...withDefaults(options), shape, catalog, config: loadConfig(options) };
    new MessageDecoder(builtInTable(catalog, LOCATIONS), setup.format, setup.reading, setup.config); // refuses a wrong flag
    const host = await ShardHost.open(setup);
    const topics = ROLES.map((role) => wantedTopic(setup, role));
    await createTopics(setup.config, setup, topics).catch(async (error) => {
      await host.close();
      throw error;
    });
    return new Instance(setup, host);
  }

  /** Duties that are only starting leave it ready, since reads go on while a shard moves. */
  status(): KafkaStatus {
    const tasks = [...this.tasks, this.group ?? { job: this.membership, problem: STARTING }];
    const duties = [
      ...this.duties.tasks,
      ...this.host.progress.map(({ shard, problem }) => ({ job: { name: `shard ${shard}` }, problem })),
    ];
    const problems = [...tasks, ...duties.filter(({ problem }) => problem !== STARTING)].flatMap(({ job, problem }) =>
      problem === null ? [] : [`${job.name}: ${problem}`],
    );
    return {
      ready: problems.length === 0,
      problems,
      sources: joinSources(Object.keys(this.plan).flatMap((member) => this.post.presences.get(member)?.sources ?? [])),
      outlets: this.jobs(Outlet).map((outlet) => outlet.status()),
      cluster: this.cluster(),
    };
  }

  close(): Promise<void> {
    this.post.hurry();
    return this.service.close();
  }

  private cluster(): ClusterStatus {
    return clusterStatus(this.member, this.plan, this.post.presences);
  }

  private jobs<Kind extends Job>(kind: new (...parameters: never[]) => Kind): Kind[] {
    return this.duties.tasks.flatMap(({ job }) => (job instanceof kind ? [job] : []));
  }

  private show(update: Publication): void {
    const { shape, config, log } = this.setup;
    if (update.head && !isDeepStrictEqual(update.head.shape, shape)) {
      const cure = 'Give every instance those flags, or start a new cluster under another --prefix';
      this.facade.onDeath(
        new Refusal('conflict', `this cluster was made with ${shapeFlags(update.head.shape)}. ${cure}`),
      );
      return;
    }
    this.facade.onEvent({ kind: 'lists', update });
    this.post.notify();
    this.group ??= new Task(this.membership, config, log);
  }

  private follow(plan: Plan): void {
    this.plan = plan;
    for (const member of this.post.presences.keys()) if (!(member in plan)) this.post.presences.delete(member);
    this.setup.log.info({ instance: this.member, plan }, 'the shards have been assigned');
    this.backlog.forget();
    this.post.notify();
    this.duties.assume(plan[this.member]).catch(({ message }: Error) => {
      this.facade.onDeath(new Refusal('unavailable', `the shards cannot be started: ${message}`));
    });
  }

  private async stop(): Promise<void> {
    clearInterval(this.ticks);
    await this.duties.close();
    await Promise.all(this.tasks.map((task) => task.stop()));
    await this.group?.stop();
    await this.host.close();
  }
}
