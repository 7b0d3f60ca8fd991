/**
 * The form in which queries are differentiated. A linear query is a sum of terms, and a term is a
 * product of atoms that join by sharing variables. Whatever is not linear is a relation of its own:
 * it takes a sum of terms, and is an atom in the terms that read it.
 */
import type { Column, TableSchema } from '../rows/types.js';
import type { Expression, SortKey } from '../sql/plan.js';
import { reference, substitute, type Variable } from './expression.js';

/** One use of a relation. A self-join has two atoms, and each is differentiated as its own input. */
export interface Atom {
  relation: Relation;
  /** One for each column. */
  variables: Variable[];
  /** Functions of those, named so that they can be joined and grouped on. */
  computed: { variable: Variable; value: Expression }[];
}

/** Exact, non-null factors to multiply a row's count by. Null stands for zero. */
export type Product = Expression[] | null;

export interface Term {
  sign: 1 | -1;
  atoms: Atom[];
  conditions: Expression[];
  columns: Expression[];
  /** What is summed for each distinct `columns`. The first is the count. */
  values: Product[];
}

/** How an aggregate's column comes from its input's `values` and `arguments` (the columns after the keys). */
export type Measure =
  | { fn: 'count'; value: number }
  /** NULL when the value `present` is 0. */
  | { fn: 'sum'; value: number; present: number }
  | { fn: 'floatSum'; argument: number; present: number }
  | { fn: 'min' | 'max' | 'countDistinct'; argument: number };

/** The rows with one value in `column` vanish together when that slice of `table` expires, and no others change. */
export interface Slicing {
  table: TableSchema;
  column: number;
}

export type Relation = {
  name: string;
  columns: Column[];
  /** Sets of columns that identify a row. A relation with a key holds no row twice. */
  keys: number[][];
  slicing: Slicing | null;
} & (
  | { kind: 'table'; table: TableSchema }
  | { kind: 'unit' }
  | { kind: 'sum'; terms: Term[] }
  | { kind: 'aggregate'; terms: Term[]; keyCount: number; measures: Measure[] }
  /** `order` is total: it names every column outside the partition. */
  | { kind: 'top'; terms: Term[]; partition: number[]; order: SortKey[]; limit: number | null }
);

export type RelationOf<Kind extends Relation['kind']> = Extract<Relation, { kind: Kind }>;

export const variablesOf = (atoms: Atom[]): Set<Variable> =>
  new Set(atoms.flatMap((atom) => [...atom.variables, ...atom.computed.map(({ variable }) => variable)]));

export const factorsOf = (term: Term): Expression[] => term.values.flatMap((product) => product ?? []);

/** The name and type of a variable, from the first atom that has it. */
export function columnOf(atoms: Atom[], variable: Variable): Column {
  for (const { relation, variables, computed } of atoms) {
    if (variables.includes(variable)) return relation.columns[variables.indexOf(variable)];
    const value = computed.find((entry) => entry.variable === variable)?.value;
    if (value) return { name: 'computed', type: value.type, nullable: value.nullable };
  }
  throw new Error(`variable ${variable} belongs to no atom`);
}

export const referenceTo = (atoms: Atom[], variable: Variable): Expression =>
  reference(variable, columnOf(atoms, variable));

export function renameVariable(term: Term, from: Variable, to: Variable): Term {
  const rename = (variable: Variable): Variable => (variable === from ? to : variable);
  const rewrite = (expression: Expression): Expression =>
    substitute(expression, (column) => ({ ...column, index: rename(column.index) }));
  return {
    sign: term.sign,
    atoms: term.atoms.map(({ relation, variables, computed }) => ({
      relation,
      variables: variables.map(rename),
      computed: computed.map(({ variable, value }) => ({ variable: rename(variable), value: rewrite(value) })),
    })),
    conditions: term.conditions.map(rewrite),
    columns: term.columns.map(rewrite),
    values: term.values.map((product) => product?.map(rewrite) ?? null),
  };
}

/** Splits atoms into the groups that variables outside `bound`, or conditions on such variables, tie together. */
export function components(atoms: Atom[], links: Variable[][], bound: ReadonlySet<Variable>): Atom[][] {
  let groups = atoms.map((atom) => [atom]);
  for (const link of [...links, ...[...variablesOf(atoms)].map((variable) => [variable])]) {
    const free = link.filter((variable) => !bound.has(variable));
    const tied = groups.filter((group) => free.some((variable) => variablesOf(group).has(variable)));
    if (tied.length > 1) groups = [tied.flat(), ...groups.filter((group) => !tied.includes(group))];
  }
  return groups.map((group) => atoms.filter((atom) => group.includes(atom)));
}
