/** row_number(), DISTINCT ON and LIMIT: the three ways to ask for a `top`. */
import type { FuncCall, Node, SelectStmt, WindowDef } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { bindOperand, bindValue } from './bind-expression.js';
import { typed } from './casts.js';
import {
  BIGINT,
  exactValue,
  FALSE,
  fingerprint,
  integer,
  isLiteral,
  type Variable,
  variableFor,
  withoutRepeats,
} from './expression.js';
import { compare } from './logic.js';
import type { Expression } from './plan.js';
import { at, refuse } from './refuse.js';
import { filter, project, type Relation, rowNumber, top } from './relation.js';
import type { Environment, Scope } from './scope.js';
import { allowOnly, bodyOf } from './syntax.js';
import { isInteger } from './types.js';

export interface SortTerm {
  value: Expression;
  descending: boolean;
  nullsFirst: boolean;
}

export interface Ranking {
  partition: Expression[];
  order: SortTerm[];
  limit: number | null;
  rank: Variable;
}

export function bindSortTerms(nodes: Node[] | undefined, bind: (node: Node) => Expression): SortTerm[] {
  return (nodes ?? []).map((item) => {
    const syntax = bodyOf('SortBy', item);
    if (syntax.useOp) at(item, () => refuse('ORDER BY … USING is not supported'));
    const value = at(item, () => bind(syntax.node as Node));
    const descending = syntax.sortby_dir === 'SORTBY_DESC';
    const isDefault = syntax.sortby_nulls === 'SORTBY_NULLS_DEFAULT' || !value.nullable;
    return { value, descending, nullsFirst: isDefault ? descending : syntax.sortby_nulls === 'SORTBY_NULLS_FIRST' };
  });
}

/**
 * Numbers the rows, and gives back the `carried` values as columns of the result. They come first in
 * the input of the `top`, so it is they, in their order, that break ties.
 */
export function ranked(
  input: Relation,
  carried: Expression[],
  ranking: Ranking,
): { relation: Relation; columnFor: (value: Expression) => Variable } {
  const values = withoutRepeats([...carried, ...ranking.partition, ...ranking.order.map((term) => term.value)]);
  const columns = new Map(values.map((value) => [fingerprint(value), variableFor(value)]));
  const columnFor = (value: Expression): Variable => columns.get(fingerprint(value)) as Variable;
  const partition = withoutRepeats(ranking.partition.map(columnFor));
  const settled = new Set(partition);
  const order = ranking.order
    .map(({ value, descending, nullsFirst }) => ({ column: columnFor(value), descending, nullsFirst }))
    .filter(({ column }) => !settled.has(column) && settled.add(column));
  const relation = top(project(input, values, [...columns.values()]), partition, order, ranking.limit, ranking.rank);
  return { relation, columnFor };
}

/** Collects the row_number() calls of one SELECT. */
export class Windows {
  private readonly named = new Map<string, WindowDef>();
  private readonly found = new Map<string, Ranking>();

  constructor(
    private readonly scope: Scope,
    definitions: Node[] = [],
  ) {
    for (const definition of definitions.map((node) => bodyOf('WindowDef', node))) {
      at(definition, () => {
        if (this.named.has(definition.name ?? '')) refuse(`window ${quoted(definition.name)} is defined twice`);
        this.named.set(definition.name ?? '', this.resolved({ ...definition, name: undefined }));
      });
    }
  }

  get rankings(): Ranking[] {
    return [...this.found.values()];
  }

  rowNumber(syntax: FuncCall): Variable {
    if (!syntax.over || syntax.args) refuse('row_number takes no arguments, and needs OVER (…)');
    allowOnly(syntax, 'funcname', 'funcformat', 'over');
    const { partitionClause = [], orderClause } = this.resolved(syntax.over);
    const bind = (node: Node): Expression => bindValue({ ...this.scope, clause: 'a window' }, node);
    const [partition, order] = [partitionClause.map(bind), bindSortTerms(orderClause, bind)];
    const key = JSON.stringify([
      partition.map(fingerprint),
      order.map((term) => ({ ...term, value: fingerprint(term.value) })),
    ]);
    const ranking = this.found.get(key) ?? { partition, order, limit: null, rank: rowNumber() };
    this.found.set(key, ranking);
    return ranking.rank;
  }

  private resolved(window: WindowDef): WindowDef {
    const hasFrame = (window.frameOptions ?? 0) & 1;
    if (hasFrame) refuse('a window frame is not supported: it has no effect on row_number()');
    const name = window.name ?? window.refname;
    if (name === undefined) return window;
    const base = this.named.get(name) ?? refuse(`window ${quoted(name)} does not exist`);
    if (window.partitionClause || (window.orderClause && base.orderClause))
      refuse(`window ${quoted(name)} can only be given an ORDER BY that it lacks`);
    return { partitionClause: base.partitionClause, orderClause: window.orderClause ?? base.orderClause };
  }
}

function bindCount(environment: Environment, clause: string, node: Node | undefined): number | null {
  if (!node) return null;
  return at(node, () => {
    const value = typed(bindOperand({ environment, clause, fields: [] }, node), BIGINT);
    if (isLiteral(value, null)) return null;
    const count = (isInteger(value.type) ? exactValue(value) : null) ?? -1n;
    return count >= 0n && count < 2n ** 31n
      ? Number(count)
      : refuse(`${clause} needs a constant whole number from 0 to ${2 ** 31 - 1}`);
  });
}

/** Applies LIMIT and OFFSET to the values. A view's rows have no order, so without them ORDER BY changes nothing. */
export function limited(
  environment: Environment,
  syntax: SelectStmt,
  input: Relation,
  values: Expression[],
  order: SortTerm[],
): { relation: Relation; values: Expression[] } {
  if (syntax.limitOption === 'LIMIT_OPTION_WITH_TIES')
    at(syntax.limitCount, () => refuse('WITH TIES is not supported'));
  const count = bindCount(environment, 'LIMIT', syntax.limitCount);
  const offset = bindCount(environment, 'OFFSET', syntax.limitOffset) ?? 0;
  if (count === 0) return { relation: filter(input, FALSE), values };
  if (count === null && offset === 0) return { relation: input, values };
  const rank = rowNumber();
  const { relation, columnFor } = ranked(input, values, { partition: [], order, limit: count && count + offset, rank });
  return {
    relation: offset > 0 ? filter(relation, compare('<', integer(offset), rank)) : relation,
    values: values.map(columnFor),
  };
}
