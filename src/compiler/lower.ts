/** From the typed plan to sums of terms. */
import { Refusal } from '../rows/refusal.js';
import type { Catalog, Expression, Plan, SortKey } from '../sql/plan.js';
import type { Relation, Term } from './calculus.js';
import { flatten, reference, substitute, variableOf } from './expression.js';
import { keyOfSum } from './keys.js';
import { measure } from './measures.js';
import { normalise } from './normalise.js';
import { slicingOfSum } from './rules/slices.js';

const MAX_EXPRESSION_NODES = 20_000;

export class Lowering {
  /** Equal plans are one relation, so a view that is named twice is maintained once. */
  private readonly relations = new Map<number, Relation>();
  private readonly numbers = new Map<Plan | string, number>();
  private nextVariable = 0;

  constructor(private readonly catalog: Catalog) {}

  /** The terms of a plan, ready to be differentiated. */
  sumOf(plan: Plan): Term[] {
    return this.lower(plan).map(normalise);
  }

  /** Names a relation after the view that it stands for, so that `explain` reads like the SQL. */
  nameAfter(name: string, plan: Plan): void {
    const [{ atoms }, ...others] = this.lower(plan);
    const relation = atoms[0].relation;
    if (others.length === 0 && atoms.length === 1 && relation.name === relation.kind) relation.name = name;
  }

  private lower(plan: Plan): Term[] {
    switch (plan.kind) {
      case 'filter':
        return this.lower(plan.input).map((term) => ({
          ...term,
          conditions: [...term.conditions, ...flatten(over(term, plan.predicate), 'and')],
        }));
      case 'project':
        return this.lower(plan.input).map((term) => ({
          ...term,
          columns: plan.values.map((value) => over(term, value)),
        }));
      case 'union':
        return plan.inputs.flatMap((input) => this.lower(input));
      case 'negate':
        return this.lower(plan.input).map((term) => ({ ...term, sign: term.sign > 0 ? -1 : 1 }));
      case 'product':
        return [multiply(this.operand(plan.left), this.operand(plan.right))];
      default:
        return [this.atomOf(plan)];
    }
  }

  /** A sum under a join is kept whole: multiplying it out would double the terms at each outer join. */
  private operand(plan: Plan): Term {
    const terms = this.lower(plan);
    return terms.length === 1 ? terms[0] : this.atomOf(plan);
  }

  private atomOf(plan: Plan): Term {
    const signature = this.numberOf(plan);
    const relation = this.relations.get(signature) ?? this.relationOf(plan);
    this.relations.set(signature, relation);
    const variables = relation.columns.map(() => this.nextVariable++);
    const columns = variables.map((variable, index) => reference(variable, relation.columns[index]));
    return { sign: 1, atoms: [{ relation, variables, computed: [] }], conditions: [], columns, values: [[]] };
  }

  /** The same number for equal plans, whatever they call their columns. */
  private numberOf(plan: Plan): number {
    const known = this.numbers.get(plan);
    if (known !== undefined) return known;
    const signature = JSON.stringify(plan, (field, value) => {
      if (field === 'inputs') return value.map((input: Plan) => this.numberOf(input));
      if (field === 'input' || field === 'left' || field === 'right') return this.numberOf(value);
      return field === 'name' ? undefined : value;
    });
    const number = this.numbers.get(signature) ?? this.numbers.size;
    this.numbers.set(signature, number).set(plan, number);
    return number;
  }

  private relationOf(plan: Plan): Relation {
    const { columns } = plan;
    switch (plan.kind) {
      case 'unit':
        return { kind: 'unit', name: 'unit', columns, keys: [[]], slicing: null };
      case 'table': {
        const table = this.catalog.tables.find(({ name }) => name === plan.table);
        if (!table) throw new Error(`the plan reads a missing table, ${plan.table}`);
        const slicing = table.window && { table, column: table.columns.length };
        return { kind: 'table', name: table.name, table, columns, slicing, keys: listOf(table.primaryKey) };
      }
      case 'aggregate':
        return this.aggregateOf(plan);
      case 'top':
        return this.topOf(plan);
      default: {
        const terms = this.sumOf(plan);
        const slicing = slicingOfSum(terms, [...columns.keys()]);
        return { kind: 'sum', name: 'union', terms, columns, slicing, keys: listOf(keyOfSum(terms)) };
      }
    }
  }

  private aggregateOf({ input, keys, calls, columns }: Plan & { kind: 'aggregate' }): Relation {
    const measured = measure(calls);
    const terms = this.lower(input).map((term) =>
      normalise({
        ...term,
        columns: [...keys, ...measured.arguments].map((column) => over(term, column)),
        values: measured.values.map((factors) => factors.map((factor) => over(term, factor))),
      }),
    );
    const key = [...keys.keys()];
    const grouping = { keyCount: keys.length, keys: [key], slicing: slicingOfSum(terms, key) };
    return { kind: 'aggregate', name: 'aggregate', terms, columns, measures: measured.measures, ...grouping };
  }

  private topOf(plan: Plan & { kind: 'top' }): Relation {
    const { columns, limit } = plan;
    const terms = this.sumOf(plan.input);
    const partition = [...new Set(plan.partition)];
    const rank = columns.length - 1;
    const ties = plan.input.columns.map((_, column): SortKey => ({ column, descending: false, nullsFirst: false }));
    const order = [...plan.order, ...ties].filter(
      ({ column }, index, all) =>
        !partition.includes(column) && all.findIndex((other) => other.column === column) === index,
    );
    const keys = [limit === 1 ? partition : [...partition, rank], ...listOf(keyOfSum(terms))];
    const slicing = slicingOfSum(terms, partition);
    return { kind: 'top', name: 'top', terms, columns, partition, order, limit, keys, slicing };
  }
}

const listOf = <T>(item: T | null): T[] => (item === null ? [] : [item]);

function multiply(left: Term, right: Term): Term {
  const atoms = [...left.atoms, ...right.atoms];
  const joined = atoms.filter(({ relation }) => relation.kind !== 'unit');
  return {
    sign: left.sign === right.sign ? 1 : -1,
    atoms: joined.length > 0 ? joined : atoms.slice(0, 1),
    conditions: [...left.conditions, ...right.conditions],
    columns: [...left.columns, ...right.columns],
    values: [[]],
  };
}

/** Rewrites an expression over a term's columns as one over its variables. */
function over(term: Term, expression: Expression): Expression {
  const result = substitute(expression, ({ index }) => term.columns[index]);
  if (variableOf(result) === null && sizeOf(result) > MAX_EXPRESSION_NODES) {
    throw new Refusal('too-large', `An expression has over ${MAX_EXPRESSION_NODES} parts once its views are expanded.`);
  }
  return result;
}

const sizes = new WeakMap<Expression, number>();

function sizeOf(expression: Expression): number {
  if (expression.kind !== 'call') return 1;
  const size = sizes.get(expression) ?? expression.operands.reduce((sum, operand) => sum + sizeOf(operand), 1);
  sizes.set(expression, size);
  return size;
}
