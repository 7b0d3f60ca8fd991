/** What DuckDB does only approximately, done exactly with BigInt. As a check of the runtime's arithmetic, it shares none of it. */
import { decimalText } from '../rows/values.js';

/** Of two decimal numerals, rounded half away from zero. */
export function exactQuotient(dividend: string, divisor: string, scale: number): string | null {
  const digits = (text: string): bigint => BigInt(text.replace('.', ''));
  const power = (text: string): bigint => 10n ** BigInt(text.split('.')[1]?.length ?? 0);
  if (digits(divisor) === 0n) return null;
  const doubled = (2n * digits(dividend) * power(divisor) * 10n ** BigInt(scale)) / (digits(divisor) * power(dividend));
  return decimalText(String(doubled / 2n + (doubled % 2n)), scale);
}

const SMALLEST_EXPONENT = -1074;
const float = new Float64Array(1);
const floatBits = new BigUint64Array(float.buffer);

/** The double that is nearest to the true sum, whatever the order of the terms. */
export function exactSum(terms: number[]): number {
  let total = 0n;
  for (const term of terms) {
    float[0] = Math.abs(term);
    const [exponent, fraction] = [floatBits[0] >> 52n, BigInt.asUintN(52, floatBits[0])];
    const units = exponent === 0n ? fraction : (fraction | (1n << 52n)) << (exponent - 1n);
    total += term < 0 ? -units : units;
  }
  const size = total < 0n ? -total : total;
  const dropped = BigInt(Math.max(0, size.toString(2).length - 64));
  // The lowest bit remembers what was dropped, so that the one rounding goes the right way.
  const leading = (size >> dropped) | BigInt(BigInt.asUintN(Number(dropped), size) > 0n);
  return (total < 0n ? -1 : 1) * Number(leading) * 2 ** (Number(dropped) + SMALLEST_EXPONENT);
}
