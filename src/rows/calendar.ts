import { DAY_MS } from './time-zone.js';

/** Epoch milliseconds of a date and time in UTC, or NaN if there is no such moment. `Date.UTC` would roll it over. */
export function utcTime(year: number, month: number, day: number, hour: number, minute: number, ms: number): number {
  // A leap second counts as the first of the next minute, and 24:00:00 as the next midnight.
  const withinDay = (hour < 24 && minute < 60 && ms < 61_000) || (hour === 24 && minute === 0 && ms === 0);
  return withinDay ? midnight(year, month, day) + hour * 3_600_000 + minute * 60_000 + ms : Number.NaN;
}

const last = { date: Number.NaN, midnight: Number.NaN };

function midnight(year: number, month: number, day: number): number {
  const date = year * 10_000 + month * 100 + day;
  if (date !== last.date) {
    const moment = new Date(0);
    moment.setUTCFullYear(year, month - 1, day);
    last.date = date;
    last.midnight = year >= 1 && moment.getUTCMonth() === month - 1 ? moment.getTime() : Number.NaN;
  }
  return last.midnight;
}

/** The years 1 to 9999, which ISO 8601 writes with four digits. */
export const isInCalendar = (time: number): boolean => time >= -719_162 * DAY_MS && time < 2_932_897 * DAY_MS;
