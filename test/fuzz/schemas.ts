/** Random tables, and values from sets so small that rows often meet. */
import type { Choices } from './choices.js';

export type Kind = 'int' | 'decimal' | 'double' | 'text' | 'boolean' | 'date' | 'timestamp';

export const KINDS: Kind[] = [
  'int',
  'int',
  'int',
  'int',
  'text',
  'text',
  'decimal',
  'double',
  'boolean',
  'date',
  'timestamp',
];

export interface Table {
  name: string;
  columns: { name: string; kind: Kind; type: string; nullable: boolean }[];
  key: string[] | null;
  /** The time column of a windowed table is `at`. */
  window: { sliceMs: number; slices: number } | null;
}

export const START = Date.UTC(2023, 6, 30, 21);
export const HOUR = 3_600_000;

const TYPES: Record<Kind, string[]> = {
  int: ['INT', 'BIGINT'],
  decimal: ['DECIMAL(8, 2)', 'DECIMAL(24, 3)'],
  double: ['DOUBLE PRECISION'],
  text: ['TEXT'],
  boolean: ['BOOLEAN'],
  date: ['DATE'],
  timestamp: ['TIMESTAMP'],
};

export const VALUES: Record<Kind, string[]> = {
  int: ['0', '1', '2', '3', '1', '2', '-1', '7'],
  decimal: ['0.00', '1.00', '2.50', '-0.25', '0.10', '2.00'],
  double: ['0', '1', '0.1', '0.2', '-2.5', '2', '1e20', '-1e20'],
  text: ['a', 'b', '', '1', '12', 'a', 'A%', '\u{1F600}', '\uFF5E'],
  boolean: ['false', 'true'],
  date: ['2023-07-31', '2023-07-30', '2023-08-01', '1969-12-28'],
  timestamp: [
    '2023-07-31T00:00:00.000Z',
    '2023-07-30T23:59:59.999Z',
    '2023-07-31T00:20:00.000Z',
    '1969-12-31T23:30:00.000Z',
  ],
};

const EXTREMES: Record<string, string[]> = {
  INT: ['2147483647', '-2147483648'],
  BIGINT: ['9007199254740991', '9007199254740993', '-9223372036854775808'],
  'DECIMAL(24, 3)': ['123456789012345678.901', '-9007199254740.993'],
};

export function drawValue(choices: Choices, column: Table['columns'][number]): string | null {
  if (column.nullable && choices.percent(20)) return null;
  return choices.pick((choices.percent(4) && EXTREMES[column.type]) || VALUES[column.kind]);
}

export function drawTable(choices: Choices, name: string): Table {
  const kinds: Kind[] = ['int', ...choices.several(1, 4, (each) => each.pick(KINDS))];
  const columns = kinds.map((kind, i) => ({
    name: 'abcde'[i],
    kind,
    type: choices.pick(TYPES[kind]),
    nullable: choices.percent(45),
  }));
  const window = choices.percent(40)
    ? { sliceMs: choices.pick([HOUR, HOUR / 2]), slices: choices.pick([3, 1, 5, 40]) }
    : null;
  if (window) columns.push({ name: 'at', kind: 'timestamp', type: 'TIMESTAMP', nullable: false });
  const all = columns.map((column) => column.name);
  const key = choices.pick([null, null, ['a'], ['a', 'b'], ['b', 'a'], window ? ['a', 'at'] : ['a'], all]);
  for (const column of columns) column.nullable &&= !key?.includes(column.name);
  return { name, columns, key, window };
}

export function tableSql({ name, columns, key, window }: Table): string {
  const parts = columns.map((column) => `${column.name} ${column.type}${column.nullable ? '' : ' NOT NULL'}`);
  if (key) parts.push(`PRIMARY KEY (${key.join(', ')})`);
  const options =
    window &&
    ` WITH (time_column = 'at', slice = '${window.sliceMs} ms', retention = '${window.sliceMs * window.slices} ms')`;
  return `CREATE TABLE ${name} (${parts.join(', ')})${options ?? ''};`;
}
