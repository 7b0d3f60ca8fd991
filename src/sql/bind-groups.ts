/** GROUP BY and the aggregates above it. Calls are collected as the clauses are bound; `build` comes last. */
import type { FuncCall, Node } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { asCount, group, plainCall, resultOf } from './aggregates.js';
import { arithmetic, expectNumber, mean } from './arithmetic.js';
import { bindCondition, bindValue, isAggregate } from './bind-expression.js';
import {
  fingerprint,
  idsOf,
  integer,
  literal,
  type Variable,
  variable,
  variableFor,
  variablesOf,
} from './expression.js';
import { withLookups } from './lookups.js';
import type { AggregateCall, Expression } from './plan.js';
import { at, refuse } from './refuse.js';
import { project, type Relation, union } from './relation.js';
import { type Field, findField, type Groups, isStar, type Scope } from './scope.js';
import { allowOnly, namesOf } from './syntax.js';

/** Whether the syntax holds an aggregate of this query, and not of a subquery. */
export function hasAggregate(syntax: unknown): boolean {
  if (typeof syntax !== 'object' || syntax === null || 'SelectStmt' in syntax) return false;
  return ('FuncCall' in syntax && isAggregate(syntax.FuncCall as FuncCall)) || Object.values(syntax).some(hasAggregate);
}

/** The fields of the syntax tree that say only where something stands in the text. */
const PLACE_FIELD = /location$|list_(start|end)$/;

/** Equal for expressions that are written alike, however their columns are qualified. */
export function spelling(fields: Field[], node: Node): string {
  return JSON.stringify(node, (key, value) => {
    if (PLACE_FIELD.test(key)) return undefined;
    if (key === 'subselect')
      return JSON.stringify(value, (inner, part) => (PLACE_FIELD.test(inner) ? undefined : part));
    return key === 'ColumnRef' && !isStar(value)
      ? (findField(fields, namesOf(value.fields))?.value.index ?? value)
      : value;
  });
}

export class GroupBinder implements Groups {
  private readonly below: Scope & { lookups: Relation[] };
  private readonly keys: { value: Expression; output: Variable }[] = [];
  private readonly keyBySpelling = new Map<string, number>();
  private readonly sets: number[][];
  private readonly calls = new Map<string, { call: AggregateCall; output: Variable }>();
  private readonly callsByResult = new Map<number, AggregateCall>();
  /** For each key that GROUPING asks about, a column that is 1 in the sets that leave the key out. */
  private readonly absences = new Map<number, Variable>();
  private readonly groupsHaveRows: boolean;

  /** A key is syntax, or a column that came from a `*`. */
  constructor(scope: Scope, sets: (Node | Field)[][]) {
    this.below = { ...scope, clause: 'GROUP BY', lookups: [] };
    this.sets = sets.map((set) => [...new Set(set.map((key) => this.addKey(key)))].sort((a, b) => a - b));
    this.groupsHaveRows = this.sets.every((set) => set.length > 0);
    for (const [position, { output }] of this.keys.entries())
      output.nullable ||= this.sets.some((set) => !set.includes(position));
  }

  private addKey(key: Node | Field): number {
    const written =
      'value' in key ? JSON.stringify({ ColumnRef: key.value.index }) : at(key, () => spelling(this.below.fields, key));
    if (!this.keyBySpelling.has(written)) {
      const value = 'value' in key ? key.value : bindValue(this.below, key);
      this.keyBySpelling.set(written, this.keys.push({ value, output: variableFor(value) }) - 1);
    }
    return this.keyBySpelling.get(written) as number;
  }

  private positionOf(node: Node): number {
    return this.keyBySpelling.get(spelling(this.below.fields, node)) ?? -1;
  }

  key(node: Node): Variable | undefined {
    return 'A_Const' in node ? undefined : this.keys[this.positionOf(node)]?.output;
  }

  column(field: Field): Variable {
    const key = this.keys.find(({ value }) => value.kind === 'column' && value.index === field.value.index);
    return key?.output ?? refuse(`column ${quoted(field.name)} must be in GROUP BY or inside an aggregate`);
  }

  aggregate(name: string, syntax: FuncCall): Expression {
    allowOnly(syntax, 'funcname', 'funcformat', 'args', 'agg_star', 'agg_distinct', 'agg_filter');
    const { args = [], agg_star: star, agg_distinct: isDistinct } = syntax;
    if (star ? name !== 'count' : args.length !== 1) refuse(`${name} takes one argument`);
    if (isDistinct && (name === 'sum' || name === 'avg'))
      refuse(`${name}(DISTINCT …) is not supported: select DISTINCT in a subquery`);
    const scope = { ...this.below, clause: 'another aggregate' };
    const argument = star ? null : bindValue(scope, args[0]);
    const filter = bindCondition(scope, syntax.agg_filter, 'FILTER');
    const read = [...variablesOf(argument ? [argument, filter] : [filter]).keys()];
    const own = idsOf([
      ...scope.fields.map((field) => field.value),
      ...scope.lookups.flatMap((lookup) => lookup.columns),
    ]);
    if (read.length > 0 && !read.some((id) => own.has(id)))
      refuse('an aggregate of only the columns of an outer query is not supported');

    const add = (fn: AggregateCall['fn']): Variable =>
      this.addCall(plainCall(fn, argument, filter, this.groupsHaveRows));
    if (name === 'min' || name === 'max') return add(name);
    if (name === 'count') return add(isDistinct ? 'countDistinct' : 'count');
    expectNumber(argument as Expression, name);
    return name === 'sum' ? add('sum') : mean(add('sum'), add('count'));
  }

  plainest(value: Expression): Expression {
    const callOf = (result: Expression): AggregateCall | undefined =>
      result.kind === 'column' ? this.callsByResult.get(result.index) : undefined;
    const count = value.type.kind === 'bigint' ? asCount(value, callOf) : null;
    return count ? this.addCall(count) : value;
  }

  private addCall(call: AggregateCall): Variable {
    const key = [call.fn, call.argument && fingerprint(call.argument), call.filter && fingerprint(call.filter)].join(
      ' ',
    );
    const entry = this.calls.get(key) ?? { call, output: resultOf(call, this.groupsHaveRows) };
    this.calls.set(key, entry);
    this.callsByResult.set(entry.output.index, call);
    return entry.output;
  }

  grouping(keys: Node[]): Expression {
    return keys
      .map((node): Expression => {
        const position = this.positionOf(node);
        if (position < 0) refuse('the arguments of GROUPING must be in GROUP BY');
        if (!this.absences.has(position)) this.absences.set(position, variable({ ...integer(0), name: 'grouping' }));
        return this.absences.get(position) as Variable;
      })
      .reduce((bits, bit) => arithmetic('+', arithmetic('*', bits, integer(2)), bit));
  }

  build(rows: Relation): Relation {
    const input = withLookups(rows, this.below.lookups);
    const calls = [...this.calls.values()];
    const columns = [...[...this.keys, ...calls].map(({ output }) => output), ...this.absences.values()];
    const branches = this.sets.map((set) => {
      const grouped = group(
        input,
        set.map((position) => this.keys[position].value),
        calls.map(({ call }) => call),
      );
      const keys = this.keys.map(
        ({ value }, position) => grouped.columns[set.indexOf(position)] ?? literal(value.type, null),
      );
      const absences = [...this.absences.keys()].map((position) => integer(Number(!set.includes(position))));
      return project(
        grouped,
        [...keys, ...grouped.columns.slice(set.length), ...absences],
        this.sets.length > 1 ? undefined : columns,
      );
    });
    return branches.length > 1 ? union(branches, columns) : branches[0];
  }
}
