import type { FastifyReply, FastifyRequest } from 'fastify';
import { WATCHES } from '../../collisions/schema.js';
import { Refusal } from '../../rows/refusal.js';
import { atMost, LIMITS } from '../limits.js';
import { auditEvent, auditQuery, type Route, type RouteContext, route } from '../route.js';
import { CLUSTER, fields, flag, integer, listOf, media, orNull, record, TIME, text, WINDOW } from '../schemas.js';
import type { Status } from '../status.js';
import { download } from '../streams.js';

const STATUS = record({
  position: integer('The log position of the last commit.'),
  uptimeSeconds: integer(),
  watches: integer(),
  subscribers: integer(),
  lag: integer('Kafka messages that are not applied yet.'),
  tables: listOf(
    record({
      name: text(),
      rows: integer(),
      accepted: integer('This and the next two count rows by how they arrived, and only grow.'),
      expired: integer(),
      waiting: integer(),
      clock: orNull(TIME),
      clockAgeSeconds: { type: ['number', 'null'] },
      window: WINDOW,
    }),
  ),
  commits: integer(),
  commitSeconds: { type: 'number' },
  cacheBytes: integer(),
  diskBytes: integer(),
  texts: integer('Distinct texts held in memory.'),
  failure: orNull(text('Why writes are refused, while they are.')),
  kafka: orNull(record({ ready: flag(), problems: listOf(text()), cluster: CLUSTER })),
});

export function operationRoutes(context: RouteContext): Route[] {
  const { service, metrics, kafkaStatus } = context;
  const validate = atMost(LIMITS.validations, 'validations', service.validate.bind(service));

  return [
    route<{ Body: { watches?: string[] } }>({
      method: 'POST',
      url: '/v1/validate',
      access: ['read'],
      summary: 'Recompute from the stored rows, and compare with the live views',
      description: 'It looks at one consistent point while ingest goes on.',
      json: fields({ watches: listOf(text(), 'Check only these watches.') }),
      answers: { 200: record({ ok: flag(), checked: integer(), differences: listOf(record({})) }) },
      async handle(request) {
        const validation = await validate(request.body.watches);
        auditQuery(context, auditEvent(request, 'query', request.body.watches ?? []));
        return validation;
      },
    }),
    route({
      method: 'GET',
      url: '/v1/backup',
      access: ['admin'],
      summary: 'Download a consistent copy of everything, offsets included',
      answers: { 200: media('application/octet-stream', 'A file for `cotrail restore`.') },
      handle: atMost(LIMITS.backups, 'backups', (request: FastifyRequest, reply: FastifyReply) => {
        auditQuery(context, auditEvent(request, 'query', []));
        return download(reply, 'application/octet-stream', service.backup());
      }),
    }),
    route({
      method: 'GET',
      url: '/v1/status',
      access: 'any-token',
      summary: 'Read clocks, counts and lag',
      answers: { 200: STATUS },
      handle: () => statusOf(context),
    }),
    route({
      method: 'GET',
      url: '/metrics',
      access: 'any-token',
      summary: 'Read Prometheus metrics',
      answers: { 200: media('text/plain', "In Prometheus' text format.") },
      async handle(_request, reply) {
        const page = await metrics.render(await statusOf(context));
        return reply.type('text/plain; version=0.0.4; charset=utf-8').send(page);
      },
    }),
    route({
      method: 'GET',
      url: '/healthz',
      access: 'public',
      summary: 'See that the process is alive',
      answers: { 200: record({ ok: flag() }) },
      handle: () => ({ ok: true }),
    }),
    route({
      method: 'GET',
      url: '/readyz',
      access: 'public',
      summary: 'See that the data is open and Kafka, if used, is connected',
      answers: { 200: record({ ok: flag() }) },
      handle() {
        // Anyone may ask, so the brokers' addresses and errors are left to /v1/status.
        if (kafkaStatus()?.ready === false)
          throw new Refusal('unavailable', 'Kafka is not ready. /v1/status says why.');
        return { ok: true };
      },
    }),
  ];
}

async function statusOf({ service, subscribers, kafkaStatus }: RouteContext): Promise<Status> {
  const { tables, ...engine } = await service.status();
  const kafka = kafkaStatus();
  const iso = (time: number): string => new Date(time).toISOString();
  return {
    uptimeSeconds: Math.round(process.uptime()),
    watches: tables.find(({ name }) => name === WATCHES)?.rows ?? 0,
    subscribers: subscribers.count,
    lag: (kafka?.sources ?? []).reduce((lag, source) => lag + source.lag, 0),
    ...engine,
    tables: tables.map(({ window, ...counts }) => ({
      ...counts,
      clock: window && iso(window.clock),
      clockAgeSeconds: window && (Date.now() - window.clock) / 1000,
      window: window && { from: iso(window.from), until: iso(window.until) },
    })),
    kafka,
  };
}
