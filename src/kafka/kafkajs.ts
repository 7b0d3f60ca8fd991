/**
 * The only file that loads kafkajs. It supplies connections, TLS, SASL and the plain requests. Its consumer and
 * producer are not used (docs/kafka.md says why), so this reaches below its public interface, and its version is pinned.
 */
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import type { Address, KafkaConfig } from './config.js';

const require = createRequire(import.meta.url);
const Broker = require('kafkajs/src/broker');
const ConnectionPool = require('kafkajs/src/network/connectionPool');
const RequestQueue = require('kafkajs/src/network/requestQueue');
const openSocket = require('kafkajs/src/network/socketFactory')();
const { createLogger, LEVELS } = require('kafkajs/src/loggers');

export const Encoder: new () => Encoder = require('kafkajs/src/protocol/encoder');
export const Decoder: new (bytes: Buffer) => Decoder = require('kafkajs/src/protocol/decoder');
export const errorOfCode: (code: number) => KafkaError = require('kafkajs/src/protocol/error').createErrorFromCode;

/** What members of a consumer group tell each other, in the form that Kafka's own tools can show. */
export const consumerProtocol: {
  MemberMetadata: Codec<{ topics: string[] }>;
  MemberAssignment: Codec<{ assignment: Record<string, number[]> }>;
} = require('kafkajs/src/consumer/assignerProtocol');

interface Codec<Fields> {
  encode(fields: Fields & { version: number; userData: Buffer }): Buffer;
  decode(bytes: Buffer): { userData: Buffer };
}

export interface KafkaError extends Error {
  /** The broker's name for the error, such as `TOPIC_AUTHORIZATION_FAILED`. */
  type?: string;
  code?: string | number;
  retriable?: boolean;
}

export type Encoder = Record<`write${'Int8' | 'Int16' | 'Int32' | 'Int64' | 'UVarInt'}`, (value: number) => Encoder> &
  Record<`write${'String' | 'UVarIntString'}`, (value: string | null) => Encoder> &
  Record<`write${'Bytes' | 'Buffer'}`, (value: Buffer) => Encoder>;

export interface Decoder extends Record<`read${'Int8' | 'Int16' | 'Int32' | 'UVarInt'}`, () => number> {
  readInt64(): bigint;
  readString(): string | null;
  readUVarIntString(): string | null;
  readBytes(length?: number): Buffer | null;
  readArray<T>(read: () => T): T[];
  readUVarIntArray<T>(read: () => T): T[] | null;
}

/** A request that kafkajs lacks, or whose response it decodes wrongly. */
export interface Exchange<T> {
  apiName: string;
  apiKey: number;
  apiVersion: number;
  encode(): Encoder;
  decode(decoder: Decoder): T & { clientSideThrottleTime: number };
}

/** The requests that are kafkajs's own. They throw the first error code in a response. */
export interface BrokerRequests {
  listOffsets(request: object): Promise<{ responses: { partitions: { partition: number; offset: string }[] }[] }>;
  findGroupCoordinator(request: object): Promise<{ coordinator: Address }>;
  offsetCommit(request: object): Promise<unknown>;
  createTopics(request: object): Promise<unknown>;
  describeConfigs(request: object): Promise<{ resources: { configEntries: { configValue: string }[] }[] }>;
  initProducerId(request: object): Promise<{ producerId: string; producerEpoch: number }>;
  addPartitionsToTxn(request: object): Promise<unknown>;
  endTxn(request: object): Promise<unknown>;
  deleteRecords(request: object): Promise<unknown>;
  joinGroup(request: object): Promise<Joined>;
  syncGroup(request: object): Promise<{ memberAssignment: Buffer }>;
  heartbeat(request: object): Promise<unknown>;
  leaveGroup(request: object): Promise<unknown>;
}

interface Joined {
  generationId: number;
  memberId: string;
  /** Empty, but for the member that is to assign the partitions. */
  members: { memberId: string; memberMetadata: Buffer }[];
}

// As shipped, this re-arms its timer with a negative delay while nothing is pending: an idle connection spins at 1 kHz.
const { scheduleCheckPendingRequests } = RequestQueue.prototype;
RequestQueue.prototype.scheduleCheckPendingRequests = function (): void {
  if (this.pending.length > 0) scheduleCheckPendingRequests.call(this);
};

const CONNECT_TIMEOUT_MS = 10_000;
export const REQUEST_TIMEOUT_MS = 30_000;
/** Every failure is thrown too, and is logged once where it is handled. */
const logger = createLogger({ level: LEVELS.NOTHING, logCreator: () => () => {} });

/** The connections to one broker. Fetches have one of their own, so that a long poll holds nothing else up. */
export class Link {
  readonly connected: Promise<void>;
  readonly requests: BrokerRequests;
  private readonly pool;
  private readonly sockets = new Set<Socket>();
  private closed = false;

  constructor(address: Address, config: KafkaConfig) {
    this.pool = new ConnectionPool({
      host: address.host,
      port: address.port,
      ssl: config.tls,
      sasl: config.sasl,
      clientId: config.clientId,
      connectionTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      logger,
      socketFactory: (options: object) => this.openSocket(options),
    });
    const broker = new Broker({ connectionPool: this.pool, logger });
    this.requests = broker;
    this.connected = broker.connect();
  }

  /** False once any connection has ended, as a broker ends those that are idle. */
  get usable(): boolean {
    return !this.closed;
  }

  async send<T>({ decode, ...request }: Exchange<T>): Promise<T> {
    const response = { decode: (bytes: Buffer) => decode(new Decoder(bytes)), parse: (decoded: T) => decoded };
    return this.pool.send({ request, response });
  }

  /** Fails whatever is under way. kafkajs's own `disconnect` would wait for it, however dead the broker. */
  close(): void {
    this.closed = true;
    for (const socket of this.sockets) socket.destroy(new Error('the connection was closed'));
  }

  private openSocket(options: object): Socket {
    if (this.closed) throw new Error('the connection was closed');
    const socket: Socket = openSocket(options).setNoDelay();
    this.sockets.add(socket);
    return socket.once('close', () => this.close());
  }
}

/** True if waiting may help. A refused login, certificate or permission is for the operator to fix. */
export function isOutage(error: unknown): boolean {
  const { name, code, retriable } = error as KafkaError;
  const isTlsFailure = typeof code === 'string' && /CERT|SSL|TLS|SIGNATURE/.test(code);
  return name.startsWith('KafkaJS') && retriable === true && !isTlsFailure;
}
