/** The batch scan over records that are not stored, such as those of a file. */
import { type Batch, Op } from '../rows/batch.js';
import { TextPool } from '../rows/text-pool.js';
import { checkScanOptions, resultOf } from './ranking.js';
import { DEFAULT_SHAPE } from './schema.js';
import { Slicer } from './slicer.js';
import { type Names, Tally } from './tally.js';
import type { ScanOptions, ScanResult } from './types.js';

/** One pass over batches of `locations`, in any order of time. It holds the records within its bounds in memory. */
export async function scanBatches(
  batches: AsyncIterable<Batch> | Iterable<Batch>,
  watched: string,
  options: ScanOptions & { windowMs?: number } = {},
): Promise<ScanResult> {
  checkScanOptions(options);
  const { sliceMs = DEFAULT_SHAPE.sliceMs, windowMs = DEFAULT_SHAPE.windowMs, until = Infinity } = options;
  const origin = options.from ?? 0;
  const endOfSlice = (time: number): number => origin + (Math.floor((time - origin) / sliceMs) + 1) * sliceMs;
  const startOfWindow = (newest: number): number =>
    options.from ?? endOfSlice(until === Infinity ? newest : until - 1) - Math.ceil(windowMs / sliceMs) * sliceMs;
  const pool = new TextPool();
  const slicer = new Slicer(origin, sliceMs);
  let newest = -Infinity;
  let from = startOfWindow(newest);
  for await (const batch of batches) {
    newest = Math.max(newest, addBatch(slicer, pool, batch, from, until));
    if (startOfWindow(newest) === from) continue;
    from = startOfWindow(newest);
    slicer.dropUntil(from);
  }

  const names: Names = {
    textCount: pool.size,
    text: (word) => pool.text(word),
    findText: (text) => pool.find(text),
    compareText: (a, b) => pool.compare(a, b),
  };
  const tally = new Tally(names, [pool.find(watched)]);
  for (const records of slicer.takeUntil(Infinity, pool.size)) await tally.addSlice(() => [records]);
  const end = options.until ?? endOfSlice(newest);
  const bounds = Number.isFinite(end) ? { from, until: end } : null;
  return resultOf(tally, names, { watched, version: 0, catchingUp: false }, bounds, options);
}

/** Returns the newest time that it added. */
function addBatch(slicer: Slicer, pool: TextPool, batch: Batch, from: number, until: number): number {
  const { bytes, ends } = batch.texts;
  const words = Int32Array.from(ends, (end, text) => pool.intern(bytes, text === 0 ? 0 : ends[text - 1], end));
  const [no, ct, lac, ci] = batch.columns;
  let newest = -Infinity;
  for (let row = 0; row < batch.count; row++) {
    const op = batch.ops === null ? Op.upsert : batch.ops[row];
    // Every column is in the key, so an update changes nothing.
    if (ct[row] < from || ct[row] >= until || op === Op.update) continue;
    slicer.add(words[no[row] | 0], ct[row], words[lac[row] | 0], words[ci[row] | 0], op === Op.delete);
    if (op === Op.upsert && ct[row] > newest) newest = ct[row];
  }
  return newest;
}
