/** The cluster's status, as one instance has heard it. What the others say is up to a second or two old. */
import { LOCATIONS, WATCHES } from '../collisions/schema.js';
import { type EngineStatus, sumOf } from '../engine/status.js';
import type { ClusterStatus, SourceStatus } from '../kafka/api.js';
import type { Plan } from '../kafka/membership.js';
import { STARTING } from '../kafka/task.js';
import type { Presence } from './messages.js';
import { LEADING_SHARD } from './placement.js';
import type { MergedLists } from './replica.js';

const total = <Item>(items: Item[], read: (item: Item) => number | null): number =>
  items.reduce((sum, item) => sum + (read(item) ?? 0), 0);

export function clusterStatus(instance: string, plan: Plan, presences: ReadonlyMap<string, Presence>): ClusterStatus {
  const shards = Object.entries(plan).flatMap(([owner, owned]) =>
    owned.map((shard) => {
      const progress = presences.get(owner)?.shards.find((told) => told.shard === shard);
      const engine = progress?.engine;
      return {
        shard,
        owner,
        lag: engine ? progress.lag : null,
        rows: engine?.tables.find(({ name }) => name === LOCATIONS)?.rows ?? null,
        diskBytes: engine?.diskBytes ?? null,
        problem: progress ? progress.problem : STARTING,
      };
    }),
  );
  shards.sort((a, b) => a.shard - b.shard);
  return { instance, instances: Object.keys(plan), leader: shards[LEADING_SHARD]?.owner ?? null, shards };
}

/** The shares of the input, as one source. */
export function joinSources(shares: SourceStatus[]): SourceStatus[] {
  if (shares.length === 0) return [];
  const [lag, lostOffsets, deadLetters] = (['lag', 'lostOffsets', 'deadLetters'] as const).map((field) =>
    total(shares, (share) => share[field]),
  );
  const resets = Math.max(...shares.map((share) => share.resets));
  const partitions = shares.flatMap((share) => share.partitions).sort((a, b) => a.partition - b.partition);
  return [{ ...shares[0], lag, lostOffsets, deadLetters, resets, partitions }];
}

/** The tables are the whole cluster's. Memory, disk and commits are those of this instance's engines. */
export function engineStatus(
  { head, listed }: MergedLists,
  { shards }: ClusterStatus,
  own: EngineStatus[],
): EngineStatus {
  const none = sumOf([]);
  return {
    position: head?.position ?? 0,
    tables: [
      {
        name: LOCATIONS,
        rows: total(shards, ({ rows }) => rows),
        window: head?.window ?? null,
        ...(head?.counts ?? none),
      },
      { name: WATCHES, rows: listed.size, window: null, ...none },
    ],
    cacheBytes: total(own, ({ cacheBytes }) => cacheBytes),
    diskBytes: total(own, ({ diskBytes }) => diskBytes),
    texts: total(own, ({ texts }) => texts),
    commits: total(own, ({ commits }) => commits),
    commitSeconds: total(own, ({ commitSeconds }) => commitSeconds),
    failure: own.find(({ failure }) => failure !== null)?.failure ?? null,
  };
}
