/** Numbers and times for people. Times are in UTC, as they are everywhere in cotrail. */

const dates = (options: Intl.DateTimeFormatOptions) =>
  new Intl.DateTimeFormat('en-GB', { timeZone: 'UTC', ...options });
const DAY = { day: 'numeric', month: 'short' } as const;
const TIME = { hour: '2-digit', minute: '2-digit' } as const;

export const day = dates(DAY);
export const timeOfDay = dates(TIME);
export const dayAndTime = dates({ ...DAY, ...TIME });
export const fullTime = dates({ weekday: 'short', year: 'numeric', ...DAY, ...TIME });

export const count = (number: number): string => Math.round(number).toLocaleString('en');

export const plural = (number: number, one: string, many = `${one}s`): string =>
  `${count(number)} ${number === 1 ? one : many}`;

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  return `${(size / 1024 ** power).toFixed(power > 1 ? 1 : 0)} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

export function duration(seconds: number): string {
  if (seconds < 120) return `${count(Math.max(seconds, 0))} s`;
  if (seconds < 7200) return `${count(seconds / 60)} min`;
  return seconds < 172_800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86_400)} days`;
}
