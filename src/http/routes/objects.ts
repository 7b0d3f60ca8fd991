import { Refusal } from '../../rows/refusal.js';
import { parseTime } from '../../rows/time.js';
import { parseDuration } from '../../sql/interval.js';
import { atMost, LIMITS } from '../limits.js';
import { auditEvent, auditQuery, type Route, type RouteContext, route, writeOptions } from '../route.js';
import { digits, fields, integer, listOf, noContent, orNull, record, TIME, TOP_DOCUMENT, text } from '../schemas.js';

type ScanQuery = Partial<Record<'from' | 'until' | 'slice' | 'maxMismatches' | 'limit', string>>;

const ifGiven = <T>(value: string | undefined, parse: (value: string) => T): T | undefined =>
  value === undefined ? undefined : parse(value);

export function objectRoutes(context: RouteContext): Route[] {
  const { service } = context;
  const scan = atMost(LIMITS.scans, 'scans', service.scan.bind(service));

  return [
    route<{ Params: { no: string }; Querystring: ScanQuery }>({
      method: 'GET',
      url: '/v1/objects/:no/top',
      access: ['read'],
      summary: 'Answer once for any object, by scanning the stored records',
      query: fields({
        from: text('Slices count from this time. Left out, the scan covers one window.'),
        until: text('Records from this time on are left out.'),
        slice: text('A duration such as 15m, or milliseconds.'),
        maxMismatches: { ...text('A number, or none.'), pattern: '^(\\d{1,9}|none)$' },
        limit: digits('The length of the list; 20 if left out.'),
      }),
      answers: {
        200: record({
          document: TOP_DOCUMENT,
          empty: orNull(
            record(
              { reason: { enum: ['never-seen', 'met-nobody', 'all-dropped'] }, message: text() },
              'Why the list is empty, if it is.',
            ),
          ),
          records: integer('How many records lay within the bounds.'),
        }),
      },
      async handle(request) {
        const { params, query } = request;
        const result = await scan(params.no, {
          from: ifGiven(query.from, parseTime),
          until: ifGiven(query.until, parseTime),
          sliceMs: ifGiven(query.slice, (slice) => (/^\d+$/.test(slice) ? Number(slice) : parseDuration(slice))),
          maxMismatches: ifGiven(query.maxMismatches, (bound) => (bound === 'none' ? null : Number(bound))),
          limit: ifGiven(query.limit, Number),
        });
        auditQuery(context, auditEvent(request, 'query', [params.no]));
        return result;
      },
    }),
    route<{ Params: { no: string } }>({
      method: 'DELETE',
      url: '/v1/objects/:no',
      access: ['admin'],
      summary: 'Erase an object',
      description: 'Removes its records, its watch and its place in every list. No backfill restores its past.',
      idempotent: true,
      answers: { 204: noContent('Erased.') },
      async handle(request, reply) {
        // A script whose variable is unset must not be told that it erased somebody.
        if (request.params.no === '') throw new Refusal('invalid', 'the id is empty, so nothing was erased');
        await service.erase(request.params.no, writeOptions(request));
        return reply.code(204).send();
      },
    }),
    route<{ Querystring: { object?: string; limit?: string } }>({
      method: 'GET',
      url: '/v1/audit',
      access: ['admin'],
      summary: 'See who watched, queried or erased whom',
      query: fields({
        object: text('Only the entries that name this object.'),
        limit: digits('How many entries; 1,000 if left out.'),
      }),
      answers: {
        200: record({
          entries: listOf(
            record({
              time: TIME,
              actor: text(),
              route: text(),
              action: text(),
              objects: listOf(text()),
              relation: text(),
            }),
            'Newest first.',
          ),
        }),
      },
      handle: async ({ query }) => ({
        entries: await service.auditTrail({ object: query.object, limit: ifGiven(query.limit, Number) }),
      }),
    }),
  ];
}
