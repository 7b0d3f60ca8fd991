import { Refusal } from '../../rows/refusal.js';
import { LIMITS } from '../limits.js';
import { BACKFILL_LEASE_MS } from '../protocol.js';
import { type Route, type RouteContext, route } from '../route.js';
import { integer, noContent, record } from '../schemas.js';

type OfBackfill = { Params: { id: string } };

/** A backfill is a lease, so a client that dies cannot leave the lists provisional for ever. */
export function backfillRoutes({ service, log, onClose }: RouteContext): Route[] {
  const leases = new Map<string, NodeJS.Timeout>();
  const report = (): Promise<void> => service.setBehind('backfill', leases.size > 0);

  function end(id: string): Promise<void> {
    clearTimeout(leases.get(id));
    leases.delete(id);
    return report();
  }

  function lapse(id: string): void {
    log.warn('a backfill ended without a word, so it may be incomplete; run it again');
    end(id).catch(() => log.error('the lists could not be marked as caught up'));
  }

  onClose(() => {
    for (const timer of leases.values()) clearTimeout(timer);
  });

  return [
    route<OfBackfill>({
      method: 'PUT',
      url: '/v1/backfills/:id',
      access: ['ingest'],
      summary: 'Begin or renew a backfill',
      description: 'All lists are `catchingUp` while any backfill lasts. The id is of your choosing.',
      answers: { 200: record({ leaseMs: integer('The backfill ends unless it is renewed within this time.') }) },
      async handle({ params: { id } }) {
        if (!leases.has(id) && leases.size >= LIMITS.backfills) {
          throw new Refusal('overloaded', `${LIMITS.backfills} backfills are running already. Try again shortly.`);
        }
        clearTimeout(leases.get(id));
        leases.set(id, setTimeout(lapse, BACKFILL_LEASE_MS, id).unref());
        await report();
        return { leaseMs: BACKFILL_LEASE_MS };
      },
    }),
    route<OfBackfill>({
      method: 'DELETE',
      url: '/v1/backfills/:id',
      access: ['ingest'],
      summary: 'End a backfill',
      answers: { 204: noContent('Ended.') },
      async handle({ params }, reply) {
        await end(params.id);
        return reply.code(204).send();
      },
    }),
  ];
}
