/** `--kafka-config`: lines of `name=value` under librdkafka's names, so that kcat can read the same login. */
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { SecureContextOptions } from 'node:tls';
import { createSecureContext } from 'node:tls';
import { Refusal } from '../rows/refusal.js';
import type { ConnectionOptions } from './api.js';

export interface Address {
  host: string;
  port: number;
}

export interface RegistryConfig {
  url: URL;
  /** `user:password`. */
  login?: string;
  tls: SecureContextOptions;
}

export interface KafkaConfig {
  seeds: Address[];
  /** The cluster's brokers as a client last saw them, for when the seeds are down. */
  lastSeen: Address[];
  clientId: string;
  tls: SecureContextOptions | null;
  sasl: { mechanism: string; username: string; password: string } | null;
  registry: RegistryConfig | null;
}

const TLS_SETTINGS = ['ssl.ca.location', 'ssl.certificate.location', 'ssl.key.location', 'ssl.key.password'];
const SASL_SETTINGS = ['sasl.mechanism', 'sasl.username', 'sasl.password'];
const REGISTRY = 'schema.registry.';
const SETTINGS = [
  'client.id',
  'security.protocol',
  ...TLS_SETTINGS,
  ...SASL_SETTINGS,
  ...['basic.auth.user.info', ...TLS_SETTINGS].map((name) => REGISTRY + name),
];

export function choice<T extends string>(name: string, value: string, allowed: readonly T[]): T {
  if (!allowed.includes(value as T)) throw new Refusal('invalid', `${name} must be one of ${allowed.join(', ')}`);
  return value as T;
}

export function loadConfig({ brokers, kafkaConfig, schemaRegistry }: ConnectionOptions): KafkaConfig {
  const settings = kafkaConfig ? parseSettings(readFile(kafkaConfig).toString()) : {};
  const folder = dirname(kafkaConfig ?? '.');
  const protocols = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'];
  const protocol = choice('security.protocol', settings['security.protocol']?.toUpperCase() ?? 'PLAINTEXT', protocols);
  const [usesSasl, usesTls] = [protocol.startsWith('SASL'), protocol.endsWith('SSL')];
  // Whoever names a certificate believes that the connection is encrypted.
  const unused = [...(usesTls ? [] : TLS_SETTINGS), ...(usesSasl ? [] : SASL_SETTINGS)].find(
    (name) => name in settings,
  );
  if (unused) throw new Refusal('invalid', `${unused} is set, but security.protocol is ${protocol}`);
  return {
    seeds: brokers.split(',').map(parseAddress),
    lastSeen: [],
    clientId: settings['client.id'] ?? 'cotrail',
    tls: usesTls ? tlsOptions(settings, '', folder) : null,
    sasl: usesSasl ? saslOptions(settings) : null,
    registry: schemaRegistry ? registryConfig(schemaRegistry, settings, folder) : null,
  };
}

type Settings = Partial<Record<string, string>>;

/** Its errors quote no line of the file, which holds passwords. */
function parseSettings(text: string): Settings {
  const settings: Settings = {};
  for (const [index, line] of text.split('\n').entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [name, ...value] = line.split('=');
    const setting = name.trim().replace(/^sasl\.mechanisms$/, 'sasl.mechanism');
    if (value.length === 0 || !SETTINGS.includes(setting)) {
      const expected = `expected name=value, with one of the names ${SETTINGS.join(', ')}`;
      throw new Refusal('invalid', `--kafka-config, line ${index + 1}: ${expected}`);
    }
    settings[setting] = value.join('=').trim();
  }
  return settings;
}

function parseAddress(text: string): Address {
  const [, ipv6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d+)$/i.exec(text.trim()) ?? [];
  if (!(Number(port) >= 1 && Number(port) <= 65535)) {
    throw new Refusal('invalid', '--brokers takes host:port, or several with commas between');
  }
  return { host: ipv6 ?? name, port: Number(port) };
}

function saslOptions(settings: Settings): KafkaConfig['sasl'] {
  const [mechanism, username, password] = SASL_SETTINGS.map((name) => settings[name]);
  if (!mechanism || !username || !password) throw new Refusal('invalid', `SASL needs ${SASL_SETTINGS.join(', ')}`);
  const mechanisms = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'];
  return { mechanism: choice('sasl.mechanism', mechanism.toUpperCase(), mechanisms), username, password };
}

function tlsOptions(settings: Settings, prefix: string, folder: string): SecureContextOptions {
  const [ca, cert, key, passphrase] = TLS_SETTINGS.map((name) => settings[prefix + name]);
  const read = (path?: string): Buffer | undefined => (path ? readFile(resolve(folder, path)) : undefined);
  const options = { ca: read(ca), cert: read(cert), key: read(key), passphrase };
  try {
    createSecureContext(options);
  } catch (error) {
    throw new Refusal('invalid', `the ${prefix}ssl files cannot be used: ${(error as Error).message}`);
  }
  return options;
}

function registryConfig(address: string, settings: Settings, folder: string): RegistryConfig {
  if (!/^https?:\/\//.test(address) || !URL.canParse(address)) {
    throw new Refusal('invalid', '--schema-registry takes an http or https URL');
  }
  return {
    url: new URL(address.replace(/\/?$/, '/')),
    login: settings[`${REGISTRY}basic.auth.user.info`],
    tls: tlsOptions(settings, REGISTRY, folder),
  };
}

function readFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new Refusal('invalid', `--kafka-config: ${(error as Error).message}`);
  }
}
