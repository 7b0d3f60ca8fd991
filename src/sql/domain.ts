/**
 * A *domain* holds each combination of values that some columns of a relation take, and may hold more.
 * An outer join repeats its left input, so a chain of them would grow by a factor at each step. Drawn from
 * below the earlier outer joins, a domain lets each be planned by itself.
 */
import { idsOf, literal, type Variable, variableFor, variablesOf } from './expression.js';
import { and, replacing, same, substitute } from './logic.js';
import type { Expression } from './plan.js';
import { distinct, filter, inputsOf, outerJoin, product, project, type Relation, UNIT, union } from './relation.js';

const hasOuterJoin = (relation: Relation): boolean =>
  'on' in relation ||
  (['filter', 'project', 'product'].includes(relation.kind) && inputsOf(relation).some(hasOuterJoin));

export const domainOf = (relation: Relation, read: Variable[], copies: Variable[]): Relation =>
  distinct(sourceOf(relation, read), read, copies);

/** A relation with the `read` columns, and with all the values that they have here. */
function sourceOf(relation: Relation, read: Variable[]): Relation {
  if (!hasOuterJoin(relation)) return relation;
  const provides = (input: Relation): boolean => {
    const ids = idsOf(input.columns);
    return read.every((column) => ids.has(column.index));
  };
  if (relation.kind === 'filter') return sourceOf(relation.input, read);
  if (relation.kind === 'project') {
    const held = replacing(relation.columns, relation.values);
    const values = read.map((column) => substitute(column, held));
    const inputs = [...variablesOf(values).values()].filter((column) => !relation.free.has(column.index));
    return project(sourceOf(relation.input, inputs), values, read);
  }
  if (!('left' in relation)) return relation;
  if (provides(relation.left)) return sourceOf(relation.left, read);
  if (!provides(relation.right)) return relation;
  const source = sourceOf(relation.right, read);
  if (relation.kind === 'product') return source;
  return union(
    [
      project(source, read),
      project(
        UNIT,
        read.map((column) => literal(column.type, null)),
      ),
    ],
    read,
  );
}

/** An outer join, through a domain if the left already holds one. It may add columns. */
export function chainedOuterJoin(kind: 'leftJoin' | 'anti', left: Relation, right: Relation, on: Expression): Relation {
  if (!hasOuterJoin(left)) return outerJoin(kind, left, right, on);
  const leftIds = idsOf(left.columns);
  const read = [...variablesOf([on]).values()].filter((column) => leftIds.has(column.index));
  if (sourceOf(left, read).size * 2 > left.size) return outerJoin(kind, left, right, on);
  const copies = read.map((column) => variableFor(column));
  const joined = outerJoin(kind, domainOf(left, read, copies), right, substitute(on, replacing(read, copies)));
  return filter(product(left, joined), and(read.map((column, i) => same(column, copies[i]))));
}
