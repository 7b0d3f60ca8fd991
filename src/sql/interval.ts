import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';

const UNITS: [name: RegExp, ms: number][] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];
const PART = /\s*([+-]?)(?:(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,3})?))?|(\d{1,15})(?:\.(\d{1,15}))?\s*([a-z]+))/gy;
const MAX_MS = 1000 * 366 * 86_400_000;

/** Milliseconds, of either sign, in `15m`, `1 day 12 hours` or `01:30:00`. */
export function parseInterval(text: string): number {
  const refuse = (cause: string): never => {
    throw new Refusal('invalid', `${quoted(text)} ${cause}`);
  };
  const written = text.trim().toLowerCase();
  const parts = [...written.matchAll(PART)];
  const unreadable = 'is not a length of time, such as 15m, 3 hours or 7 days';
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== written) refuse(unreadable);
  let total = 0;
  for (const [, sign, hours, minutes, seconds = '0', whole, fraction = '', unit] of parts) {
    let ms = (Number(hours) * 60 + Number(minutes)) * 60_000 + Math.round(Number(seconds) * 1000);
    if (unit) {
      if (/^(mo|y)/.test(unit)) refuse('has months or years, which vary in length: use days');
      const unitMs = UNITS.find(([name]) => name.test(unit))?.[1] ?? refuse(unreadable);
      const [scaled, divisor] = [BigInt(whole + fraction) * BigInt(unitMs), 10n ** BigInt(fraction.length)];
      if (scaled % divisor !== 0n) refuse('is not a whole number of milliseconds');
      ms = Number(scaled / divisor);
    }
    total += sign === '-' ? -ms : ms;
    if (Math.abs(total) > MAX_MS) refuse('is longer than 1,000 years');
  }
  return total;
}

/** The milliseconds in a positive length of time. */
export function parseDuration(text: string): number {
  const ms = parseInterval(text);
  if (ms <= 0) throw new Refusal('invalid', `${quoted(text)} is not longer than zero`);
  return ms;
}
