import type { FastifyReply, FastifyRequest } from 'fastify';
import { LOCATIONS, WATCHES } from '../../collisions/schema.js';
import type { Service, ViewEvent, ViewQuery } from '../../service/api.js';
import { namesUnder } from '../../sql/dependencies.js';
import type { Catalog } from '../../sql/plan.js';
import { atMost, LIMITS } from '../limits.js';
import { auditEvent, auditQuery, type Route, type RouteContext, route, writeOptions } from '../route.js';
import { DONE, fields, flag, integer, listOf, media, ROW, record, text } from '../schemas.js';
import { download, eventText } from '../streams.js';
import { parseViewQuery, type QueryParameters } from '../view-query.js';

type OfView = { Params: { view: string } };

export function viewRoutes(context: RouteContext): Route[] {
  const { service } = context;
  const follow = viewFollowers(context);

  function auditRead(request: FastifyRequest<OfView>, filters: ViewQuery['filters'] = []): void {
    const relation = request.params.view;
    const objects = namedObjects(service.catalog, relation, filters);
    auditQuery(context, { ...auditEvent(request, 'query', objects), relation });
  }

  async function readRows(
    request: FastifyRequest<OfView & { Querystring: QueryParameters }>,
    reply: FastifyReply,
  ): Promise<unknown> {
    const { sum, ...query } = parseViewQuery(request.query);
    const answer = await (sum === undefined
      ? service.viewRows(request.params.view, query)
      : service.viewSum(request.params.view, sum, query));
    auditRead(request, query.filters);
    return 'sum' in answer ? answer : download(reply, 'application/json; charset=utf-8', rowsJson(answer));
  }

  return [
    route<{ Body: { sql: string } }>({
      method: 'POST',
      url: '/v1/sql',
      access: ['admin'],
      summary: 'Create or drop tables and views, or insert, update and delete rows',
      description: 'A request is all definitions or all changes, and applies whole or not at all.',
      json: fields({ sql: text('One or more statements.') }, ['sql']),
      idempotent: true,
      answers: { 200: DONE },
      async handle(request) {
        await service.sql(request.body.sql, writeOptions(request));
        return { ok: true };
      },
    }),
    route({
      method: 'GET',
      url: '/v1/views',
      access: ['read'],
      summary: 'List the views',
      answers: {
        200: record({
          views: listOf(record({ name: text(), materialized: flag(), definition: text(), columns: listOf(text()) })),
        }),
      },
      handle: () => ({
        views: service.catalog.views.map(({ name, materialized, definition, plan }) => ({
          name,
          materialized,
          definition,
          columns: plan.columns.map((column) => column.name),
        })),
      }),
    }),
    route<OfView & { Querystring: QueryParameters }>({
      method: 'GET',
      url: '/v1/views/:view/rows',
      access: ['read'],
      summary: "Read a materialized view's rows, or their sum",
      description: 'Any other parameter is a filter: `column=eq.x`, or `gt`, `gte`, `lt`, `lte` or `is.null`.',
      query: record({
        order: { description: 'Columns, such as `day.desc,account`.' },
        limit: { description: 'With none, all rows are streamed.' },
        sum: { description: 'Answers with the sum of this column, 0 over no rows.' },
      }),
      answers: { 200: record({ version: integer(), rows: listOf(ROW), sum: { type: ['number', 'string'] } }) },
      handle: atMost(LIMITS.viewReads, 'reads of views', readRows),
    }),
    route<OfView>({
      method: 'GET',
      url: '/v1/views/:view/events',
      access: ['read'],
      summary: 'Follow a materialized view',
      answers: {
        200: media(
          'text/event-stream',
          '`snapshot` with {version, rows}, then {version, deletes, inserts} for each commit; `dropped` if the view goes.',
        ),
      },
      async handle(request, reply) {
        await follow(request.params.view, reply);
        auditRead(request);
        return reply;
      },
    }),
    route<OfView>({
      method: 'GET',
      url: '/v1/views/:view/plan',
      access: ['read'],
      summary: "Read a materialized view's maps and trigger program",
      answers: { 200: media('text/plain', 'The same text as `cotrail explain` prints.') },
      handle: ({ params }) => service.explain(params.view),
    }),
  ];
}

/** A snapshot is held in memory whole, so subscribers take theirs in turn. A change is written out once for all. */
function viewFollowers({ service, subscribers }: RouteContext): (view: string, reply: FastifyReply) => Promise<void> {
  const texts = new WeakMap<ViewEvent, string>();
  let turn: Promise<unknown> = Promise.resolve();

  async function follow(view: string, reply: FastifyReply): Promise<void> {
    if (reply.raw.closed) return;
    const subscriber = subscribers.add(reply);
    const stop = await service.followView(view, (event) => {
      const { kind, ...content } = event;
      const text = texts.get(event) ?? eventText(JSON.stringify(content), kind === 'change' ? undefined : kind);
      texts.set(event, text);
      if (kind === 'dropped') subscriber.end(text);
      else subscriber.send(text);
    });
    subscriber.onClose(stop);
  }

  return (view, reply) => {
    const following = turn.then(() => follow(view, reply));
    turn = following.catch(() => {});
    return following;
  };
}

/** Nothing is yielded before the first page, so a failure to read it is still an ordinary problem. */
async function* rowsJson({ version, pages }: Awaited<ReturnType<Service['viewRows']>>): AsyncGenerator<string> {
  const opening = `{"version":${version},"rows":[`;
  let begun = false;
  for await (const rows of pages) {
    if (rows.length === 0) continue;
    yield (begun ? ',' : opening) + JSON.stringify(rows).slice(1, -1);
    begun = true;
  }
  yield `${begun ? '' : opening}]}`;
}

/** In a view over the built-in tables, any text that a filter gives may be an object's id. */
function namedObjects(catalog: Catalog, view: string, filters: NonNullable<ViewQuery['filters']>): string[] {
  const sources = namesUnder(catalog, [view]);
  if (!sources.has(LOCATIONS) && !sources.has(WATCHES)) return [];
  const columns = catalog.views.find(({ name }) => name === view)?.plan.columns ?? [];
  const isText = (name: string): boolean =>
    columns.some((column) => column.name === name && column.type.kind === 'text');
  return [
    ...new Set(filters.filter(({ column, operator }) => operator !== 'is' && isText(column)).map(({ value }) => value)),
  ];
}
