/** The REST server: it puts the route table on fastify, behind the access check. */
import type { AddressInfo } from 'node:net';
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import { Refusal } from '../rows/refusal.js';
import { guard } from './access.js';
import { Bodies } from './bodies.js';
import { checkerOf } from './checks.js';
import { drainerOf } from './drain.js';
import { traceOf } from './fault.js';
import { LIMITS } from './limits.js';
import { Metrics } from './metrics.js';
import { HttpRefusal, problemOf, refuseConnection, sendProblem } from './problem.js';
import type { Route, RouteContext } from './route.js';
import { backfillRoutes } from './routes/backfills.js';
import { consoleRoutes } from './routes/console.js';
import { withDocs } from './routes/docs.js';
import { objectRoutes } from './routes/objects.js';
import { operationRoutes } from './routes/operations.js';
import { tableRoutes } from './routes/tables.js';
import { viewRoutes } from './routes/views.js';
import { watchRoutes } from './routes/watches.js';
import { Subscribers } from './streams.js';
import type { Tokens } from './tokens.js';

export interface ServerOptions extends Pick<RouteContext, 'service' | 'reading' | 'kafkaStatus' | 'log'> {
  host: string;
  /** 0 takes any free one. */
  port: number;
  tokens: Tokens;
  tls?: { cert: Buffer; key: Buffer };
}

export interface HttpServer {
  url: string;
  routes: readonly Route[];
  /** Ends the event streams and lets open requests finish. The service stays open. */
  close(): Promise<void>;
}

const ROUTE_GROUPS = [
  watchRoutes,
  objectRoutes,
  tableRoutes,
  backfillRoutes,
  viewRoutes,
  operationRoutes,
  consoleRoutes,
];

export async function startServer({ host, port, tokens, tls, ...shared }: ServerOptions): Promise<HttpServer> {
  const metrics = new Metrics();
  const subscribers = new Subscribers(metrics.countCutOff);
  const releases = [() => subscribers.close()];
  const context: RouteContext = {
    ...shared,
    metrics,
    subscribers,
    bodies: new Bodies(),
    onClose: (release) => releases.push(release),
  };
  const routes = withDocs(ROUTE_GROUPS.flatMap((group) => group(context)));

  const app = createApp(context, tls);
  for (const route of routes) addRoute(app, route, context, tokens);
  app.route({
    method: app.supportedMethods,
    url: '/*',
    config: { name: 'unknown' },
    onRequest: guard('any-token', tokens),
    handler(request) {
      throw new Refusal('not-found', `there is no ${request.method} at this address. GET /docs lists the routes.`);
    },
  });
  const drain = drainerOf(app, Boolean(tls));
  await app.listen({ host, port });

  return {
    url: `${tls ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}`,
    routes,
    close() {
      for (const release of releases) release();
      return drain();
    },
  };
}

function noCompiler(): never {
  throw new Error('schemas belong in the route table');
}

/** fastify's own logger stays off, as it logs addresses, which hold ids. */
function createApp({ log, metrics }: RouteContext, tls: ServerOptions['tls']): FastifyInstance {
  function fail(error: Error, request: FastifyRequest, reply: FastifyReply): void {
    const problem = problemOf(error);
    const route = request.routeOptions.config?.name ?? 'unknown';
    metrics.countProblem(route, problem.status);
    if (problem.status === 500) log.error({ route, fault: traceOf(error) }, 'a request failed');
    else log.debug({ route, status: problem.status }, 'a request was refused');
    if (reply.raw.headersSent) reply.raw.destroy();
    else sendProblem(reply, problem);
  }

  const app = Fastify({
    https: tls ?? null,
    requestTimeout: LIMITS.requestArrivalMs,
    return503OnClosing: false,
    // Node's limit on headers bounds an address, and the service says what is wrong with a long id.
    routerOptions: { maxParamLength: Number.MAX_SAFE_INTEGER },
    // No route gives fastify a schema, and naming these keeps it from loading compilers of its own.
    schemaController: { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } },
    clientErrorHandler: refuseConnection,
    frameworkErrors: (_error, request, reply) =>
      fail(new HttpRefusal(400, 'the address must be percent-encoded UTF-8; write % as %25'), request, reply),
  }) as unknown as FastifyInstance;

  // Bodies stay unread until a route asks for them, after its access check.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _payload, done) => done(null));
  app.setErrorHandler(fail);
  app.decorateRequest('holder');
  return app;
}

function addRoute(app: FastifyInstance, route: Route, { bodies }: RouteContext, tokens: Tokens): void {
  const { method, url, access, query, json, handle } = route;
  const preValidation: ((request: FastifyRequest, reply: FastifyReply) => Promise<void>)[] = [];
  if (query) {
    const check = checkerOf(query, 'query');
    preValidation.push((request) => check(request.query));
  }
  if (json) {
    const check = checkerOf(json, 'body');
    preValidation.push(async (request, reply) => {
      request.body = await bodies.json(request, reply);
      await check(request.body);
    });
  }
  app.route({
    method,
    url,
    config: { name: `${method} ${url}` },
    exposeHeadRoute: access === 'public',
    onRequest: guard(access, tokens),
    preValidation,
    handler: handle,
  });
}
