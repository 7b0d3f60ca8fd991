/** A member of a consumer group. The group says who is alive, and carries a plan that one member makes for all. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type KafkaClient, whenReady } from './client.js';
import { type BrokerRequests, consumerProtocol, type KafkaError } from './kafkajs.js';
import type { Attempt, Job } from './task.js';

/** Each member's partitions, by its name. */
export type Plan = Record<string, number[]>;

export interface MembershipOptions<Claim> {
  groupId: string;
  topic: string;
  /** Kafka admits only members that agree on it. */
  protocol: string;
  sessionMs: number;
  member: string;
  /** What this member tells the one that makes the plan. */
  claim(): Promise<Claim>;
  plan(claims: Record<string, Claim>): Plan;
  onPlan(plan: Plan): void;
}

const HEARTBEATS_A_SESSION = 10;
const MUST_JOIN_AGAIN = ['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID'];
const { MemberMetadata, MemberAssignment } = consumerProtocol;

const userDataOf = (value: unknown) => ({ version: 0, userData: Buffer.from(JSON.stringify(value)) });

export class Membership<Claim> implements Job {
  readonly name: string;
  private memberId = '';
  private generation = { id: -1, partitions: [] as number[] };

  constructor(private readonly options: MembershipOptions<Claim>) {
    this.name = `consumer group ${options.groupId}`;
  }

  async run({ client, stopping, healthy }: Attempt): Promise<void> {
    const { groupId, sessionMs } = this.options;
    const requests = await this.coordinator(client);
    while (!stopping.aborted) {
      try {
        await this.join(requests);
        healthy();
        while (!stopping.aborted) {
          await this.heartbeat(requests, this.generation.id);
          await sleep(sessionMs / HEARTBEATS_A_SESSION, undefined, { signal: stopping }).catch(() => {});
        }
      } catch (error) {
        const { type = '' } = error as KafkaError;
        if (!MUST_JOIN_AGAIN.includes(type)) throw error;
        if (type === 'UNKNOWN_MEMBER_ID') this.memberId = '';
      }
    }
    await requests.leaveGroup({ groupId, memberId: this.memberId });
  }

  /** Throws unless the group, asked now, has given `partition` to nobody since this member. */
  async confirm(client: KafkaClient, partition: number): Promise<void> {
    const { id, partitions } = this.generation;
    if (!partitions.includes(partition)) throw new Error(`partition ${partition} has another owner`);
    await this.heartbeat(await this.coordinator(client), id);
  }

  private async join(requests: BrokerRequests): Promise<void> {
    const { groupId, topic, protocol, sessionMs, member } = this.options;
    const metadata = MemberMetadata.encode({ topics: [topic], ...userDataOf([member, await this.options.claim()]) });
    const { memberId, generationId, members } = await requests.joinGroup({
      groupId,
      memberId: this.memberId,
      sessionTimeout: sessionMs,
      rebalanceTimeout: sessionMs,
      groupProtocols: [{ name: protocol, metadata }],
    });
    this.memberId = memberId;
    const claims = members.map(({ memberMetadata }): [string, Claim] =>
      JSON.parse(String(MemberMetadata.decode(memberMetadata).userData)),
    );
    const proposed = claims.length > 0 ? this.options.plan(Object.fromEntries(claims)) : {};
    const groupAssignment = claims.map(([name], at) => ({
      memberId: members[at].memberId,
      memberAssignment: MemberAssignment.encode({ assignment: { [topic]: proposed[name] }, ...userDataOf(proposed) }),
    }));
    const { memberAssignment } = await requests.syncGroup({ groupId, generationId, memberId, groupAssignment });
    const plan: Plan = JSON.parse(String(MemberAssignment.decode(memberAssignment).userData));
    this.generation = { id: generationId, partitions: plan[member] };
    this.options.onPlan(plan);
  }

  private heartbeat(requests: BrokerRequests, groupGenerationId: number): Promise<unknown> {
    return requests.heartbeat({ groupId: this.options.groupId, groupGenerationId, memberId: this.memberId });
  }

  private async coordinator(client: KafkaClient): Promise<BrokerRequests> {
    return (await client.link(await whenReady(() => client.coordinator('group', this.options.groupId)))).requests;
  }
}
