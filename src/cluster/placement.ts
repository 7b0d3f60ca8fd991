/** Which shard an object belongs to, and which instance a shard does. */
import { crc32c } from '@node-rs/crc32';
import type { Plan } from '../kafka/membership.js';

/** Its owner is the leader too. */
export const LEADING_SHARD = 0;

export const hashOf = (no: string | Uint8Array): number => crc32c(no);
export const homeOf = (no: string, shards: number): number => hashOf(no) % shards;

/** A shard whose folder a member has, and since when, in epoch milliseconds. */
export type Holding = [shard: number, since: number];

/** Shares the shards out evenly. As far as that allows, each goes to the member that has had its folder longest. */
export function planShards(holdings: Record<string, Holding[]>, shards: number): Plan {
  const members = Object.keys(holdings).sort();
  const plan: Plan = Object.fromEntries(members.map((member) => [member, []]));
  const unowned = new Set(Array.from({ length: shards }, (_, shard) => shard));
  const least = Math.floor(shards / members.length);
  let extras = shards % members.length;
  const offer = (member: string, shard: number): void => {
    const { length } = plan[member];
    if (length > least || (length === least && extras === 0) || !unowned.delete(shard)) return;
    if (length === least) extras--;
    plan[member] = [...plan[member], shard].sort((a, b) => a - b);
  };
  const claims = members.flatMap((member) => holdings[member].map(([shard, since]) => ({ member, shard, since })));
  for (const { member, shard } of claims.sort((a, b) => a.since - b.since)) offer(member, shard);
  for (const shard of unowned) for (const member of members) offer(member, shard);
  return plan;
}
