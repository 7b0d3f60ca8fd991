/** Comparisons of values and of rows. A value is a row of one. */
import { aligned, type Operand } from './casts.js';
import { isLiteral, operandsOf } from './expression.js';
import { and, compare, not, or, same } from './logic.js';
import type { Expression } from './plan.js';
import { refuse, unsupported } from './refuse.js';
import { isInteger } from './types.js';

const isComparison = (operator: string): boolean => /^(=|<>|<=?|>=?)$/.test(operator);

function pairsOf(left: Operand[], right: Operand[]): Expression[][] {
  if (left.length !== right.length) refuse(`a row of ${left.length} is compared with a row of ${right.length}`);
  if (left.length === 0) refuse('an empty row cannot be compared');
  return left.map((operand, i) => aligned(withoutDifference(operand, right[i])));
}

/** Integers never overflow, so `a - b` stands to 0 as `a` does to `b`. */
function withoutDifference(left: Operand, right: Operand): Operand[] {
  const termsOf = (difference: Operand, zero: Operand): Expression[] | null => {
    if (difference.kind !== 'call' || zero.kind !== 'literal' || !isLiteral(zero, '0')) return null;
    const terms = operandsOf(difference, '-');
    return terms?.every(({ type }) => isInteger(type)) ? terms : null;
  };
  return termsOf(left, right) ?? termsOf(right, left)?.toReversed() ?? [left, right];
}

export const sameRows = (left: Operand[], right: Operand[]): Expression =>
  and(pairsOf(left, right).map(([a, b]) => same(a, b)));

export function compareRows(operator: string, left: Operand[], right: Operand[]): Expression {
  if (!isComparison(operator)) unsupported(`operator ${operator}`);
  if (operator[0] === '>') return compareRows(operator.replace('>', '<'), right, left);
  const pairs = pairsOf(left, right);
  if (operator === '=' || operator === '<>') {
    const equal = and(pairs.map(([a, b]) => compare('=', a, b)));
    return operator === '=' ? equal : not(equal);
  }
  const [lastLeft, lastRight] = pairs[pairs.length - 1];
  return pairs
    .slice(0, -1)
    .reduceRight(
      (rest, [a, b]) => or([compare('<', a, b), and([compare('=', a, b), rest])]),
      compare(operator === '<' ? '<' : '<=', lastLeft, lastRight),
    );
}
