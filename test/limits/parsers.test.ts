/** The small parsers, fed damaged text. Those of rows, files, SQL, backups and queries have such tests beside their own. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { BatchBuilder } from '../../src/formats/batch-builder.js';
import { createDecoder } from '../../src/formats/decoders.js';
import { encodeBatch } from '../../src/kafka/batch-encoder.js';
import { loadConfig } from '../../src/kafka/config.js';
import { MessageCursor } from '../../src/kafka/message-cursor.js';
import { committedBatches } from '../../src/kafka/record-batch.js';
import { Refusal } from '../../src/rows/refusal.js';
import { parseTime } from '../../src/rows/time.js';
import { toWord } from '../../src/rows/values.js';
import { parseInterval } from '../../src/sql/interval.js';
import { damaged } from '../formats/support.js';
import { scratchFolder } from '../support/folders.js';
import { locations, things } from '../support/tables.js';

const SHIP = Buffer.from('imsi,at,lat,lon\n7,1690819200,51.5,-0.1\n');

function rowsRead(reading: object) {
  const builder = new BatchBuilder(locations, { columns: 'no=imsi,ct=at', grid: '0.01', ...reading });
  createDecoder('csv', builder)(SHIP, 0, SHIP.length);
  return builder.count;
}

const wordOf = (name: string) => (text: Buffer) =>
  toWord(things.columns.find((column) => column.name === name).type, `${text}`, () => 0);

function messagesIn(bytes: Buffer) {
  let messages = 0;
  for (const batch of committedBatches({ bytes, aborted: [], partition: 0 } as never, 0).batches) {
    const cursor = new MessageCursor(0);
    for (cursor.open(batch, undefined); cursor.hasNext; messages++) {
      cursor.next();
      expect(String(cursor.value())).toBe('value');
    }
  }
  return messages;
}

/** Each `parse` gives a number. The sample must parse, and its damaged forms must not all. */
async function expectValueOrRefusal(sample: string | Buffer, parse: (bytes: Buffer) => number) {
  let refusals = 0;
  const check = (bytes: Buffer) => {
    try {
      expect(parse(bytes)).not.toBeNaN();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      expect(error.message).not.toMatch(/^$|undefined|NaN|\[object/);
      refusals++;
    }
  };
  expect(parse(Buffer.from(sample))).toBeGreaterThan(0);
  await fc.assert(fc.property(damaged(sample), check), { seed: 1, numRuns: 1000 });
  expect(refusals).toBeGreaterThan(0);
}

const TEXT_PARSERS: [string, string, (text: Buffer) => number][] = [
  ['a length of time', '1 day 12.5 hours -01:30:00.250', (text) => parseInterval(`${text}`)],
  ['a time', '2023-07-31T16:00:00.250+02:00', (text) => parseTime(`${text}`)],
  ['a time in a format', '31 Jul 2023 04:00 PM', (text) => parseTime(`${text}`, { timeFormat: '%d %b %Y %I:%M %p' })],
  ['--time-format', '%d/%m/%y %T.%f%z', (text) => parseTime('31/07/23 16:00:00.5+0200', { timeFormat: `${text}` })],
  ['--time-zone, by name', 'Asia/Shanghai', (text) => parseTime('2023-07-31 16:00', { timeZone: `${text}` })],
  ['--time-zone, by offset', '+08:00', (text) => parseTime('2023-07-31 16:00', { timeZone: `${text}` })],
  ['--columns', 'no=imsi, ct=#2', (text) => rowsRead({ columns: `${text}` })],
  ['--grid', '0.01', (text) => rowsRead({ grid: `${text}` })],
  ['--brokers', 'kafka.example:9092,[::1]:9093', (text) => loadConfig({ brokers: `${text}` }).seeds[0].port],
  ['a BIGINT', '9007199254740', wordOf('id')],
  ['a DECIMAL', '1234.5e-2', wordOf('price')],
  ['a DOUBLE PRECISION', '1.25e+30', wordOf('ratio')],
  ['a BOOLEAN', 'true', wordOf('sold')],
  ['a DATE', '2023-07-31', wordOf('day')],
];

test.each(TEXT_PARSERS)('%s gives a value or a refusal', (_, sample, parse) => expectValueOrRefusal(sample, parse));

// A pattern that backtracks would time out on these.
test.each(TEXT_PARSERS)('%s ends though any one character is there 100,000 times', (_, sample, parse) => {
  for (const [at, character] of [...sample].entries()) {
    try {
      parse(Buffer.from(`${sample.slice(0, at)}${character.repeat(100_000)}${sample.slice(at)}!`));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
  }
});

test('--kafka-config gives settings or a refusal', async () => {
  const kafkaConfig = join(scratchFolder(), 'login');
  const sample =
    '# login\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=b=c\n';
  await expectValueOrRefusal(sample, (bytes) => {
    writeFileSync(kafkaConfig, bytes);
    return loadConfig({ brokers: 'kafka.example:9092', kafkaConfig }).seeds.length;
  });
});

test("Kafka's record batches give their own messages or a refusal", async () => {
  const batch = encodeBatch(Array(3).fill({ key: Buffer.from('key'), value: Buffer.from('value') }), null, 0);
  await expectValueOrRefusal(Buffer.concat([batch, batch]), messagesIn);
});
