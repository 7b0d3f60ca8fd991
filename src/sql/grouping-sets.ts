/** GROUP BY, with its CUBEs, ROLLUPs and GROUPING SETS, as a plain list of sets of keys. */
import type { Node } from 'libpg-query';
import { MAX_GROUPING_SETS } from './limits.js';
import { at, refuse } from './refuse.js';

function checkCount(count: number): void {
  if (count > MAX_GROUPING_SETS)
    refuse(
      `GROUP BY has more than ${MAX_GROUPING_SETS} grouping sets, which is a CUBE of ${Math.log2(MAX_GROUPING_SETS)}`,
    );
}

const keysOf = (node: Node): Node[] => ('RowExpr' in node ? (node.RowExpr.args ?? []).flatMap(keysOf) : [node]);

function crossed(choices: Node[][][]): Node[][] {
  checkCount(choices.reduce((count, choice) => count * choice.length, 1));
  return choices.reduce((sets, choice) => sets.flatMap((set) => choice.map((more) => [...set, ...more])), [[]]);
}

function setsOf(node: Node): Node[][] {
  if (!('GroupingSet' in node)) return [keysOf(node)];
  const { kind, content = [] } = node.GroupingSet;
  return at(node, () => {
    if (kind === 'GROUPING_SET_CUBE') return crossed(content.map((item) => [keysOf(item), []]));
    checkCount(content.length);
    if (kind === 'GROUPING_SET_SETS') return content.flatMap(setsOf);
    return [...content.map((_, dropped) => content.slice(0, content.length - dropped).flatMap(keysOf)), []];
  });
}

export const groupingSets = (groupBy: Node[]): Node[][] => at(groupBy, () => crossed(groupBy.map(setsOf)));
