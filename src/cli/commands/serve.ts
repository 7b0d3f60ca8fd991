import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { Command, Option } from 'commander';
import type { Logger } from 'pino';
import type { Bridge, BridgeOptions } from '../../kafka/api.js';
import type { Service } from '../../service/api.js';
import { WrongCall } from '../exit.js';
import {
  addExamples,
  addKafkaFlags,
  addListenFlags,
  addReadingFlags,
  duration,
  type KafkaFlags,
  type ReadingFlags,
  repeated,
  size,
  wholeNumber,
} from '../flags.js';
import type { ListenFlags } from '../listening.js';

interface ServeFlags
  extends ListenFlags,
    ReadingFlags,
    KafkaFlags,
    Pick<BridgeOptions, 'prefix' | 'topTopic' | 'topFormat' | 'deadLetterTopic' | 'group'> {
  data: string;
  sql?: string[];
  slice?: number;
  window?: number;
  memory: number;
  clock: 'event' | 'wall';
  logLevel: string;
  cluster?: boolean;
  shards: number;
  sessionTimeout: number;
}

/**
 * Each flag is also an environment variable. An empty one counts as unset, as compose files leave them so, and so does
 * a switch that is set to false.
 */
class ServeCommand extends Command {
  override addOption(option: Option): this {
    const variable = `COTRAIL_${option.name().replaceAll('-', '_').toUpperCase()}`;
    const isOff =
      process.env[variable] === '' || (option.isBoolean() && /^(0|false|no|off)$/i.test(process.env[variable] ?? ''));
    return super.addOption(isOff ? option : option.env(variable));
  }
}

export function register(program: Command): void {
  const command = new ServeCommand('serve')
    .copyInheritedSettings(program)
    .description('run the server; it needs no broker')
    .option('--data <dir>', 'the data folder', 'cotrail-data')
    .option('--sql <file>', 'tables and views to add to the built-in ones; may be repeated', repeated)
    .option('--slice <duration>', "the length of a slice (default: the folder's own, or 15m)", duration)
    .option('--window <duration>', "how much history counts (default: the folder's own, or 7d)", duration)
    .addOption(
      new Option('--memory <size>', 'the most state to hold in memory').argParser(size).default(size('2GB'), '2GB'),
    )
    .addOption(
      new Option('--clock <source>', 'with wall, an idle feed still expires')
        .choices(['event', 'wall'])
        .default('event'),
    )
    .addOption(
      new Option('--log-level <level>', 'what to log').choices(['debug', 'info', 'warn', 'error']).default('info'),
    );
  addListenFlags(command.optionsGroup('Access:'))
    .option('--tokens <file>', 'named tokens with roles; COTRAIL_TOKEN holds one that may do anything')
    .option('--tls-cert <file>', 'a certificate chain in PEM, for HTTPS')
    .option('--tls-key <file>', 'its private key');
  addReadingFlags(command);
  addKafkaFlags(command)
    .option('--prefix <name>', "the start of the names of cotrail's topics and group (default: cotrail)")
    .option('--top-topic <name>', 'where top documents go (default: PREFIX.top)')
    .addOption(new Option('--top-format <format>', 'how they are written (default: json)').choices(['json', 'avro']))
    .option('--dead-letter-topic <name>', 'where unreadable messages go (default: PREFIX.dead-letters)')
    .option('--group <name>', 'the consumer group (default: PREFIX)')
    .option('--cluster', 'share the collision view with the other instances that have this prefix')
    .option('--shards <count>', 'how many parts a cluster has, for good', wholeNumber(1, 256), 4)
    .addOption(
      new Option('--session-timeout <duration>', 'how long a cluster waits for an instance that has gone silent')
        .argParser(duration)
        .default(duration('10s'), '10s'),
    )
    .action(serve);
  program.addCommand(command);
  addExamples(
    command,
    'cotrail serve --data ./cotrail-data',
    'cotrail serve --brokers localhost:9092 --topic locations',
    'cotrail serve --brokers localhost:9092 --cluster --data ./second --port 8081',
    'COTRAIL_TOKEN=$(cat token) cotrail serve --host 0.0.0.0 --tls-cert cert.pem --tls-key key.pem',
  );
}

async function serve(flags: ServeFlags, command: Command): Promise<void> {
  const kafkaFlag = command.options.find(
    (option) => option.helpGroupHeading === 'Kafka:' && command.getOptionValueSource(option.attributeName()) === 'cli',
  );
  if (kafkaFlag && !flags.brokers) throw new WrongCall(`${kafkaFlag.long} has no effect without --brokers HOST:PORT.`);
  const clusterFlag = ['shards', 'sessionTimeout'].some((name) => command.getOptionValueSource(name) === 'cli');
  if (clusterFlag && !flags.cluster)
    throw new WrongCall('--shards and --session-timeout have no effect without --cluster.');
  if (flags.cluster && !flags.brokers) throw new WrongCall('a cluster needs --brokers HOST:PORT.');
  const { listenOptions, openLog, stopSignal } = await import('../listening.js');
  const stopped = once(stopSignal(), 'abort');
  const listen = await listenOptions(flags);
  const sql = await Promise.all((flags.sql ?? []).map((file) => readFile(file, 'utf8')));
  const log = openLog(flags.logLevel);
  const { columns, timeFormat, timeZone, grid } = flags;

  // The engine starts on its own thread while this one loads the server.
  const [{ service, bridge: own }, { startServer }] = await Promise.all([
    open(flags, sql, log),
    import('../../http/server.js'),
  ]);
  let bridge = own;
  try {
    bridge ??= await connectKafka(service, flags, log);
    const reading = { columns, timeFormat, timeZone, grid };
    const server = await startServer({ ...listen, service, reading, log, kafkaStatus: () => bridge?.status() ?? null });
    log.info({ data: flags.data }, `listening on ${server.url}`);
    const failure = await Promise.race([stopped.then(() => null), service.failed]);
    if (failure) log.fatal(failure.message);
    else log.info('stopping: finishing open requests, then saving a checkpoint');
    await server.close();
    if (failure) throw failure;
  } finally {
    await bridge?.close();
    await service.close();
  }
  log.info('stopped');
}

async function open(flags: ServeFlags, sql: string[], log: Logger): Promise<{ service: Service; bridge?: Bridge }> {
  const { data, slice: sliceMs, window: windowMs, memory: memoryBytes, clock, brokers } = flags;
  const options = { data, sliceMs, windowMs, memoryBytes, clock, sql };
  if (!(flags.cluster && brokers)) {
    const { openService } = await import('../../service/open.js');
    return { service: await openService(options) };
  }
  const { Instance } = await import('../../cluster/instance.js');
  const instance = await Instance.open({
    ...flags,
    ...options,
    brokers,
    sessionMs: flags.sessionTimeout,
    reading: flags,
    log,
  });
  return { service: instance.service, bridge: instance };
}

async function connectKafka(service: Service, flags: ServeFlags, log: Logger): Promise<Bridge | undefined> {
  if (!flags.brokers) return undefined;
  const { startBridge } = await import('../../kafka/bridge.js');
  return startBridge(service, { ...flags, brokers: flags.brokers, reading: flags, log });
}
