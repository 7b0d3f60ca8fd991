import { Refusal } from './refusal.js';

export const DAY_MS = 86_400_000;

/** Takes a local time, counted as if it were in UTC, to the instant that it names. */
export type Zone = (local: number) => number;

const zones = new Map<string, Zone>();

/** An IANA name or a fixed offset. An hour that a change of clocks repeats or skips has the offset from before it. */
export function zoneNamed(name: string): Zone {
  return zones.getOrInsertComputed(name, () => {
    const offset = offsetMs(name);
    return Number.isNaN(offset) ? ianaZone(name) : (local) => local - offset;
  });
}

/** Reads `Z`, `UTC`, `+08`, `+0800`, `+08:00` or `GMT+8`. Anything else is NaN. */
export function offsetMs(text: string): number {
  const match = /^(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d)(?::([0-5]\d))?)?)$/i.exec(text);
  if (!match) return Number.NaN;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  return (sign === '-' ? -1000 : 1000) * (+hours * 3600 + +minutes * 60 + +seconds);
}

function ianaZone(timeZone: string): Zone {
  let format: Intl.DateTimeFormat;
  try {
    format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    throw new Refusal('invalid', `unknown time zone "${timeZone}": use a name such as Asia/Shanghai, or +08:00`);
  }
  // Intl takes microseconds a call. Clocks change on the quarter hour, so one answer serves for that long.
  const stepMs = 900_000;
  const offsets = new Map<number, number>();
  const offsetAt = (time: number): number => {
    const step = Math.floor(time / stepMs);
    let offset = offsets.get(step);
    if (offset === undefined) {
      if (offsets.size > 100_000) offsets.clear();
      offset = offsetMs(format.format(step * stepMs).split(' ')[1]);
      offsets.set(step, offset);
    }
    return offset;
  };
  return (local) => {
    const before = offsetAt(local - DAY_MS);
    if (offsetAt(local - before) === before) return local - before;
    const after = offsetAt(local + DAY_MS);
    return local - (offsetAt(local - after) === after ? after : before);
  };
}
