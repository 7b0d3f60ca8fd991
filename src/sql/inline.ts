/** From a view's plan back to a relation, with new variables, so that another query can build on it. */
import type { TableSchema } from '../rows/types.js';
import { call, type Variable, variable } from './expression.js';
import type { Catalog, Expression, Plan } from './plan.js';
import {
  aggregate,
  filter,
  mapCalls,
  negate,
  product,
  project,
  type Relation,
  scan,
  top,
  UNIT,
  union,
} from './relation.js';

function over(columns: Variable[], value: Expression): Expression {
  if (value.kind === 'literal') return value;
  if (value.kind === 'column') return { ...columns[value.index], nullable: value.nullable };
  return call(
    value.operator,
    value.type,
    value.operands.map((operand) => over(columns, operand)),
    value.nullable,
  );
}

export function inline(plan: Plan, catalog: Catalog): Relation {
  if (plan.kind === 'unit') return UNIT;
  if (plan.kind === 'table') return scan(catalog.tables.find((table) => table.name === plan.table) as TableSchema);
  if (plan.kind === 'product') return product(inline(plan.left, catalog), inline(plan.right, catalog));
  if (plan.kind === 'union')
    return union(
      plan.inputs.map((input) => inline(input, catalog)),
      plan.columns.map(variable),
    );
  const input = inline(plan.input, catalog);
  const read = (value: Expression): Expression => over(input.columns, value);
  switch (plan.kind) {
    case 'filter':
      return filter(input, read(plan.predicate));
    case 'project':
      return project(input, plan.values.map(read), plan.columns.map(variable));
    case 'negate':
      return negate(input);
    case 'aggregate': {
      const calls = mapCalls(plan.calls, read);
      return aggregate(input, plan.keys.map(read), calls, plan.columns.map(variable));
    }
    case 'top': {
      const order = plan.order.map((key) => ({ ...key, column: input.columns[key.column] }));
      return top(
        input,
        plan.partition.map((position) => input.columns[position]),
        order,
        plan.limit,
      );
    }
  }
}
