/** The arithmetic that generated code calls. Exact types stay in float64 while that is exact, and go through BigInt beyond. */
import { handleOf, idOfHandle, isHandle, NULL } from '../rows/types.js';
import type { Dictionary } from './dictionary.js';

const SAFE = Number.MAX_SAFE_INTEGER;

export type Scalars = ReturnType<typeof createScalars>;

export function createScalars(dictionary: Dictionary) {
  const { pool } = dictionary;
  const toBigInt = (word: number): bigint => BigInt(isHandle(word) ? pool.text(idOfHandle(word)) : word);
  const fromBigInt = (value: bigint): number =>
    Number.isSafeInteger(Number(value)) ? Number(value) : handleOf(dictionary.derive(String(value)));

  // A join may compute with a NULL key before its test for NULL has run.
  const slowly = (a: number, b: number, operation: (a: bigint, b: bigint) => bigint): number =>
    a === NULL || b === NULL ? NULL : fromBigInt(operation(toBigInt(a), toBigInt(b)));

  return {
    toBigInt,
    fromBigInt,

    add(a: number, b: number): number {
      const sum = a + b;
      return Math.abs(sum) <= SAFE ? sum : slowly(a, b, (x, y) => x + y);
    },

    subtract(a: number, b: number): number {
      const difference = a - b;
      return Math.abs(difference) <= SAFE && a <= SAFE ? difference : slowly(a, b, (x, y) => x - y);
    },

    multiply(a: number, b: number): number {
      const product = a * b;
      return Math.abs(product) <= SAFE ? product + 0 : slowly(a, b, (x, y) => x * y);
    },

    /** `a × 10^shift / b`, rounded half away from zero or else truncated. */
    divide(a: number, b: number, shift: number, rounds: boolean): number {
      if (b === 0) return NULL;
      if (shift === 0 && !rounds && a <= SAFE && b <= SAFE) return (a - (a % b)) / b + 0;
      const power = 10n ** BigInt(Math.abs(shift));
      return slowly(a, b, (x, y) => (shift < 0 ? quotient(x, y * power, rounds) : quotient(x * power, y, rounds)));
    },

    remainder(a: number, b: number): number {
      if (b === 0) return NULL;
      return a <= SAFE && b <= SAFE ? (a % b) + 0 : slowly(a, b, (x, y) => x % y);
    },

    negate: (a: number): number => (a <= SAFE ? 0 - a : slowly(a, 0, (x) => -x)),

    compareExact(a: number, b: number): number {
      if ((a <= SAFE && b <= SAFE) || a === NULL || b === NULL) return a - b;
      return Math.sign(Number(toBigInt(a) - toBigInt(b)));
    },

    compareText: (a: number, b: number): number => pool.compare(a | 0, b | 0),

    /** A double that overflows, or has no value, is NULL. */
    finite: (value: number): number => (Number.isFinite(value) ? value + 0 : NULL),

    bucket: (time: number, width: number, origin: number): number =>
      Math.floor((time - origin) / width) * width + origin + 0,

    like(text: number, pattern: number, ignoresCase: boolean): number {
      const [subject, shape] = [text, pattern].map((id) => [
        ...(ignoresCase ? pool.text(id).toLowerCase() : pool.text(id)),
      ]);
      return matches(subject, shape) ? 1 : 0;
    },
  };
}

function quotient(dividend: bigint, divisor: bigint, rounds: boolean): bigint {
  if (!rounds) return dividend / divisor;
  const doubled = (dividend * 2n) / divisor;
  return (doubled + (doubled < 0n ? -1n : 1n)) / 2n;
}

/** Only the latest % is ever retried, so no pattern takes more than length × length steps. */
function matches(text: string[], pattern: string[]): boolean {
  let at = 0;
  let retry: { at: number; from: number } | null = null;
  for (let from = 0; from < text.length;) {
    const isEscaped = pattern[at] === '\\';
    if (pattern[at] === '%') retry = { at: ++at, from };
    else if (pattern[at] === '_' || pattern[isEscaped ? at + 1 : at] === text[from]) {
      at += isEscaped ? 2 : 1;
      from++;
    } else if (retry) [at, from] = [retry.at, ++retry.from];
    else return false;
  }
  return pattern.slice(at).every((symbol) => symbol === '%');
}
