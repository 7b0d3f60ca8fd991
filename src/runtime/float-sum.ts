/**
 * An exact sum of doubles in three words: two doubles, and an integer for whatever those cannot hold.
 * Nothing is rounded until it is read, so a huge value that comes and goes leaves no trace.
 */
import { NULL } from '../rows/types.js';
import type { Scalars } from './scalars.js';

/** Every double is a whole number of 2^-1074. */
const FRACTION_BITS = 1074;
const bits = new DataView(new ArrayBuffer(8));

export function addFloat(words: Float64Array, at: number, value: number, times: number, scalars: Scalars): void {
  // Doubling is exact, so a multiple is added as a few doublings.
  let addend = times < 0 ? -value : value;
  if (Math.abs(times) === 1 && addExactly(words, at, addend, true)) return;
  for (let left = Math.abs(times); left > 0; left = Math.floor(left / 2), addend *= 2) {
    if (left % 2 === 0 ? Number.isFinite(addend * 2) : addExactly(words, at, addend, left === 1)) continue;
    addSlowly(words, at, toUnits(addend) * BigInt(left), scalars);
    return;
  }
}

/** Adds to the two doubles if they can hold the sum, and if the addend, unless it is the last, can be doubled. */
function addExactly(words: Float64Array, at: number, addend: number, isLast: boolean): boolean {
  const high = words[at] + addend;
  const carried = roundingError(words[at], addend, high);
  const low = words[at + 1] + carried;
  if (roundingError(words[at + 1], carried, low) !== 0 || !(isLast || Number.isFinite(addend * 2))) return false;
  words[at] = high + 0;
  words[at + 1] = low + 0;
  return true;
}

function addSlowly(words: Float64Array, at: number, units: bigint, scalars: Scalars): void {
  let rest = exactTotal(words, at, scalars) + units;
  for (const part of [at, at + 1]) {
    words[part] = Number.isFinite(fromUnits(rest)) ? fromUnits(rest) : 0;
    rest -= toUnits(words[part]);
  }
  words[at + 2] = scalars.fromBigInt(rest);
}

export function readFloat(words: Float64Array, at: number, scalars: Scalars): number {
  const total = words[at + 2] === 0 ? words[at] + words[at + 1] : fromUnits(exactTotal(words, at, scalars));
  return Number.isFinite(total) ? total : NULL;
}

/** What `sum = a + b` lost (Knuth's TwoSum); NaN if it overflowed. */
function roundingError(a: number, b: number, sum: number): number {
  const fromB = sum - a;
  return a - (sum - fromB) + (b - fromB);
}

function exactTotal(words: Float64Array, at: number, scalars: Scalars): bigint {
  return toUnits(words[at]) + toUnits(words[at + 1]) + scalars.toBigInt(words[at + 2]);
}

export function toUnits(value: number): bigint {
  bits.setFloat64(0, Math.abs(value));
  const exponent = bits.getBigUint64(0) >> 52n;
  const fraction = BigInt.asUintN(52, bits.getBigUint64(0));
  const units = exponent === 0n ? fraction : (fraction | (1n << 52n)) << (exponent - 1n);
  return value < 0 ? -units : units;
}

export function fromUnits(units: bigint): number {
  const magnitude = units < 0n ? -units : units;
  const dropped = Math.max(0, magnitude.toString(16).length * 4 - 64);
  // The last bit stands for all that was dropped, so that a near tie rounds the right way.
  const kept = (magnitude >> BigInt(dropped)) | (BigInt.asUintN(dropped, magnitude) === 0n ? 0n : 1n);
  return (units < 0n ? -1 : 1) * Number(kept) * 2 ** (dropped - FRACTION_BITS) + 0;
}
