/** A peer ingests for as long as it may, and then cotrail ingests the same records. */
import { feedFor, listsOf, warmUp, withCotrail } from '../cotrail.js';
import { type Peer, WARM_UP_SHARE } from '../peers/peer.js';
import { assertSameLists, rateOf, type Scenario, whole } from '../scenario.js';

export interface Race {
  records: number;
  isCutShort: boolean;
  ownSeconds: number;
  peerSeconds: number;
}

/** cotrail's code is compiled well before this, so it needs no more, however many the peer took. */
const MAX_WARM_UP_RECORDS = 3_000_000;

/** Flink warms up by itself, in its own process, and DuckDB has nothing to compile. */
export const PEERS = {
  flink: async (...call) => (await import('../peers/flink/plan.js')).flinkIngest(...call),
  'db-ivm': async (scenario, budget) => {
    const { dbIvm } = await import('../peers/db-ivm.js');
    await dbIvm(scenario, budget * WARM_UP_SHARE);
    return dbIvm(scenario, budget);
  },
  duckdb: async (...call) => (await import('../peers/duckdb-ingest.js')).duckDbIngest(...call),
} satisfies Record<string, Peer>;

export async function race(name: keyof typeof PEERS, scenario: Scenario, budget: number): Promise<Race> {
  const peer = await PEERS[name](scenario, budget);
  console.log(`  ${name}: ${whole(peer.records)} records, ${whole(rateOf(peer))}/s`);
  const same = { ...scenario, prefix: peer.records };
  const own = await withCotrail(undefined, async (cotrail) => {
    await warmUp(cotrail, scenario, Math.min(peer.records * WARM_UP_SHARE, MAX_WARM_UP_RECORDS));
    return { ...(await feedFor(cotrail, same)), lists: listsOf(cotrail, same) };
  });
  console.log(`  cotrail: ${whole(rateOf(own))}/s`);
  assertSameLists(own.lists, peer.lists, name);
  return { records: peer.records, isCutShort: own.isCutShort, ownSeconds: own.seconds, peerSeconds: peer.seconds };
}
