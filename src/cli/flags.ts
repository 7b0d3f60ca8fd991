/** Flags that mean the same on every command that has them. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../sql/interval.js';

const DEFAULT_PORT = 8080;

const BYTES_IN: Record<string, number> = { k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 };

/** Bytes, from a size such as `512MB` or `2GB`. */
export function size(text: string): number {
  const match = /^(\d+(?:\.\d+)?) ?([kmgt])(?:i?b)?$/i.exec(text);
  if (!match) throw new InvalidArgumentError('Write a size such as 512MB or 2GB.');
  return Math.round(Number(match[1]) * BYTES_IN[match[2].toLowerCase()]);
}

/** Milliseconds, from a duration such as `15m` or `7d`. */
export function duration(text: string): number {
  try {
    return parseDuration(text);
  } catch {
    throw new InvalidArgumentError('Write a duration such as 30s, 15m, 3h or 7d.');
  }
}

export const wholeNumber =
  (least = 0, most = Number.MAX_SAFE_INTEGER) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Write a whole number ${range}.`);
  };

/** For a flag that may be given several times. */
export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

function serverUrl(text: string): string {
  if (/^https?:\/\//.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError(`Write an address such as http://127.0.0.1:${DEFAULT_PORT}.`);
}

const urlOption = (): Option =>
  new Option('--url <url>', 'a running server; its token, if any, is read from COTRAIL_TOKEN').argParser(serverUrl);

/** For a command that only works on a running server. */
export const addUrlFlag = (command: Command): Command =>
  command.addOption(urlOption().env('COTRAIL_URL').default(`http://127.0.0.1:${DEFAULT_PORT}`));

export interface TargetFlags {
  url?: string;
  data?: string;
}

/** At most one of the two is set. */
export const addTargetFlags = (command: Command): Command =>
  command.addOption(urlOption().conflicts('data')).option('--data <dir>', 'a data folder that no server has open');

export interface ReadingFlags {
  columns?: string;
  timeFormat?: string;
  timeZone?: string;
  grid?: string;
}

export const addReadingFlags = (command: Command): Command =>
  command
    .optionsGroup('Reading:')
    .option('--columns <map>', 'where each column is, by name or position, such as no=imsi,ct=#2')
    .option('--time-format <format>', 'how times are written, for strptime, such as "%d/%m/%Y %H:%M"')
    .option('--time-zone <zone>', 'the zone of times that name none, such as Asia/Shanghai (default: UTC)')
    .option('--grid <degrees>', 'make places from the columns lat and lon, in cells of this size, such as 0.01');

export interface KafkaFlags {
  brokers?: string;
  topic: string;
  format: 'json' | 'avro' | 'csv';
  schemaRegistry?: string;
  kafkaConfig?: string;
}

export const addKafkaFlags = (command: Command): Command =>
  command
    .optionsGroup('Kafka:')
    .option('--brokers <host:port,...>', 'the Kafka brokers')
    .option('--topic <name>', 'the topic of location records', 'locations')
    .addOption(
      new Option('--format <format>', 'how its messages are written').choices(['json', 'avro', 'csv']).default('json'),
    )
    .option('--schema-registry <url>', 'the registry of Confluent-framed Avro')
    .option('--kafka-config <file>', "TLS, SASL and the registry's login");

/** Ends a command's help with lines to paste. */
export const addExamples = (command: Command, ...lines: string[]): Command =>
  command.addHelpText('after', `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`);

export const addListenFlags = (command: Command): Command =>
  command
    .option('--host <address>', 'where to listen; any but loopback needs a token', '127.0.0.1')
    .option('--port <port>', 'the port; 0 takes any free one', wholeNumber(0, 65_535), DEFAULT_PORT);
