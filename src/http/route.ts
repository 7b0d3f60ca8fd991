/** Routes are data. One table feeds the router, the access check, the OpenAPI document and the tests. */
import { createHash } from 'node:crypto';
import type { FastifyReply, FastifyRequest, RouteGenericInterface } from 'fastify';
import type { Logger } from 'pino';
import type { ReadingOptions } from '../formats/reading.js';
import type { KafkaStatus } from '../kafka/api.js';
import type { AuditEvent, Caller, Service, WriteOptions } from '../service/api.js';
import type { Access } from './access.js';
import type { Bodies } from './bodies.js';
import type { Metrics } from './metrics.js';
import type { Subscribers } from './streams.js';

export type Schema = Record<string, unknown>;

export interface Route<Shape extends RouteGenericInterface = RouteGenericInterface> {
  method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  url: string;
  access: Access;
  summary: string;
  description?: string;
  query?: Schema;
  /** A JSON body, which is parsed and checked before `handle` runs. */
  json?: Schema;
  /** The media types of a body that `handle` reads itself. */
  rawBody?: Record<string, Schema>;
  /** True if it honours Idempotency-Key. */
  idempotent?: boolean;
  /** The answers other than problems, by status. */
  answers: Record<number, Schema>;
  /** Returns the answer's body, or sends it. */
  handle(request: FastifyRequest<Shape>, reply: FastifyReply): unknown;
}

/** Gives `handle` the types that the route's schemas ensure. */
export const route = <Shape extends RouteGenericInterface>(definition: Route<Shape>): Route => definition as Route;

export interface RouteContext {
  service: Service;
  /** How rows sent to `locations` are read. */
  reading: ReadingOptions;
  kafkaStatus: () => KafkaStatus | null;
  log: Logger;
  bodies: Bodies;
  subscribers: Subscribers;
  metrics: Metrics;
  /** Runs when the server begins to stop. */
  onClose(release: () => void): void;
}

const callerOf = (request: FastifyRequest): Caller => ({
  actor: request.holder.name,
  route: request.routeOptions.config.name,
});

export const auditEvent = (request: FastifyRequest, action: AuditEvent['action'], objects: string[]): AuditEvent => ({
  ...callerOf(request),
  action,
  objects,
});

/** Reads go on while the disk refuses writes, so a read does not wait for its entry. */
export function auditQuery({ service, metrics }: RouteContext, event: AuditEvent): void {
  service.audit(event).catch(metrics.countLostAuditEntry);
}

const hashOf = (...parts: (string | Buffer)[]): string =>
  parts.reduce((hash, part) => hash.update(part).update('\0'), createHash('sha256')).digest('base64url');

/** Each holder has keys of their own. Only hashes are stored, as a key or an address may hold an id. */
export function writeOptions(
  request: FastifyRequest,
  body: string | Buffer = JSON.stringify(request.body ?? {}),
): WriteOptions {
  const caller = callerOf(request);
  const key = request.headers['idempotency-key'];
  if (!key) return { caller };
  const target = `${request.method} ${request.url.split('?')[0]}`;
  return { caller, idempotencyKey: hashOf(caller.actor, target, String(key)), fingerprint: hashOf(body) };
}

declare module 'fastify' {
  interface FastifyContextConfig {
    /** The method and the pattern, which holds no id. */
    name: string;
  }
}
