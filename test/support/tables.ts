/** Table schemas written out by hand, and batches as plain rows, for the tests of what reads input. */
import { ABSENT, type Batch } from '../../src/rows/batch.js';
import type { TableColumn, TableSchema } from '../../src/rows/types.js';
import { toValue } from '../../src/rows/values.js';

const column = (name, kind, more = {}): TableColumn => ({ name, type: { kind }, nullable: true, ...more });
const table = (name, columns, more = {}): TableSchema => ({
  name,
  definition: '',
  columns,
  primaryKey: null,
  window: null,
  versionColumn: null,
  options: {},
  ...more,
});
const required = { nullable: false };

export const locations = table(
  'locations',
  ['no', 'ct', 'lac', 'ci'].map((name) => column(name, name === 'ct' ? 'timestamp' : 'text', required)),
  { primaryKey: [0, 1, 2, 3], window: { timeColumn: 1, sliceMs: 900_000, slices: 672 } },
);

/** One column of every type. */
export const things = table(
  'things',
  [
    column('id', 'bigint', required),
    column('name', 'text'),
    column('size', 'int', { nullable: false, default: 20 }),
    column('price', 'decimal', { type: { kind: 'decimal', precision: 24, scale: 4 } }),
    column('ratio', 'double'),
    column('sold', 'boolean'),
    column('day', 'date'),
    column('at', 'timestamp'),
  ],
  { primaryKey: [0] },
);

export const keyless = table('keyless', [column('a', 'text', required), column('b', 'int')]);

export const textsOf = ({ texts }: Batch): string[] =>
  Array.from(texts.ends, (end, id) => Buffer.from(texts.bytes.subarray(texts.ends[id - 1] ?? 0, end)).toString());

export function rowsOf(schema: TableSchema, batch: Batch): Record<string, unknown>[] {
  const texts = textsOf(batch);
  return Array.from({ length: batch.count }, (_, row) => {
    const cells = schema.columns.flatMap(({ name, type }, index) => {
      const word = batch.columns[index][row];
      return word === ABSENT ? [] : [[name, toValue(type, word, (id) => texts[id])]];
    });
    const op = [undefined, 'delete', 'update'][batch.ops?.[row] ?? 0];
    return Object.fromEntries(op ? [...cells, ['_op', op]] : cells);
  });
}
