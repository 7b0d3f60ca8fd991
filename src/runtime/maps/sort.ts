import { NULL } from '../../rows/types.js';
import { compareWords } from '../rows.js';

const DIGIT_BITS = 11;
const SHORT = 64;

/**
 * Sorts row numbers by the first `keyWidth` words of their rows. Keys are mostly integers in a narrow
 * range, which a radix sort orders several times as fast as comparisons do.
 */
export function sortByKey(rows: number[], words: Float64Array, width: number, keyWidth: number): Int32Array {
  const byComparison = (): Int32Array =>
    new Int32Array(rows.toSorted((a, b) => compareWords(words, a * width, words, b * width, keyWidth)));
  if (rows.length < SHORT) return byComparison();
  let order = new Int32Array(rows);
  let spare = new Int32Array(rows.length);
  let keys = new Uint32Array(rows.length);
  let spareKeys = new Uint32Array(rows.length);
  const counts = new Int32Array(1 << DIGIT_BITS);
  for (let column = keyWidth - 1; column >= 0; column--) {
    const { lowest, highest } = rangeOf(order, words, width, column);
    if (!(highest - lowest <= Number.MAX_SAFE_INTEGER)) return byComparison();
    // A column wider than 32 bits is sorted in two halves, the low one first.
    for (let unit = 1; unit <= highest - lowest; unit *= 2 ** 32) {
      for (let i = 0; i < order.length; i++)
        keys[i] = (Math.min(words[order[i] * width + column], highest) - lowest) / unit;
      for (let shift = 0; shift < 32 && unit * 2 ** shift <= highest - lowest; shift += DIGIT_BITS) {
        distribute(order, keys, spare, spareKeys, counts, shift);
        [order, spare, keys, spareKeys] = [spare, order, spareKeys, keys];
      }
    }
  }
  return order;
}

/** Infinite unless the words are all integers. NULL counts as one more than the highest of them. */
function rangeOf(
  rows: Int32Array,
  words: Float64Array,
  width: number,
  column: number,
): { lowest: number; highest: number } {
  let lowest = Number.POSITIVE_INFINITY;
  let highest = Number.NEGATIVE_INFINITY;
  let hasNull = false;
  for (let i = 0; i < rows.length; i++) {
    const word = words[rows[i] * width + column];
    hasNull ||= word === NULL;
    if (word === NULL) continue;
    if (!Number.isSafeInteger(word)) return { lowest: 0, highest: Number.POSITIVE_INFINITY };
    if (word < lowest) lowest = word;
    if (word > highest) highest = word;
  }
  return lowest > highest ? { lowest: 0, highest: 0 } : { lowest, highest: hasNull ? highest + 1 : highest };
}

function distribute(
  rows: Int32Array,
  keys: Uint32Array,
  toRows: Int32Array,
  toKeys: Uint32Array,
  counts: Int32Array,
  shift: number,
): void {
  const mask = counts.length - 1;
  counts.fill(0);
  for (let i = 0; i < keys.length; i++) counts[(keys[i] >>> shift) & mask]++;
  for (let digit = 0, start = 0; digit <= mask; digit++) {
    const count = counts[digit];
    counts[digit] = start;
    start += count;
  }
  for (let i = 0; i < keys.length; i++) {
    const to = counts[(keys[i] >>> shift) & mask]++;
    toRows[to] = rows[i];
    toKeys[to] = keys[i];
  }
}
