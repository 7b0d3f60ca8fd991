import { timed } from '../scenario.js';
import type { Answer } from './answers.js';
import type { Run } from './cotrail.js';
import { type Change, steps, type Workload } from './example.js';

export interface Peer {
  /** Off the clock. */
  load(step: Change[]): Promise<void>;
  /** On the clock: brings the view up to date with what was loaded. */
  refresh(): Promise<void>;
  /** Gives the view's rows, and frees the peer. */
  finish(): Promise<Answer>;
}

/** Runs as much of the stream as the budget allows. */
export async function runPeer(peer: Peer, workload: Workload, changes: number, budgetSeconds: number): Promise<Run> {
  gc?.();
  const done = { changes: 0, seconds: 0 };
  for (const step of steps(workload, changes)) {
    await peer.load(step);
    done.seconds += (await timed(peer.refresh)).seconds;
    done.changes += step.length;
    if (done.seconds >= budgetSeconds) break;
  }
  return { ...done, answer: await peer.finish() };
}
