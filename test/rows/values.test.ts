import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { TextPool } from '../../src/rows/text-pool.js';
import { toValue, toWord } from '../../src/rows/values.js';

const pool = new TextPool();
const typeOf = (kind) => (kind === 'decimal' ? { kind, precision: 22, scale: 2 } : { kind });
const wordOf = (kind, input) => toWord(typeOf(kind), input, (text) => pool.internText(text));
const through = (kind, input) => toValue(typeOf(kind), wordOf(kind, input), (id) => pool.text(id));

test.each([
  ['text', 7, '7'],
  ['text', '007', '007'],
  ['text', 89860012345678901234n, '89860012345678901234'],
  ['int', ' -2147483648 ', -2147483648],
  ['int', '1.0e3', 1000],
  ['bigint', '9007199254740991', 9007199254740991],
  ['bigint', '9007199254740992', '9007199254740992'],
  ['bigint', '-09223372036854775808', '-9223372036854775808'],
  ['decimal', 0.1, '0.10'],
  ['decimal', '-.050', '-0.05'],
  ['decimal', '-0.00', '0.00'],
  ['decimal', '99999999999999999999.99', '99999999999999999999.99'],
  ['double', '-0', 0],
  ['double', 1e300, 1e300],
  ['boolean', 'Yes', true],
  ['boolean', 0, false],
  ['date', '1969-12-31', '1969-12-31'],
  ['date', null, null],
])('%s takes %s', (kind, input, expected) => expect(through(kind, input)).toBe(expected));

test.each([
  ['text', 2 ** 53, /too large/],
  ['text', '\ud800', /not valid Unicode/],
  ['text', {}, /an object/],
  ['int', 2 ** 31, /out of range/],
  ['int', 1.5, /decimal places/],
  ['int', '', /not a number/],
  ['int', '0x10', /not a number/],
  ['bigint', 2 ** 60, /as a string/],
  ['bigint', '9223372036854775808', /out of range/],
  ['decimal', '1.005', /decimal places/],
  ['decimal', '1e20', /out of range/],
  ['double', '1e999', /too large/],
  ['double', Number.NaN, /not a number/],
  ['double', '1,234', /not a number/],
  ['boolean', 2, /true or false/],
  ['date', '2023-07-31 16:00', /time of day/],
])('%s refuses %s', (kind, input, cause) => expect(() => wordOf(kind, input)).toThrow(cause));

test('equal integers have equal words however they are spelled', async () => {
  const check = (integer) => {
    expect(wordOf('bigint', `${integer}.00`)).toBe(wordOf('bigint', integer));
    expect(BigInt(through('bigint', integer))).toBe(integer);
  };
  await fc.assert(fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), check), { seed: 1 });
});
