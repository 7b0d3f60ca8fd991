import type { FastifyRequest } from 'fastify';
import { LOCATIONS, WATCHES } from '../../collisions/schema.js';
import { BatchBuilder } from '../../formats/batch-builder.js';
import { createDecoder, type TextFormat } from '../../formats/decoders.js';
import { readingOf } from '../../formats/reading.js';
import { Refusal } from '../../rows/refusal.js';
import { parseTime } from '../../rows/time.js';
import type { TableSchema } from '../../rows/types.js';
import type { Service } from '../../service/api.js';
import { requireRole } from '../access.js';
import { mediaTypeOf } from '../bodies.js';
import { LIMITS } from '../limits.js';
import { HttpRefusal } from '../problem.js';
import { MAX_ROWS_BYTES } from '../protocol.js';
import { type Route, type RouteContext, route, writeOptions } from '../route.js';
import { DONE, fields, integer, listOf, orNull, ROW, record, text } from '../schemas.js';

type OfTable = { Params: { table: string } };
type RowsQuery = { onError?: 'fail' | 'skip'; history?: 'true' | 'false'; reading?: 'none' };

const FORMATS = new Map<string, TextFormat>([
  ['application/json', 'json'],
  ['application/x-ndjson', 'ndjson'],
  ['text/csv', 'csv'],
]);

const TABLE = {
  name: text(),
  definition: text('The CREATE statement.'),
  columns: listOf(record({ name: text(), type: record({ kind: text() }) })),
  primaryKey: orNull(listOf(integer(), 'Positions of columns.')),
  window: orNull(record({ timeColumn: integer(), sliceMs: integer(), slices: integer() })),
};

export function tableRoutes(context: RouteContext): Route[] {
  const { service, bodies, metrics } = context;
  const readingFor = (table: TableSchema) => readingOf(table, table.name === LOCATIONS ? context.reading : {});
  // Faulty reading flags stop the start, rather than every request.
  new BatchBuilder(tableNamed(service, LOCATIONS), context.reading);

  return [
    route({
      method: 'GET',
      url: '/v1/tables',
      access: ['read', 'ingest', 'watch'],
      summary: 'List the tables',
      answers: { 200: record({ tables: listOf(record(TABLE)) }) },
      handle: () => ({ tables: service.catalog.tables }),
    }),
    route<OfTable>({
      method: 'GET',
      url: '/v1/tables/:table',
      access: ['read', 'ingest', 'watch'],
      summary: "Read a table's definition and clock",
      answers: { 200: record({ ...TABLE, clock: orNull(integer('Epoch milliseconds.')) }) },
      async handle({ params }) {
        const table = tableNamed(service, params.table);
        const { tables } = await service.status();
        return { ...table, clock: tables.find(({ name }) => name === table.name)?.window?.clock ?? null };
      },
    }),
    route<OfTable & { Querystring: RowsQuery }>({
      method: 'POST',
      url: '/v1/tables/:table/rows',
      access: ['ingest', 'watch'],
      summary: 'Insert, update or delete rows, in order',
      description: 'The table `watches` needs the role watch; every other needs ingest. A row may have `_op`.',
      query: fields({
        onError: { ...text('With skip, bad rows are listed and the rest applied.'), enum: ['fail', 'skip'] },
        history: {
          ...text("True if a whole file's times were checked, so that no row waits."),
          enum: ['true', 'false'],
        },
        reading: {
          ...text("With none, the server's and the table's reading options are not applied."),
          enum: ['none'],
        },
      }),
      rawBody: { 'application/json': listOf(ROW), 'application/x-ndjson': text(), 'text/csv': text() },
      idempotent: true,
      answers: {
        200: record({
          accepted: integer(),
          expired: integer('Older than the window.'),
          waiting: integer('Kept until the clock reaches them.'),
          rejected: listOf(
            record({ row: integer('Counts from 1.'), column: text(), reason: text() }),
            'With onError=skip.',
          ),
        }),
      },
      async handle(request, reply) {
        const { params, query } = request;
        requireRole(request, params.table === WATCHES ? ['watch'] : ['ingest']);
        const format = formatOf(request);
        const bytes = await bodies.bytes(request, reply, MAX_ROWS_BYTES);
        const table = tableNamed(service, params.table);

        const rejected: object[] = [];
        const reject = (badRow: object): void => {
          if (rejected.push(badRow) <= LIMITS.rejectedRows) return;
          throw new Refusal(
            'invalid',
            `over ${LIMITS.rejectedRows} rows are bad, so none was applied. Send it without onError=skip to see the first.`,
          );
        };
        const skips = query.onError === 'skip';
        const reading = query.reading ? {} : readingFor(table);
        const builder = new BatchBuilder(table, reading, { onBadRow: skips ? reject : undefined });
        try {
          createDecoder(format, builder)(bytes, 0, bytes.length);
        } catch (error) {
          metrics.countBadRows(table.name, Math.max(rejected.length, 1));
          throw error;
        }
        metrics.countBadRows(table.name, rejected.length);

        const options = { ...writeOptions(request, bytes), history: query.history === 'true' };
        const { accepted, expired, waiting } = await metrics.timeWrite(service.write([builder.finish()], options));
        return { accepted, expired, waiting, rejected: skips ? rejected : undefined };
      },
    }),
    route<OfTable & { Body: { time: string | number } }>({
      method: 'POST',
      url: '/v1/tables/:table/clock',
      access: ['ingest'],
      summary: "Move a table's clock forward",
      description: 'Slices that leave the window are evicted. An earlier time changes nothing.',
      json: fields({ time: { type: ['string', 'number'], description: 'In any spelling that a row may use.' } }, [
        'time',
      ]),
      answers: { 200: DONE },
      async handle({ params, body }) {
        const table = tableNamed(service, params.table);
        const { timeZone } = readingFor(table);
        await service.moveClock(table.name, parseTime(body.time, { timeZone }));
        return { ok: true };
      },
    }),
  ];
}

function tableNamed({ catalog }: Service, name: string): TableSchema {
  const table = catalog.tables.find((candidate) => candidate.name === name);
  if (!table) throw new Refusal('not-found', `there is no table "${name}". GET /v1/tables lists them.`);
  return table;
}

function formatOf(request: FastifyRequest): TextFormat {
  const format = FORMATS.get(mediaTypeOf(request));
  if (!format) throw new HttpRefusal(415, `send rows with a Content-Type of ${[...FORMATS.keys()].join(', ')}`);
  return format;
}
