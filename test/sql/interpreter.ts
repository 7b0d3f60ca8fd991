/** Runs a plan by its definition, a list of rows at a time, and checks each promise that the plan makes. */
import assert from 'node:assert/strict';
import { isExact, type SqlType, scaleOf, type Value } from '../../src/rows/types.js';
import { decimalText } from '../../src/rows/values.js';
import { literalOf, shownValue } from '../../src/sql/casts.js';
import type { Expression, Plan } from '../../src/sql/plan.js';
import { heldAlike } from '../../src/sql/types.js';
import { exactSum } from '../../src/validation/exact.js';

type Cell = bigint | number | string | boolean | null;
type Counted = [row: Cell[], count: number];

const held = ({ type, value }): Cell => (value !== null && isExact(type) ? BigInt(value) : value);
export const cellOf = (type: SqlType, value: Value): Cell => held(literalOf(type, value));
export const shown = (type: SqlType, cell: Cell): Value =>
  shownValue({ type, value: typeof cell === 'bigint' ? String(cell) : cell });

const keyOf = (cells: Cell[]) => JSON.stringify(cells.map((cell) => (cell === null ? null : String(cell))));
const order = (a, b) =>
  typeof a === 'string' ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : Number(a > b) - Number(a < b);
const finite = (value: number) => (Number.isFinite(value) ? value + 0 : null);
const power = (exponent: number) => 10n ** BigInt(exponent);
const rounded = (a: bigint, b: bigint) => (2n * a) / b / 2n + (((2n * a) / b) % 2n);

function groupBy<T>(items: T[], key: (item: T) => Cell[]): T[][] {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(key(item)), [...(groups.get(keyOf(key(item))) ?? []), item]);
  return [...groups.values()];
}

const total = (rows: Counted[]) => rows.reduce((sum, [, count]) => sum + count, 0);
const netted = (rows: Counted[]): Counted[] =>
  groupBy(rows, ([row]) => row).flatMap((equal) => (total(equal) === 0 ? [] : [[equal[0][0], total(equal)]]));
const expanded = (rows: Counted[]) => rows.flatMap(([row, count]) => Array(count).fill(row));

export function run(plan: Plan, tables: Record<string, Cell[][]>): Counted[] {
  const rows = step(plan, (input) => run(input, tables), tables);
  for (const [row] of rows) {
    assert.equal(row.length, plan.columns.length);
    assert(
      row.every((cell, i) => cell !== null || plan.columns[i].nullable),
      `NULL in a column of a ${plan.kind} that has none`,
    );
  }
  return plan.kind === 'product' ? rows : netted(rows);
}

function step(plan: Plan, run: (plan: Plan) => Counted[], tables): Counted[] {
  switch (plan.kind) {
    case 'unit':
      return [[[], 1]];
    case 'table':
      return tables[plan.table].map((row) => [row, 1]);
    case 'filter':
      return run(plan.input).filter(([row]) => evaluate(plan.predicate, row) === true);
    case 'project':
      assert.deepEqual(
        plan.values.map(({ type }) => type),
        plan.columns.map(({ type }) => type),
      );
      return run(plan.input).map(([row, count]) => [plan.values.map((value) => evaluate(value, row)), count]);
    case 'product': {
      const right = run(plan.right);
      return run(plan.left).flatMap(([a, m]) => right.map(([b, n]) => [[...a, ...b], m * n]));
    }
    case 'union': {
      const rows = netted(plan.inputs.flatMap(run));
      assert(
        rows.every(([, count]) => count > 0),
        'a union leaves a negative count',
      );
      return rows;
    }
    case 'negate':
      return run(plan.input).map(([row, count]) => [row, -count]);
    case 'aggregate': {
      const keysOf = (row) => plan.keys.map((key) => evaluate(key, row));
      return groupBy(run(plan.input), ([row]) => keysOf(row)).map((group) => [
        [...keysOf(group[0][0]), ...plan.calls.map((call) => aggregate(call, expanded(group)))],
        1,
      ]);
    }
    case 'top': {
      const keys = [
        ...plan.order,
        ...plan.input.columns.map((_, column) => ({ column, descending: false, nullsFirst: false })),
      ];
      const byKey = (a, b, { descending, nullsFirst }) =>
        a === null || b === null
          ? (Number(a === null) - Number(b === null)) * (nullsFirst ? -1 : 1)
          : order(a, b) * (descending ? -1 : 1);
      return groupBy(run(plan.input), ([row]) => plan.partition.map((column) => row[column])).flatMap((group) =>
        expanded(group)
          .sort((a, b) => keys.map((key) => byKey(a[key.column], b[key.column], key)).find(Boolean) ?? 0)
          .slice(0, plan.limit ?? undefined)
          .map((row, i) => [[...row, BigInt(i + 1)], 1]),
      );
    }
  }
}

function aggregate({ fn, argument, filter }, rows): Cell {
  const values = rows
    .filter((row) => !filter || evaluate(filter, row))
    .map((row) => (argument ? evaluate(argument, row) : 1))
    .filter((value) => value !== null);
  if (fn === 'count' || fn === 'countDistinct') return BigInt(fn === 'count' ? values.length : new Set(values).size);
  if (values.length === 0) return null;
  if (fn === 'sum') return isExact(argument.type) ? values.reduce((a, b) => a + b) : finite(exactSum(values));
  return values.sort(order).at(fn === 'min' ? 0 : -1);
}

function evaluate(expression: Expression, row: Cell[]): Cell {
  const cell =
    expression.kind === 'call'
      ? apply(
          expression,
          expression.operands.map((operand) => evaluate(operand, row)),
        )
      : expression.kind === 'column'
        ? row[expression.index]
        : held(expression);
  assert(cell !== null || expression.nullable, 'NULL from an expression that gives none');
  return cell;
}

function apply({ operator, operands, type }, cells): Cell {
  const [a, b, c] = cells;
  const [from, other] = operands.map((operand) => operand.type);
  if (['=', '<>', '<', '<=', 'same'].includes(operator))
    assert(heldAlike(from, other), `unlike operands of ${operator}`);
  const unlessNull = (decisive) => (cells.includes(decisive) ? decisive : cells.includes(null) ? null : !decisive);
  const lenient = {
    and: () => unlessNull(false),
    or: () => unlessNull(true),
    same: () => a === b,
    isNull: () => a === null,
    coalesce: () => cells.find((cell) => cell !== null) ?? null,
    case: () => cells.find((_, i) => i === cells.length - 1 || (i % 2 === 1 && cells[i - 1] === true)),
  }[operator];
  if (lenient) return lenient();
  if (cells.includes(null)) return null;
  const like = (flags) => {
    const parts = b.replace(
      /\\?./gsu,
      (part) => ({ '%': '.*', _: '.' })[part] ?? `\\u{${[...part].at(-1).codePointAt(0).toString(16)}}`,
    );
    return new RegExp(`^${parts}$`, flags).test(a);
  };
  const addend = () => (typeof a === 'number' ? Number(b) : b);
  const result = {
    not: () => !a,
    '=': () => a === b,
    '<>': () => a !== b,
    '<': () => order(a, b) < 0,
    '<=': () => order(a, b) <= 0,
    '+': () => a + addend(),
    '-': () => a - addend(),
    '*': () => a * b,
    '%': () => (b ? a % b : null),
    '/': () => {
      if (!b || type.kind !== 'decimal') return b ? a / b : null;
      return rounded(a * power(type.scale + scaleOf(other)), b * power(scaleOf(from)));
    },
    negate: () => -a,
    abs: () => (a < 0 ? -a : a),
    like: () => like('su'),
    ilike: () => like('isu'),
    bucket: () => Math.floor((a - Number(c)) / Number(b)) * Number(b) + Number(c),
    cast: () => cast(a, from, type),
  }[operator]();
  return typeof result === 'number' ? finite(result) : result;
}

function cast(cell, from: SqlType, to: SqlType): Cell {
  if (to.kind === 'text') return String(shown(from, cell));
  if (from.kind === 'date' || from.kind === 'timestamp')
    return to.kind === 'date' ? Math.floor(cell / 864e5) * 864e5 : cell;
  if (to.kind === 'boolean' && from.kind !== 'text') return cell !== 0n;
  let value = from.kind === 'boolean' ? Number(cell) : shown(from, cell);
  try {
    if (to.kind === 'decimal' || (isExact(to) && isExact(from))) {
      const scale = isExact(from) ? scaleOf(from) : 400;
      const exact = cellOf({ kind: 'decimal', precision: 1000, scale }, String(value)) as bigint;
      value = decimalText(String(rounded(exact * power(scaleOf(to)), power(scale))), scaleOf(to));
    }
    return cellOf(to, value);
  } catch {
    return null;
  }
}
