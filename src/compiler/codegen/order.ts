import type { SqlType } from '../../rows/types.js';
import type { SortKey } from '../../sql/plan.js';
import { CodeWriter, difference } from './expressions.js';
import type { Source } from './source.js';

/** `(left, leftAt, right, rightAt) => number`: the order of two rows, each given as words and a start. */
export function comparator(order: SortKey[], typeAt: (offset: number) => SqlType): Source {
  const body = order.map(({ column, descending, nullsFirst }) => {
    const ordered = descending ? difference(typeAt(column), 'b', 'a') : difference(typeAt(column), 'a', 'b');
    const nulls = nullsFirst ? -1 : 1;
    return `if ((a = left[leftAt + ${column}]) !== (b = right[rightAt + ${column}]))
      return a === NULL ? ${nulls} : b === NULL ? ${-nulls} : ${ordered};`;
  });
  return new CodeWriter().finish('left, leftAt, right, rightAt', ['let a = 0, b = 0;', ...body, 'return 0;']);
}
