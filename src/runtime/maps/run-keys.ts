/** Where runs lie in the store: in the order of their numbers, which is about that of their deaths. */
import type { KeyRange } from '../../store/store.js';

/** In place of a block's number: the run's directory. */
export const DIRECTORY = 0xffff_ffff;

const PREFIX = 'r';
const END = Buffer.from('s');

const hex = (number: number, digits: number): string => number.toString(16).padStart(digits, '0');

export const blockKey = (run: number, block: number): Buffer => Buffer.from(PREFIX + hex(run, 12) + hex(block, 8));

export const isBlockKey = (key: Buffer): boolean => key.toString('latin1', 0, 1) === PREFIX;

export const runsFrom = (run: number): KeyRange => ({ from: blockKey(run, 0), until: END });

/** One range for each stretch of consecutive runs. */
export function rangesOf(runs: number[]): KeyRange[] {
  const ranges: KeyRange[] = [];
  const sorted = runs.toSorted((a, b) => a - b);
  for (const [index, run] of sorted.entries()) {
    if (sorted[index - 1] === run - 1) ranges[ranges.length - 1].until = blockKey(run + 1, 0);
    else ranges.push({ from: blockKey(run, 0), until: blockKey(run + 1, 0) });
  }
  return ranges;
}
