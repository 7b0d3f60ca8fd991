/** From a finished relation to its plan, keeping only the columns that something reads. */
import type { Column } from '../rows/types.js';
import { idsOf, readsOnly, type Variable, variablesOf } from './expression.js';
import { MAX_JOIN_INPUTS } from './limits.js';
import { and, conjunctsOf, replacing, substitute } from './logic.js';
import { expandOuterJoin } from './outer-join.js';
import type { Expression, Plan } from './plan.js';
import { filterWithRankLimits } from './rank-limit.js';
import { refuse } from './refuse.js';
import { expressionsOf, mapCalls, outerJoin, type Relation } from './relation.js';

/** A plan, and the variable that each of its columns holds. */
interface Lowered {
  plan: Plan;
  held: Variable[];
}

const columnOf = ({ name, type, nullable }: Variable): Column => ({ name, type, nullable });

export const lower = (relation: Relation): Plan => exactly(relation, relation.columns, relation.columns.map(columnOf));

/** Rewrites expressions over these columns to read them by position. */
export function byPosition(columns: Variable[]): (value: Expression) => Expression {
  const positions = new Map(columns.map((column, position) => [column.index, position]));
  const convert = (value: Expression): Expression => {
    if (value.kind === 'literal') return value;
    if (value.kind === 'call') return { ...value, operands: value.operands.map(convert) };
    const index = positions.get(value.index);
    if (index === undefined) throw new Error('an expression reads a column that its input lacks');
    return { kind: 'column', index, type: value.type, nullable: value.nullable };
  };
  return convert;
}

/** A plan of just these values. */
function exactly(input: Relation, values: Expression[], columns: Column[]): Plan {
  const isCheap = (value: Expression): boolean => value.kind !== 'call';
  if (input.kind === 'project' && (values.every(isCheap) || input.values.every(isCheap))) {
    const inner = replacing(input.columns, input.values);
    const merged = values.map((value) => substitute(value, inner));
    return exactly(input.input, merged, columns);
  }
  const { plan, held } = visit(input, new Set(variablesOf(values).keys()));
  const isIdentity =
    values.length === held.length &&
    values.every((value, i) => value.kind === 'column' && value.index === held[i].index);
  if (isIdentity && plan.kind !== 'table') return { ...plan, columns };
  return { kind: 'project', input: plan, values: values.map(byPosition(held)), columns };
}

function joinInputs(plan: Plan): number {
  if (plan.kind === 'product') return joinInputs(plan.left) + joinInputs(plan.right);
  return plan.kind === 'filter' || plan.kind === 'project' ? joinInputs(plan.input) : 1;
}

function visit(node: Relation, needed: Set<number>): Lowered {
  const kept = node.columns.flatMap((column, position) => (needed.has(column.index) ? position : []));
  const pick = <T>(all: T[]): T[] => kept.map((position) => all[position]);
  const columnsOf = (held: Variable[]): Column[] => held.map(columnOf);
  const held = pick(node.columns);
  switch (node.kind) {
    case 'unit':
      return { plan: { kind: 'unit', columns: [] }, held };
    case 'table':
      return { plan: { kind: 'table', table: node.table.name, columns: columnsOf(node.columns) }, held: node.columns };
    case 'project':
      return { plan: exactly(node.input, pick(node.values), columnsOf(held)), held };
    case 'filter': {
      const limited = filterWithRankLimits(node.input, node.predicate);
      if (limited.kind !== 'filter') return visit(limited, needed);
      const input = visit(limited.input, new Set([...needed, ...variablesOf([limited.predicate]).keys()]));
      const predicate = byPosition(input.held)(limited.predicate);
      return { plan: { kind: 'filter', input: input.plan, predicate, columns: input.plan.columns }, held: input.held };
    }
    case 'product': {
      const [left, right] = [visit(node.left, needed), visit(node.right, needed)];
      if (joinInputs(left.plan) + joinInputs(right.plan) > MAX_JOIN_INPUTS)
        refuse(`a join may have at most ${MAX_JOIN_INPUTS} inputs, counting those of its views and subqueries`);
      const columns = [...left.plan.columns, ...right.plan.columns];
      return {
        plan: { kind: 'product', left: left.plan, right: right.plan, columns },
        held: [...left.held, ...right.held],
      };
    }
    case 'leftJoin':
    case 'anti': {
      const rightIds = idsOf(node.right.columns);
      const conjuncts = conjunctsOf(node.on);
      const right = filterWithRankLimits(
        node.right,
        and(conjuncts.filter((conjunct) => readsOnly(conjunct, rightIds))),
      );
      const on = and(conjuncts.filter((conjunct) => !readsOnly(conjunct, rightIds)));
      return visit(expandOuterJoin(outerJoin(node.kind, node.left, right, on) as typeof node), needed);
    }
    case 'union': {
      const inputs = node.inputs.map((input) => exactly(input, pick(input.columns), columnsOf(pick(input.columns))));
      return { plan: { kind: 'union', inputs, columns: columnsOf(held) }, held };
    }
    case 'negate': {
      const columns = columnsOf(held);
      return { plan: { kind: 'negate', input: exactly(node.input, pick(node.input.columns), columns), columns }, held };
    }
    case 'aggregate': {
      // Every call stays, read or not, so that all uses of one aggregate are equal and can share their state.
      const input = visit(node.input, new Set(variablesOf(expressionsOf(node)).keys()));
      const place = byPosition(input.held);
      const [keys, calls] = [node.keys.map(place), mapCalls(node.calls, place)];
      const columns = columnsOf(node.columns);
      return { plan: { kind: 'aggregate', input: input.plan, keys, calls, columns }, held: node.columns };
    }
    case 'top': {
      // Every column breaks ties, so none may go: two uses of one subquery must pick the same rows.
      const { columns } = node.input;
      const positionOf = (column: Variable): number => columns.findIndex(({ index }) => index === column.index);
      const plan: Plan = {
        kind: 'top',
        input: exactly(node.input, columns, columnsOf(columns)),
        partition: node.partition.map(positionOf),
        order: node.order.map((key) => ({ ...key, column: positionOf(key.column) })),
        limit: node.limit,
        columns: columnsOf(node.columns),
      };
      return { plan, held: node.columns };
    }
  }
}
