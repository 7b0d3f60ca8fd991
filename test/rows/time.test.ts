import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Refusal } from '../../src/rows/refusal.js';
import { parseTime, refuseFuture } from '../../src/rows/time.js';

const iso = (input, options?) => new Date(parseTime(input, options)).toISOString();

test.each([
  1690819200,
  '1690819200',
  '1.690819200E+09',
  1690819200000,
  1690819200000n,
  20230731160000,
  ' 20230731160000 ',
  '2023-07-31T16:00:00Z',
  '2023-07-31T16:00:00.000999Z',
  '2023-07-31 16:00:00',
  '2023/7/31 16:00',
  '2023-07-31 16:00:00 UTC',
  '2023-08-01T00:00:00+08:00',
  '2023-08-01 00:00:00+08',
  '2023-07-31T12:30:00-0330',
  '20230731T160000Z',
])('%s is a spelling of one moment', (input) => expect(iso(input)).toBe('2023-07-31T16:00:00.000Z'));

test('fractions are kept to the millisecond', () => {
  expect(parseTime(1690819200.25)).toBe(1690819200250);
  expect(parseTime('2023-07-31T16:00:00,1239Z')).toBe(1690819200123);
});

test.each([
  ...['', 'soon', 0, 12345678, 16908192001, '1690819200000000', -1690819200, true, {}, '1690819200.', '1690819200x'],
  ...[
    '1.69082E+09',
    '1900-02-29',
    '2023-04-31',
    '2023-07-31 16:00:5',
    '2023-07-31 16:00:05.',
    '2023-02-29',
    '2023-13-01',
    '2023-07-00',
    '2023-07-31 25:00',
    '2023-07-31 16:60',
    '20230732160000',
    '2023-07-31T',
  ],
  ...['2023-07-31T16:00:00+25:00', '2023-07-31T16:00:00Z+01:00', '2023-07-31 04:00:00 PM', '0000-01-01', '2023'],
])('%j is no time', (input) => expect(() => parseTime(input)).toThrow(Refusal));

test('a date with the day or the month first is never guessed', () => {
  expect(() => parseTime('31.07.2023 16:00')).toThrow(/day or the month first.*--time-format "%d\.%m\.%Y/);
  expect(iso('01/02/2023 16:00', { timeFormat: '%d/%m/%Y %R' })).toBe('2023-02-01T16:00:00.000Z');
  expect(() => parseTime('31/02/2023 16:00', { timeFormat: '%d/%m/%Y %R' })).toThrow(/does not fit/);
});

test.each([
  ['%b %e, %Y %I:%M:%S %p', 'Jul  1, 2023 12:05:09 AM', '2023-07-01T00:05:09.000Z'],
  ['%a, %d %B %y %T.%f %z', 'Mon, 31 July 23 18:00:00.5 +0200', '2023-07-31T16:00:00.500Z'],
  ['%Y%m%d%H%M', '202307311600', '2023-07-31T16:00:00.000Z'],
  ['%Y年%m月%d日 (%H)', '2023年7月31日 (16)', '2023-07-31T16:00:00.000Z'],
  ['%s', '86400', '1970-01-02T00:00:00.000Z'],
])('the format %s reads %s', (timeFormat, input, expected) => expect(iso(input, { timeFormat })).toBe(expected));

test.each(['%H:%M', '%F %Q', '%F %d', '%F %I', '%F %'])('the format %s is refused', (timeFormat) =>
  expect(() => parseTime('x', { timeFormat })).toThrow(/^the time format/),
);

test('a zone applies only to times that name none', () => {
  const timeZone = 'Europe/Berlin';
  expect(iso('2023-07-31T16:00:00Z', { timeZone })).toBe('2023-07-31T16:00:00.000Z');
  expect(iso(1690819200, { timeZone })).toBe('2023-07-31T16:00:00.000Z');
  expect(iso('2023-10-29 02:30:00', { timeZone })).toBe('2023-10-29T00:30:00.000Z');
  expect(iso('2023-03-26 02:30:00', { timeZone })).toBe('2023-03-26T01:30:00.000Z');
  expect(iso(20230801000000, { timeZone: '+08:00' })).toBe('2023-07-31T16:00:00.000Z');
  expect(() => parseTime(1690819200, { timeZone: 'Mars/Olympus' })).toThrow(/unknown time zone/);
});

test('local times agree with Intl', async () => {
  for (const timeZone of ['America/St_Johns', 'Australia/Lord_Howe', 'Asia/Kathmandu', 'Europe/London']) {
    const format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
    const roundTrip = (second) => {
      const local = format.format(second * 1000);
      expect(format.format(parseTime(local, { timeZone }))).toBe(local);
    };
    await fc.assert(fc.property(fc.integer({ min: 1.35e9, max: 2e9 }), roundTrip), { seed: 1 });
  }
});

test('ISO 8601 agrees with Date, and damaged text gives a time or a refusal', async () => {
  const dates = fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
  const check = (date, at, noise) => {
    const text = date.toISOString();
    expect(parseTime(text)).toBe(date.getTime());
    try {
      expect(Number.isInteger(parseTime(text.slice(0, at) + noise + text.slice(at + 1)))).toBe(true);
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
    }
  };
  await fc.assert(fc.property(dates, fc.nat(24), fc.string({ maxLength: 3 }), check), { seed: 1, numRuns: 2000 });
});

test('15 minutes ahead of the wall clock is the limit', () => {
  expect(() => refuseFuture(900_000, 0)).not.toThrow();
  expect(() => refuseFuture(900_001, 0)).toThrow(/15 minutes ahead/);
});
