import { DAY_MS } from './time-zone.js';

const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
/** From the first day of the year 1 to 1970. */
const DAYS_BEFORE_EPOCH = 719_162;

/** Epoch milliseconds of a date and time in UTC, or NaN if there is no such moment. `Date.UTC` would roll it over. */
export function utcTime(year: number, month: number, day: number, hour: number, minute: number, ms: number): number {
  // A leap second counts as the first of the next minute, and 24:00:00 as the next midnight.
  const withinDay = (hour < 24 && minute < 60 && ms < 61_000) || (hour === 24 && minute === 0 && ms === 0);
  if (!withinDay || (month | day | hour | minute | ms) < 0 || year < 1 || month < 1 || month > 12) return Number.NaN;
  const leapDay = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 1 : 0;
  const first = DAYS_BEFORE_MONTH[month - 1] + (month > 2 ? leapDay : 0);
  if (day < 1 || first + day > DAYS_BEFORE_MONTH[month] + (month > 1 ? leapDay : 0)) return Number.NaN;
  const years = year - 1;
  const leapDays = (years >> 2) - ((years / 100) | 0) + ((years / 400) | 0);
  const days = years * 365 + leapDays + first + day - 1 - DAYS_BEFORE_EPOCH;
  return days * DAY_MS + hour * 3_600_000 + minute * 60_000 + ms;
}

/** The years 1 to 9999, which ISO 8601 writes with four digits. */
export const isInCalendar = (time: number): boolean => time >= -DAYS_BEFORE_EPOCH * DAY_MS && time < 2_932_897 * DAY_MS;
