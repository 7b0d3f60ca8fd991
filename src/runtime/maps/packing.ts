/**
 * A column of words as bytes that can be read in place. Integers are stored as `base + step × n`, with each n in
 * as few bits as the column needs. The two n after the highest stand for the infinities, which are NULL and ABSENT.
 * Anything else is stored whole.
 */
import type { Cells } from '../../rows/cells.js';

const HEADER_BYTES = 21;
const WHOLE = 64;
/** An n of this many bits, at any bit offset, lies within one 32-bit read. A wider one is given all 32. */
const MAX_UNALIGNED_BITS = 25;
const NO_INFINITY = 2 ** 31 - 1;

/** The most bytes that `packColumn` may touch. */
export const packedLimit = (count: number): number => HEADER_BYTES + count * 8 + 4;

const packedBytes = (count: number, bits: number): number => HEADER_BYTES + Math.ceil((count * bits) / 8) + 3;

/** Writes `count` words, `stride` apart, at `view[at]`. Returns where they end. */
export function packColumn(
  view: DataView,
  at: number,
  words: Float64Array,
  first: number,
  stride: number,
  count: number,
): number {
  const end = first + count * stride;
  let base = Number.MAX_VALUE;
  let highest = -Number.MAX_VALUE;
  let fractions = 0;
  let hasInfinity = false;
  for (let i = lastOfEqual(words, first, stride, end); i < end; i += stride) {
    const word = words[i];
    if (!Number.isFinite(word)) {
      hasInfinity = true;
      continue;
    }
    fractions += word - Math.floor(word);
    if (word < base) base = word;
    if (word > highest) highest = word;
  }
  if (base > highest) base = highest = 0;
  const isIntegral = fractions === 0 && Math.max(-base, highest) <= 2 ** 51;
  const step = base === highest ? 1 : isIntegral ? stepOf(words, first, stride, end, base, highest) : Number.NaN;
  const steps = (highest - base) / step;
  const bits = bitsFor(hasInfinity ? steps + 2 : steps);
  const infinity = hasInfinity && bits !== WHOLE ? steps + 1 : NO_INFINITY;
  view.setUint8(at, bits);
  view.setFloat64(at + 1, base, true);
  view.setFloat64(at + 9, step, true);
  view.setInt32(at + 17, infinity, true);

  let to = at + HEADER_BYTES;
  if (bits === WHOLE) {
    for (let i = first; i < end; i += stride, to += 8) view.setFloat64(to, words[i], true);
  } else if (bits > 0) {
    let pending = 0;
    for (let i = first, inverse = 1 / step, pendingBits = 0; i < end; i += stride) {
      let n = ((words[i] - base) * inverse + 0.5) | 0;
      if (hasInfinity && !Number.isFinite(words[i])) n = words[i] > 0 ? infinity : infinity + 1;
      pending |= n << pendingBits;
      pendingBits += bits;
      if (pendingBits < 32) continue;
      view.setInt32(to, pending, true);
      to += 4;
      pendingBits -= 32;
      // In two steps, since a shift by 32 does nothing.
      pending = (n >> 1) >> (bits - pendingBits - 1);
    }
    view.setInt32(to, pending, true);
  }
  const packedEnd = at + packedBytes(count, bits);
  // The padding would otherwise carry whatever the buffer held before.
  for (let i = packedEnd - 3; i < packedEnd; i++) view.setUint8(i, 0);
  return packedEnd;
}

/** Many columns are constant, and this is the quickest way through those. */
function lastOfEqual(words: Float64Array, first: number, stride: number, end: number): number {
  const word = words[first];
  let next = first + stride;
  while (next < end && words[next] === word) next += stride;
  return next - stride;
}

function bitsFor(highest: number): number {
  if (highest < 2 ** MAX_UNALIGNED_BITS) return 32 - Math.clz32(highest);
  return highest < NO_INFINITY ? 32 : WHOLE;
}

/** The greatest integer that divides every finite word's distance from `base`. */
function stepOf(
  words: Float64Array,
  first: number,
  stride: number,
  end: number,
  base: number,
  highest: number,
): number {
  let step = highest - base;
  // An infinity passes the test, as it does any rounding.
  for (let i = first, inverse = 1 / step; i < end && step > 1; i += stride) {
    if (base + Math.floor((words[i] - base) * inverse + 0.5) * step === words[i]) continue;
    step = commonDivisor(words[i] - base, step);
    inverse = 1 / step;
  }
  return step;
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}

/** A reader, which `open` points at one column after another. */
export class PackedColumn implements Cells {
  private view: DataView = new DataView(new ArrayBuffer(0));
  private start = 0;
  private bits = 0;
  private base = Number.NaN;
  private step = Number.NaN;
  private infinity = NO_INFINITY;

  open(view: DataView, at: number): this {
    this.view = view;
    this.bits = view.getUint8(at);
    this.base = view.getFloat64(at + 1, true);
    this.step = view.getFloat64(at + 9, true);
    this.infinity = view.getInt32(at + 17, true);
    this.start = at + HEADER_BYTES;
    return this;
  }

  /** Where the column ends, if it has `count` words. */
  endOf(count: number): number {
    return this.start - HEADER_BYTES + packedBytes(count, this.bits);
  }

  /** The first index from `low` up to `high` whose word is above `word`, or is equal to it if `orEqual`. The words must be in order. */
  search(word: number, orEqual: boolean, low: number, high: number): number {
    if (this.bits === 0) return this.base > word || (orEqual && this.base === word) ? low : high;
    while (low < high) {
      const middle = (low + high) >>> 1;
      const own = this.at(middle);
      if (own > word || (orEqual && own === word)) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  at(index: number): number {
    const { view, start, bits, infinity } = this;
    if (bits === 0) return this.base;
    if (bits === WHOLE) return view.getFloat64(start + index * 8, true);
    const bit = index * bits;
    const n = (view.getInt32(start + (bit >>> 3), true) >> (bit & 7)) & (-1 >>> (32 - bits));
    if (n < infinity) return this.base + this.step * n;
    return n === infinity ? Number.POSITIVE_INFINITY : Number.NEGATIVE_INFINITY;
  }

  seek(wanted: Uint8Array, from: number, until: number): number {
    const { view, start, bits } = this;
    const lowBits = wanted.length - 1;
    let row = from;
    if (bits === 0 || bits === WHOLE) {
      while (row < until && wanted[this.at(row) & lowBits] === 0) row++;
      return row;
    }
    const [base, step, mask] = [this.base | 0, this.step | 0, -1 >>> (32 - bits)];
    for (let bit = from * bits; row < until; row++, bit += bits) {
      const n = (view.getInt32(start + (bit >>> 3), true) >> (bit & 7)) & mask;
      if (wanted[(base + Math.imul(step, n)) & lowBits] !== 0) break;
    }
    return row;
  }

  /** Writes the words from `from` up to `until` into `target`, `stride` apart. */
  unpack(from: number, until: number, target: Float64Array, first: number, stride: number): void {
    const { view, start, bits, base, step } = this;
    const end = first + (until - from) * stride;
    if (bits === 0 && stride === 1 && until - from > 64) {
      target.fill(base, first, end);
    } else if (bits === 0) {
      for (let to = first; to < end; to += stride) target[to] = base;
    } else if (bits === WHOLE || this.infinity !== NO_INFINITY) {
      for (let index = from, to = first; to < end; index++, to += stride) target[to] = this.at(index);
    } else {
      const mask = (-1 >>> (32 - bits)) | 0;
      for (let bit = from * bits, to = first; to < end; bit += bits, to += stride) {
        target[to] = base + step * ((view.getInt32(start + (bit >>> 3), true) >> (bit & 7)) & mask);
      }
    }
  }
}
