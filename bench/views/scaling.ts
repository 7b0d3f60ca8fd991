/** What a change costs at a base size, and with ten times the stored rows. */
import { prepareWrites, timeWrites, withEngine } from './cotrail.js';
import type { Workload } from './example.js';

export interface Cost {
  /** Halfway through the timed changes. */
  storedRows: number;
  nanoseconds: number;
}

/** Times `timed` batches, of which the middle is at batch `middle` of the stream. They start from a checkpoint. */
function costAround(workload: Workload, middle: number, timed: number): Promise<Cost> {
  return withEngine(workload.example, async (engine) => {
    const countRows = async (): Promise<number> =>
      (await engine.status()).tables.reduce((sum, { rows }) => sum + rows, 0);
    const writes = prepareWrites(engine, workload, (middle + timed / 2) * workload.batchSize);
    await timeWrites(engine, writes.splice(0, writes.length - timed));
    await engine.checkpoint();
    const before = await countRows();
    const { seconds } = await timeWrites(engine, writes);
    return {
      storedRows: (before + (await countRows())) / 2,
      nanoseconds: (seconds * 1e9) / (timed * workload.batchSize),
    };
  });
}

export async function scaling(workload: Workload, baseChanges: number): Promise<{ base: Cost; tenfold: Cost }> {
  const batches = 2 * Math.ceil(baseChanges / workload.batchSize / 2);
  return {
    base: await costAround(workload, batches, batches),
    tenfold: await costAround(workload, batches * 10, batches),
  };
}
