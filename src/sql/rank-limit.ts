/** Moves a bound on a row number, such as `rank <= 20`, into the `top` that makes the number. */
import { exactValue, type Variable } from './expression.js';
import { and, conjunctsOf } from './logic.js';
import type { Expression } from './plan.js';
import { filter, type Relation, relation } from './relation.js';

/** The filtered input, less each condition that a limit now implies. */
export function filterWithRankLimits(input: Relation, predicate: Expression): Relation {
  let limited = input;
  const kept = conjunctsOf(predicate).filter((conjunct) => {
    const range = rangeOf(conjunct);
    const result = range && withLimit(limited, range.column, range.most);
    if (!result) return true;
    limited = result;
    return range.least > 1;
  });
  return filter(limited, and(kept));
}

function rangeOf(condition: Expression): { column: number; least: number; most: number } | null {
  if (condition.kind !== 'call' || !['=', '<', '<='].includes(condition.operator)) return null;
  const [left, right] = condition.operands;
  const [low, high] = [exactValue(left), exactValue(right)];
  const gap = Number(condition.operator === '<');
  if (left.kind === 'column' && high !== null && high < 2n ** 31n) {
    return { column: left.index, least: condition.operator === '=' ? Number(high) : 1, most: Number(high) - gap };
  }
  if (right.kind === 'column' && low !== null) return { column: right.index, least: Number(low) + gap, most: Infinity };
  return null;
}

/** Null unless the column is a row number that reaches here through operators that treat each row alone. */
function withLimit(node: Relation, column: number, most: number): Relation | null {
  const position = node.columns.findIndex(({ index }: Variable) => index === column);
  if (position < 0 || most < 1) return null;
  if (node.kind === 'top' && position === node.columns.length - 1) {
    return most < (node.limit ?? Infinity) ? relation({ ...node, limit: most }, node.columns) : node;
  }
  if (node.kind === 'filter' || node.kind === 'project') {
    const source = node.kind === 'project' ? node.values[position] : node.columns[position];
    const input = source.kind === 'column' && withLimit(node.input, source.index, most);
    return input ? relation({ ...node, input }, node.columns) : null;
  }
  if (!('left' in node)) return null;
  const left = withLimit(node.left, column, most);
  if (left) return relation({ ...node, left }, node.columns);
  const right = node.kind === 'product' && withLimit(node.right, column, most);
  return right ? relation({ ...node, right }, node.columns) : null;
}
