/** Conditions and choices in one normal form, so that rewordings of a query give the same plan. */
import {
  anyNullable,
  BOOLEAN,
  call,
  exactValue,
  FALSE,
  isLiteral,
  literal,
  operandsOf,
  strictCall,
  TRUE,
  withoutRepeats,
} from './expression.js';
import type { Expression } from './plan.js';

export type Comparison = '=' | '<>' | '<' | '<=';

function connect(operator: 'and' | 'or', terms: Expression[]): Expression {
  const neutral = operator === 'and';
  const flat = terms.flatMap((term) => operandsOf(term, operator) ?? term).filter((term) => !isLiteral(term, neutral));
  if (flat.some((term) => isLiteral(term, !neutral))) return literal(BOOLEAN, !neutral);
  const operands = withoutRepeats(flat);
  if (operands.length > 1) return call(operator, BOOLEAN, operands, anyNullable(operands));
  return operands[0] ?? literal(BOOLEAN, neutral);
}

export const and = (terms: Expression[]): Expression => connect('and', terms);
export const or = (terms: Expression[]): Expression => connect('or', terms);

export const conjunctsOf = (condition: Expression): Expression[] =>
  isLiteral(condition, true) ? [] : (operandsOf(condition, 'and') ?? [condition]);

export function not(condition: Expression): Expression {
  if (condition.kind === 'literal') return condition.value === null ? condition : literal(BOOLEAN, !condition.value);
  if (condition.kind === 'call') {
    const [left, right] = condition.operands;
    if (condition.operator === 'not') return left;
    if (condition.operator === 'and') return or(condition.operands.map(not));
    if (condition.operator === 'or') return and(condition.operands.map(not));
    if (condition.operator === '=') return compare('<>', left, right);
    if (condition.operator === '<>') return compare('=', left, right);
    if (condition.operator === '<') return compare('<=', right, left);
    if (condition.operator === '<=') return compare('<', right, left);
  }
  return strictCall('not', BOOLEAN, [condition]);
}

/** Of a symmetric operator: the older column first, and a literal last. */
function inOrder(left: Expression, right: Expression): Expression[] {
  const swap = left.kind === 'column' && right.kind === 'column' ? left.index > right.index : left.kind === 'literal';
  return swap ? [right, left] : [left, right];
}

/** The sides must already be held alike. */
export function compare(operator: Comparison, left: Expression, right: Expression): Expression {
  const symmetric = operator === '=' || operator === '<>';
  if (left.kind === 'literal' && right.kind === 'literal' && left.value !== null && right.value !== null) {
    if (symmetric) return literal(BOOLEAN, (left.value === right.value) === (operator === '='));
    const [low, high] = [exactValue(left), exactValue(right)];
    if (low !== null && high !== null) return literal(BOOLEAN, operator === '<' ? low < high : low <= high);
  }
  return strictCall(operator, BOOLEAN, symmetric ? inOrder(left, right) : [left, right]);
}

export function isNull(value: Expression): Expression {
  if (!value.nullable) return FALSE;
  return value.kind === 'literal' ? TRUE : call('isNull', BOOLEAN, [value], false);
}

export function same(left: Expression, right: Expression): Expression {
  if (isLiteral(left, null)) return isNull(right);
  if (isLiteral(right, null)) return isNull(left);
  if (!left.nullable && !right.nullable) return compare('=', left, right);
  return call('same', BOOLEAN, inOrder(left, right), false);
}

/** The plainest form of a condition where NULL counts as false, as it does in WHERE, ON, FILTER and WHEN. */
export function asTest(condition: Expression): Expression {
  if (condition.kind !== 'call') return isLiteral(condition, null) ? FALSE : condition;
  const { operator, operands } = condition;
  const [left, right] = operands;
  if (operator === 'and' || operator === 'or') return connect(operator, operands.map(asTest));
  if ((operator === 'same' || operator === '=') && isLiteral(right, true)) return asTest(left);
  if (operator === 'same' && !(left.nullable && right.nullable)) return compare('=', left, right);
  return condition;
}

/** The values must be of one type. */
export function coalesce(values: Expression[]): Expression {
  const possible = values.filter((value) => !isLiteral(value, null));
  const certain = possible.findIndex((value) => !value.nullable);
  const operands = certain < 0 ? possible : possible.slice(0, certain + 1);
  return operands.length > 1 ? call('coalesce', values[0].type, operands, certain < 0) : (operands[0] ?? values[0]);
}

/** Takes condition, result, …, otherwise. The results must be of one type. */
export function choose(parts: Expression[]): Expression {
  const operands: Expression[] = [];
  let otherwise = parts[parts.length - 1];
  for (let i = 0; i + 1 < parts.length; i += 2) {
    const test = asTest(parts[i]);
    if (isLiteral(test, true)) {
      otherwise = parts[i + 1];
      break;
    }
    if (!isLiteral(test, false)) operands.push(test, parts[i + 1]);
  }
  if (operands.length === 0) return otherwise;
  const nullable = otherwise.nullable || anyNullable(operands.filter((_, i) => i % 2 === 1));
  return call('case', otherwise.type, [...operands, otherwise], nullable);
}

/** Puts values in the place of columns, and brings the result back to normal form. */
export function substitute(value: Expression, values: ReadonlyMap<number, Expression>): Expression {
  if (value.kind === 'literal') return value;
  if (value.kind === 'column') return values.get(value.index) ?? value;
  const operands = value.operands.map((operand) => substitute(operand, values));
  if (operands.every((operand, i) => operand === value.operands[i])) return value;
  switch (value.operator) {
    case 'and':
    case 'or':
      return connect(value.operator, operands);
    case 'not':
      return not(operands[0]);
    case '=':
    case '<>':
    case '<':
    case '<=':
      return compare(value.operator, operands[0], operands[1]);
    case 'same':
      return same(operands[0], operands[1]);
    case 'isNull':
      return isNull(operands[0]);
    case 'coalesce':
      return coalesce(operands);
    case 'case':
      return choose(operands);
    default:
      return strictCall(value.operator, value.type, operands, value.nullable);
  }
}

/** Pairs each column with the value in its position, for `substitute`. */
export const replacing = (columns: { index: number }[], values: Expression[]): Map<number, Expression> =>
  new Map(columns.map((column, i) => [column.index, values[i]]));

/** The sides of an equality, the one that `isFirst` before the one that `isSecond`; null for any other condition. */
export function equalSides(
  condition: Expression,
  isFirst: (side: Expression) => boolean,
  isSecond: (side: Expression) => boolean,
): { first: Expression; second: Expression; nullsMatch: boolean } | null {
  if (condition.kind !== 'call' || (condition.operator !== '=' && condition.operator !== 'same')) return null;
  const [left, right] = condition.operands;
  const nullsMatch = condition.operator === 'same';
  if (isFirst(left) && isSecond(right)) return { first: left, second: right, nullsMatch };
  return isFirst(right) && isSecond(left) ? { first: right, second: left, nullsMatch } : null;
}
