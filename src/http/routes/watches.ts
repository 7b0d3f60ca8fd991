import { Refusal } from '../../rows/refusal.js';
import type { Service, WatchSettings } from '../../service/api.js';
import { atMost, LIMITS } from '../limits.js';
import { auditEvent, auditQuery, type Route, type RouteContext, route, writeOptions } from '../route.js';
import {
  fields,
  flag,
  integer,
  listOf,
  media,
  noContent,
  orNull,
  record,
  TIME,
  TOP_DOCUMENT,
  text,
  WINDOW,
} from '../schemas.js';
import { eventText, type Subscriber } from '../streams.js';

type OfWatch = { Params: { no: string } };

const SETTINGS = {
  maxMismatches: {
    ...integer('Candidates with more mismatches are dropped; 20 at first.'),
    minimum: 0,
    maximum: 2 ** 31 - 1,
  },
  label: orNull(text('A note of your own.')),
};
const PLACE = record({ lac: text(), ci: text() });
const STAY = record({ places: listOf(PLACE), last: PLACE });
const EVIDENCE = record({
  watched: text(),
  candidate: text(),
  window: WINDOW,
  sliceMs: integer(),
  maxMismatches: integer(),
  collisions: integer(),
  mismatches: integer(),
  slices: listOf(
    record({ slice: TIME, collision: flag(), mismatch: flag(), shared: listOf(PLACE), watched: STAY, candidate: STAY }),
    'Each slice in which both were seen, oldest first.',
  ),
});

const notWatched = (): Refusal =>
  new Refusal('not-found', 'that object is not watched. Register it with PUT /v1/watches/{no}.');

export function watchRoutes(context: RouteContext): Route[] {
  const { service, subscribers } = context;
  const follow = topFollowers(context);
  const evidence = atMost(LIMITS.evidenceReads, 'reads of evidence', service.evidence.bind(service));

  return [
    route({
      method: 'GET',
      url: '/v1/watches',
      access: ['read', 'watch'],
      summary: 'List the watches',
      answers: { 200: record({ watches: listOf(record({ no: text(), ...SETTINGS })) }) },
      handle(request) {
        auditQuery(context, auditEvent(request, 'query', []));
        return { watches: service.watches() };
      },
    }),
    route<OfWatch & { Body: WatchSettings }>({
      method: 'PUT',
      url: '/v1/watches/:no',
      access: ['watch'],
      summary: 'Register or change a watch',
      description: 'Answers over all stored history. An object that was not seen yet may be watched.',
      json: fields(SETTINGS),
      idempotent: true,
      answers: { 200: TOP_DOCUMENT, 201: TOP_DOCUMENT },
      async handle(request, reply) {
        const { no } = request.params;
        const { created, document } = await service.watch(no, request.body, writeOptions(request));
        reply.code(created ? 201 : 200);
        return document;
      },
    }),
    route<OfWatch>({
      method: 'DELETE',
      url: '/v1/watches/:no',
      access: ['watch'],
      summary: 'Remove a watch',
      idempotent: true,
      answers: { 204: noContent('Removed. The records stay.') },
      async handle(request, reply) {
        if (!(await service.unwatch(request.params.no, writeOptions(request)))) throw notWatched();
        return reply.code(204).send();
      },
    }),
    route<OfWatch>({
      method: 'GET',
      url: '/v1/watches/:no/top',
      access: ['read', 'watch'],
      summary: "Read a watch's top 20",
      answers: { 200: TOP_DOCUMENT },
      handle(request, reply) {
        const json = topJson(service, request.params.no);
        auditQuery(context, auditEvent(request, 'query', [request.params.no]));
        reply.header('content-type', 'application/json; charset=utf-8').send(json);
      },
    }),
    route<OfWatch>({
      method: 'GET',
      url: '/v1/watches/:no/events',
      access: ['read', 'watch'],
      summary: "Follow a watch's top 20",
      answers: {
        200: media('text/event-stream', 'The current top document, then each new one; `removed` if the watch goes.'),
      },
      handle(request, reply) {
        const json = topJson(service, request.params.no);
        const subscriber = subscribers.add(reply);
        auditQuery(context, auditEvent(request, 'query', [request.params.no]));
        subscriber.send(eventText(json));
        follow(request.params.no, subscriber);
      },
    }),
    route<{ Params: { no: string; other: string } }>({
      method: 'GET',
      url: '/v1/watches/:no/candidates/:other',
      access: ['read'],
      summary: 'See why a candidate is listed, or was dropped',
      answers: { 200: EVIDENCE },
      async handle(request) {
        const { no, other } = request.params;
        const answer = await evidence(no, other);
        auditQuery(context, auditEvent(request, 'query', [no, other]));
        return answer;
      },
    }),
  ];
}

function topJson(service: Service, no: string): string {
  const json = service.topJson(no);
  if (json === undefined) throw notWatched();
  return json;
}

/** One listener serves all subscribers, so a commit costs nothing for those whose list stayed the same. */
function topFollowers({ service, onClose }: RouteContext): (no: string, subscriber: Subscriber) => void {
  const followers = new Map<string, Set<Subscriber>>();
  const stop = service.onTop((changed) => {
    for (const no of changed) {
      const group = followers.get(no);
      if (!group) continue;
      const json = service.topJson(no);
      for (const subscriber of group) {
        if (json === undefined) subscriber.end(eventText(JSON.stringify({ watched: no }), 'removed'));
        else subscriber.send(eventText(json));
      }
    }
  });
  onClose(stop);

  return (no, subscriber) => {
    const group = followers.get(no) ?? new Set();
    followers.set(no, group.add(subscriber));
    subscriber.onClose(() => {
      group.delete(subscriber);
      if (group.size === 0) followers.delete(no);
    });
  };
}
