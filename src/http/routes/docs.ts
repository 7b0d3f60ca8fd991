import { createRequire } from 'node:module';
import Fastify, { type FastifySchema } from 'fastify';
import { type Route, route } from '../route.js';
import { PROBLEM, record, text } from '../schemas.js';

/** Adds /docs, which describes these routes and itself. The document is made when it is first asked for. */
export function withDocs(routes: Route[]): Route[] {
  let document: Promise<object> | undefined;
  const all: Route[] = [
    ...routes,
    route({
      method: 'GET',
      url: '/docs',
      access: 'any-token',
      summary: 'Read this OpenAPI document',
      answers: { 200: record({ openapi: text() }) },
      handle: () => (document ??= openApiOf(all)),
    }),
  ];
  return all;
}

async function openApiOf(routes: Route[]): Promise<object> {
  const { description, version } = createRequire(import.meta.url)('../../../package.json');
  const describer = Fastify({ exposeHeadRoutes: false });
  await describer.register(import('@fastify/swagger'), {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'cotrail', description, version },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    },
  });
  describer.setValidatorCompiler(() => () => true).setSerializerCompiler(() => () => '');
  for (const each of routes)
    describer.route({ method: each.method, url: each.url, schema: schemaOf(each), handler() {} });
  await describer.ready();
  const document = describer.swagger();
  // The plugin takes every body to be required, but here no body reads as {}.
  for (const { method, url, json } of routes) {
    if (!json || (json.required as string[]).length > 0) continue;
    const methods = document.paths?.[url.replace(/:(\w+)/g, '{$1}')] as Record<string, { requestBody: object }>;
    Object.assign(methods[method.toLowerCase()].requestBody, { required: false });
  }
  return document;
}

function schemaOf({
  url,
  access,
  summary,
  description,
  query,
  json,
  rawBody,
  idempotent,
  answers,
}: Route): FastifySchema {
  const rawContent = Object.entries(rawBody ?? {}).map(([type, schema]) => [type, { schema }]);
  const roles = typeof access === 'string' ? [] : [...new Set([...access, 'admin'])];
  return {
    summary,
    description,
    tags: [/^\/v1\/(watches|objects|tables|views)/.exec(url)?.[1] ?? 'server'],
    security:
      access === 'public' ? [] : access === 'any-token' ? [{ token: [] }] : roles.map((role) => ({ token: [role] })),
    ...(query && { querystring: query }),
    ...((json || rawBody) && { body: json ?? { content: Object.fromEntries(rawContent) } }),
    ...(idempotent && { headers: record({ 'Idempotency-Key': text('A repeat with the same key is applied once.') }) }),
    response: { ...answers, default: PROBLEM },
  };
}
