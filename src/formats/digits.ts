/** Writes a safe integer that is not negative, without making a string, and returns where it ends. */
export function writeDigits(out: Uint8Array, start: number, value: number): number {
  // Two halves that fit 32 bits divide far faster than one float.
  const high = Math.floor(value / 1e8) | 0;
  const low = (value - high * 1e8) | 0;
  return high === 0
    ? writeHalf(out, start, low, lengthOf(low))
    : writeHalf(out, writeHalf(out, start, high, lengthOf(high)), low, 8);
}

function lengthOf(half: number): number {
  let length = 1;
  for (let power = 10; power <= half; power *= 10) length++;
  return length;
}

function writeHalf(out: Uint8Array, start: number, half: number, length: number): number {
  for (let at = start + length - 1, rest = half; at >= start; at--) {
    const next = (rest / 10) | 0;
    out[at] = 48 + rest - next * 10;
    rest = next;
  }
  return start + length;
}
