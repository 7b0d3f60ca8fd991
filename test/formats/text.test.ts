import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BatchBuilder } from '../../src/formats/batch-builder.js';
import { createDecoder, keyDecoder } from '../../src/formats/decoders.js';
import { csvHeader, RowEncoder } from '../../src/formats/encode.js';
import { batchOf } from '../../src/formats/objects.js';
import { keyless, locations, rowsOf, textsOf, things } from '../support/tables.js';
import { decode, ISO, record, thingRows } from './support.js';

const json = (table, rows, reading?) => decode(table, 'json', JSON.stringify(rows), reading);
const withNo = (no) => decode(locations, 'json', Buffer.from(`{"no":${no},"ct":1690819200,"lac":1,"ci":2}`, 'latin1'));

test('every text format gives back the rows that were written', async () => {
  const cell = (value) => (value === null ? '' : `"${String(value).replaceAll('"', '""')}"`);
  const check = (rows) => {
    const lines = rows.map((row) => Object.values(row).map(cell).join(' , ')).join('\r\n');
    const encoded = (format) => Buffer.concat([...new RowEncoder(things, batchOf(things, rows), format).pieces(100)]);
    for (const [format, payload] of [
      ['json', JSON.stringify(rows, null, 2)],
      ['ndjson', rows.map((row) => JSON.stringify(row)).join('\n')],
      ['csv', `\ufeff${csvHeader(things).toUpperCase()}${lines}`],
      ['csv-lines', lines],
      ['ndjson', encoded('json')],
      ['csv-lines', encoded('csv')],
    ]) {
      expect(decode(things, format, payload)).toMatchObject({ rows, bad: [] });
    }
  };
  await fc.assert(fc.property(thingRows, check), { seed: 1, numRuns: 200 });
});

describe('ids', () => {
  test.each([
    ['7', '7'],
    ['7.0', '7'],
    ['"7.0"', '7.0'],
    ['100000000009.0', '100000000009'],
    ['1.00000000009E11', '100000000009'],
    ['89860012345678901234', '89860012345678901234'],
    ['"06200004E4"', '06200004E4'],
    ['"\\u00e9\\ud83d\\ude00"', 'é😀'],
    [`"${'x'.repeat(256)}"`, 'x'.repeat(256)],
  ])('%s is kept', (written, no) => expect(withNo(written).rows).toEqual([record(no)]));

  test.each([
    ['""', /is empty/],
    ['null', /cannot be null/],
    ['8.986001234567890e19', /too large/],
    ['"1.00000E+11"', /spreadsheet.*as text/],
    ['"100000000009.0"', /saved as a float/],
    ['"\\ud800"', /not valid Unicode/],
    ['"\xff"', /not valid UTF-8/],
    ['"\\n\xff"', /not valid UTF-8/],
    ['[1]', /a list/],
    ['1,"NO":2', /given twice/],
    [`"${'x'.repeat(257)}"`, /257 bytes/],
  ])('%s is a bad row', (written, reason) => {
    expect(withNo(written)).toMatchObject({
      rows: [],
      bad: [{ row: 1, column: 'no', reason: expect.stringMatching(reason) }],
    });
  });

  test('invalid UTF-8 is bad each time that it comes', () => {
    const { rows, bad } = decode(keyless, 'csv', Buffer.from('a\n\xe9\n\xe9\nok\n', 'latin1'));
    expect([rows, bad.map(({ row }) => row)]).toEqual([[{ a: 'ok', b: null }], [1, 2]]);
  });
});

describe('rules of a row', () => {
  test('defaults fill an insert, while an update and a delete need only the key', () => {
    const { rows, batch } = json(things, [
      { id: 1, extra: { a: ['}'] } },
      { id: 2, name: null, _op: 'update' },
      { id: 3, size: null, _op: 'DELETE' },
    ]);
    const changes = [
      { id: 2, name: null, _op: 'update' },
      { id: 3, _op: 'delete' },
    ];
    expect(rows).toEqual([expect.objectContaining({ id: 1, size: 20, name: null }), ...changes]);
    const [text] = new RowEncoder(things, batch, 'json').pieces(1000);
    expect(decode(things, 'ndjson', text).rows).toEqual(rows);
  });

  test.each([
    [things, { id: 1, size: null }, 'size'],
    [things, { id: 1, size: null, _op: 'update' }, 'size'],
    [things, { name: 'x', _op: 'delete' }, 'id'],
    [things, { id: 1, _op: 'remove' }, '_op'],
    [things, { id: 1, _op: 'rewrite' }, '_op'],
    [things, { id: 1, size: 2147483648 }, 'size'],
    [things, { id: 1, price: 0.00001 }, 'price'],
    [keyless, { a: 'x', _op: 'update' }, '_op'],
    [keyless, { b: 1, _op: 'delete' }, 'a'],
    [locations, record('1', { ct: '2999-01-01' }), 'ct'],
    [locations, 5, null],
  ])('%#: a bad row names its column', (table, row, column) => {
    expect(json(table, [row])).toMatchObject({ rows: [], bad: [{ row: 1, column }] });
  });

  test('the limit on future times follows the wall clock', () => {
    let now = Date.parse(ISO) - 900_001;
    const builder = new BatchBuilder(locations, {}, { now: () => now });
    const bytes = Buffer.from(JSON.stringify(record('1')));
    const read = () => createDecoder('json', builder)(bytes, 0, bytes.length);
    expect(read).toThrow(/^row 1, column ct: .* 15 minutes ahead/);
    now++;
    read();
    expect(builder.count).toBe(1);
  });

  test('rows that are rolled back leave no text behind', () => {
    const builder = new BatchBuilder(things);
    const decoder = createDecoder('json', builder);
    const read = (text) => decoder(Buffer.from(text), 0, text.length);
    expect(() => read('[{"id":1,"name":"secret"},{"id":"x"}]')).toThrow(/row 2, column id/);
    builder.rollBack(0);
    read('{"id":9007199254740993,"name":"kept"}');
    const batch = builder.finish();
    expect(rowsOf(things, batch)).toMatchObject([{ id: '9007199254740993', name: 'kept' }]);
    expect(textsOf(batch).sort()).toEqual(['9007199254740993', 'kept']);
  });
});

describe('reading options', () => {
  test('columns come from other names, nested fields and one shared field', () => {
    const row = { no: 'row number', Device: { IMSI: '007' }, 'Seen At': '01.08.2023 00:00', cell: 5 };
    const reading = {
      columns: 'no=device.imsi, ct=seen_at,lac=cell,ci=cell',
      timeFormat: '%d.%m.%Y %R',
      timeZone: 'Asia/Shanghai',
    };
    expect(json(locations, row, reading).rows).toEqual([record('007', { lac: '5', ci: '5' })]);
  });

  test.each(['csv', 'csv-lines'])('positions in %s work with a header or without', (format) => {
    const reading = { columns: 'no=#5,ct=#2,lac=#3,ci=#4' };
    expect(decode(locations, format, 'x,1690819200,1,2,a,more', reading).rows).toEqual([record('a')]);
    expect(decode(locations, 'csv', 'p,q,r,s,t\nx,1690819200,1,2,a', reading)).toMatchObject({
      rows: [record('a')],
      bad: [],
    });
  });

  test('an optional column that is given no position reads no field', () => {
    expect(decode(things, 'csv', 'x,7', { columns: 'id=#2' }).rows).toMatchObject([{ id: 7, name: null }]);
  });

  test('a point on the border of a grid cell falls in the cell that begins there', () => {
    const csv = `no,ct,LAT,lon\na,${ISO},36.85,-76.35\nb,${ISO},"36,8499",-76.3501\nc,${ISO},91,181\nd,${ISO},,0`;
    const { rows, bad } = decode(locations, 'csv', csv, { grid: '0.01' });
    expect(rows).toEqual([record('a', { lac: '12685', ci: '10365' }), record('b', { lac: '12684', ci: '10364' })]);
    expect(bad).toMatchObject([
      { row: 3, column: 'lat' },
      { row: 4, column: 'lat' },
    ]);
  });

  test.each([
    { columns: 'no' },
    { columns: 'x=y' },
    { columns: 'no=#0' },
    { columns: 'no=t,ct=t' },
    { grid: '0' },
    { timeZone: 'x' },
  ])('%j is refused at once', (reading) =>
    expect(() => new BatchBuilder(locations, reading)).toThrow(/--columns|--grid|time zone|types/),
  );
});

describe('framing', () => {
  test.each(['', '[', '[{"no":"1"}', '{"no":007}', '{"a":1,}', 'null', '{"a":tru}', '{} x', '{"a":"\\x","no":"\\x"}'])(
    'the JSON payload %j is refused whole',
    (payload) => expect(() => decode(locations, 'json', payload)).toThrow(/not valid JSON/),
  );

  test('a broken line costs only itself', () => {
    const good = JSON.stringify(record('a'));
    const lines = decode(locations, 'ndjson', `{"no":"x\\\n\r\n${good}\r\n{"no":\n${good} ${good}\n${good}`);
    expect([lines.rows.length, lines.bad.map(({ row }) => row)]).toEqual([2, [1, 4, 5]]);
    const csv = decode(keyless, 'csv', 'a,b\n"x,1\ny,2\n , \n"z",3,\nv,w,4\r"u');
    expect([csv.rows.map(({ a }) => a), csv.bad.map(({ row }) => row)]).toEqual([
      ['y', 'z'],
      [1, 4, 5],
    ]);
  });

  test('a header that cannot serve names the cure', () => {
    expect(() => decode(locations, 'csv', 'imsi,ct,lac,ci\n')).toThrow(/no field no among "imsi".*--columns no=NAME/);
    expect(() => decode(locations, 'csv', 'no,NO,ct,lac,ci\n')).toThrow(/two fields are named "no"/);
  });

  test('CSV in a message may have a header', () => {
    expect(decode(locations, 'csv-lines', `ci,lac,ct,no\n2,1,${ISO},a`).rows).toEqual([record('a')]);
    expect(decode(keyless, 'csv-lines', 'x,').rows).toEqual([{ a: 'x', b: null }]);
  });

  test.each(['7', '"7"', '{"ID":7}', '{"schema":{"fields":[]},"payload":{"id":7}}'])('the key %s deletes', (key) =>
    expect(decode(things, keyDecoder, key).rows).toEqual([{ id: 7, _op: 'delete' }]),
  );
});

describe('Debezium', () => {
  const change = (table, op, before, after) =>
    decode(table, 'debezium', JSON.stringify({ before, after, source: { op: 'x' }, op })).rows;

  test('an update replaces the row, and removes the old one where the key cannot', () => {
    expect(change(things, 'u', null, { id: 1, day: 19569, at: 1690819200000999 })).toMatchObject([
      { day: '2023-07-31', at: ISO },
    ]);
    expect(change(things, 'u', { id: 1 }, { id: 1 })).toHaveLength(1);
    expect(change(things, 'u', { id: 1 }, { id: 2 })).toMatchObject([{ id: 1, _op: 'delete' }, { id: 2 }]);
    expect(change(keyless, 'u', { a: 'x', b: 1 }, { a: 'x', b: 2 })).toEqual([
      { a: 'x', b: 1, _op: 'delete' },
      { a: 'x', b: 2 },
    ]);
    expect(change(things, 'd', { id: 1, size: null }, null)).toEqual([{ id: 1, _op: 'delete' }]);
  });

  test('a value that the source did not send is left alone', () => {
    expect(change(things, 'u', null, { id: 1, name: '__debezium_unavailable_value', size: 2 })).toEqual([
      { id: 1, size: 2, _op: 'update' },
    ]);
  });

  test('the schema gives decimals and times their meaning', () => {
    const fields = [
      { field: 'price', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } },
      { field: 'at', name: 'io.debezium.time.MicroTimestamp' },
    ];
    const event = {
      schema: { fields: [{ field: 'after', fields }] },
      payload: { op: 'r', after: { id: 1, price: '/4U=', at: -1 } },
    };
    expect(decode(things, 'debezium', JSON.stringify(event)).rows).toMatchObject([
      { price: '-1.2300', at: '1969-12-31T23:59:59.999Z' },
    ]);
  });

  test('an event that cannot be applied is refused', () => {
    expect(() => change(keyless, 'u', null, { a: 'x' })).toThrow(/no "before"/);
    expect(() => change(things, 't', null, null)).toThrow(/not "t"/);
  });
});
