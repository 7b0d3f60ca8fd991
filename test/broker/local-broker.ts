/** One Apache Kafka node in KRaft mode, broker and controller at once, on loopback. */
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { installKafka, JAVA_FLAGS } from './install.js';

export interface BrokerOptions {
  port?: number;
  /** More listeners, by security protocol: `{ SSL: 9093 }`. */
  listeners?: Record<string, number>;
  settings?: Record<string, string | number | boolean>;
  /** Arguments for `kafka-storage.sh format`. */
  formatArguments?: string[];
  onLog?: (line: string) => void;
}

const STARTED = 'Kafka Server started';
const LOGGING = `
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %m%n
rootLogger.level=warn
rootLogger.appenderRef.out.ref=out
logger.server.name=kafka.server.KafkaRaftServer
logger.server.level=info
`;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export class LocalBroker {
  /** Resolves when the running process ends. */
  exited: Promise<unknown> = Promise.resolve();
  private process?: ChildProcess;

  private constructor(
    readonly address: string,
    private readonly folder: string,
    private readonly onLog?: (line: string) => void,
  ) {
    process.once('exit', () => this.destroy());
  }

  static async create(options: BrokerOptions = {}): Promise<LocalBroker> {
    installKafka();
    const folder = mkdtempSync(join(tmpdir(), 'cotrail-kafka-'));
    const port = options.port ?? (await freePort());
    const controllerPort = await freePort();
    const listeners = Object.entries({ PLAINTEXT: port, CONTROLLER: controllerPort, ...options.listeners });
    const settings = {
      'process.roles': 'broker,controller',
      'node.id': 1,
      'log.dirs': join(folder, 'data'),
      listeners: listeners.map(([name, port]) => `${name}://127.0.0.1:${port}`).join(),
      'controller.listener.names': 'CONTROLLER',
      'controller.quorum.voters': `1@127.0.0.1:${controllerPort}`,
      'listener.security.protocol.map': listeners
        .map(([name]) => `${name}:${name === 'CONTROLLER' ? 'PLAINTEXT' : name}`)
        .join(),
      'offsets.topic.replication.factor': 1,
      'offsets.topic.num.partitions': 1,
      'transaction.state.log.replication.factor': 1,
      'transaction.state.log.min.isr': 1,
      'transaction.state.log.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
      'group.min.session.timeout.ms': 1000,
      'log.cleaner.dedupe.buffer.size': 16 * 2 ** 20,
      ...options.settings,
    };
    const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
    writeFileSync(join(folder, 'server.properties'), lines.join(''));
    writeFileSync(join(folder, 'log4j2.properties'), LOGGING);

    const broker = new LocalBroker(`127.0.0.1:${port}`, folder, options.onLog);
    const format = ['format', `--cluster-id=${randomBytes(16).toString('base64url')}`, '--config', 'server.properties'];
    const command = [...JAVA_FLAGS, 'kafka.tools.StorageTool', ...format, ...(options.formatArguments ?? [])];
    try {
      await promisify(execFile)('java', command, { cwd: folder });
      await broker.start();
    } catch (error) {
      broker.destroy();
      throw error;
    }
    return broker;
  }

  async start(): Promise<void> {
    const command = [...JAVA_FLAGS, '-Dlog4j2.configurationFile=log4j2.properties', 'kafka.Kafka', 'server.properties'];
    const child = spawn('java', command, { cwd: this.folder, stdio: ['ignore', 'pipe', 'inherit'] });
    this.process = child;
    this.exited = once(child, 'close');
    await new Promise<void>((resolve, reject) => {
      let firstError = '';
      createInterface(child.stdout).on('line', (line) => {
        this.onLog?.(line);
        if (line.includes('Exception')) firstError ||= line;
        if (line.includes(STARTED)) resolve();
      });
      this.exited.then(() => reject(new Error(`Kafka did not start. ${firstError}`)), reject);
    });
  }

  /** Keeps the data, for another `start`. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.process?.kill(signal);
    await this.exited;
  }

  destroy(): void {
    this.process?.kill('SIGKILL');
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
