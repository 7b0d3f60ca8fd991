/**
 * Turns a correlated subquery into a join. Its rows for all outer rows are computed at once, each
 * carrying *links* that say which outer rows it belongs to; the links join every grouping key and
 * partition on the way up. An equality with the outer query is a link as it stands. Any other use of an
 * outer column brings in the *domain*: the distinct values of the outer columns that the subquery reads.
 */

import { domainOf } from './domain.js';
import { idsOf, readsAny, readsOnly, TRUE, type Variable, variableFor } from './expression.js';
import { and, compare, conjunctsOf, equalSides, replacing, same, substitute } from './logic.js';
import type { Expression } from './plan.js';
import {
  aggregate,
  correlation,
  expressionsOf,
  extend,
  filter,
  mapCalls,
  outerJoin,
  product,
  project,
  type Relation,
  top,
  union,
} from './relation.js';

interface Link {
  outer: Expression;
  inner: Variable;
  nullsMatch: boolean;
}

interface Unnested {
  relation: Relation;
  links: Link[];
  /** Its own copies of the outer columns, once it has been joined to the domain. */
  copies: Variable[] | null;
}

const holds = ({ outer, inner, nullsMatch }: Link): Expression =>
  nullsMatch ? same(outer, inner) : compare('=', outer, inner);

/**
 * `inner` without its reads of `outer`, and the condition on which the two then join.
 * The domain is drawn from `outer`, which may have more rows than the join will.
 */
export function unnest(inner: Relation, outer: Relation): { relation: Relation; on: Expression } {
  const read = correlation(inner, outer);
  if (read.length === 0) return { relation: inner, on: TRUE };
  const { relation, links } = new Unnester(read, outer).visit(inner);
  return { relation, on: and(links.map(holds)) };
}

class Unnester {
  private readonly ids: Set<number>;

  constructor(
    private readonly read: Variable[],
    private readonly outer: Relation,
  ) {
    this.ids = idsOf(read);
  }

  visit(node: Relation): Unnested {
    if (!this.read.some((column) => node.free.has(column.index))) return { relation: node, links: [], copies: null };
    if (node.kind === 'filter') return this.visitFilter(this.visit(node.input), node.predicate);
    if (node.kind === 'product') {
      const [left, right] = [this.visit(node.left), this.visit(node.right)];
      const links = [...left.links, ...right.links];
      return { relation: product(left.relation, right.relation), links, copies: left.copies ?? right.copies };
    }
    if ('on' in node) {
      const [left, right] = [this.withDomain(this.visit(node.left)), this.visit(node.right)];
      const on = this.local(and([node.on, ...right.links.map(holds)]), left);
      return { ...left, relation: outerJoin(node.kind, left.relation, right.relation, on) };
    }
    if (node.kind === 'union') {
      const inputs = node.inputs.map((input) => {
        const { relation, copies } = this.withDomain(this.visit(input));
        return project(relation, [...input.columns, ...copies]);
      });
      const copies = this.read.map((column) => variableFor(column));
      return { relation: union(inputs, [...node.columns, ...copies]), links: this.linksTo(copies), copies };
    }
    if (!('input' in node) || node.kind === 'negate') throw new Error(`a ${node.kind} cannot be correlated`);

    let input = this.visit(node.input);
    if (!input.copies && expressionsOf(node).some((value) => readsAny(value, this.ids))) input = this.withDomain(input);
    const carried = input.links.map((link) => link.inner);
    const local = (value: Expression): Expression => this.local(value, input);
    if (node.kind === 'project') {
      return {
        ...input,
        relation: project(input.relation, [...node.values.map(local), ...carried], [...node.columns, ...carried]),
      };
    }
    if (node.kind === 'top') {
      const rank = node.columns[node.columns.length - 1];
      return { ...input, relation: top(input.relation, [...carried, ...node.partition], node.order, node.limit, rank) };
    }
    const calls = mapCalls(node.calls, local);
    return {
      ...input,
      relation: aggregate(input.relation, [...carried, ...node.keys.map(local)], calls, [...carried, ...node.columns]),
    };
  }

  private visitFilter(input: Unnested, predicate: Expression): Unnested {
    const conjuncts = conjunctsOf(predicate);
    const isCorrelated = (value: Expression): boolean => readsAny(value, this.ids);
    const equalities = conjuncts.filter(isCorrelated).map((conjunct) =>
      equalSides(
        conjunct,
        (side) => readsOnly(side, this.ids),
        (side) => !isCorrelated(side),
      ),
    );
    if (input.copies || !equalities.every((sides) => sides !== null)) {
      const joined = input.copies ? input : this.withDomain(input);
      return { ...joined, relation: filter(joined.relation, this.local(predicate, joined)) };
    }
    const links = equalities.map(({ first, second, nullsMatch }) => ({
      outer: first,
      inner: variableFor(second),
      nullsMatch,
    }));
    const rest = filter(input.relation, and(conjuncts.filter((conjunct) => !isCorrelated(conjunct))));
    const relation = extend(
      rest,
      equalities.map((sides) => sides.second),
      links.map((link) => link.inner),
    );
    return { relation, links: [...input.links, ...links], copies: null };
  }

  /** The same rows, linked to the outer query through copies of its columns alone. */
  private withDomain({ relation, links, copies: held }: Unnested): Unnested & { copies: Variable[] } {
    const copies = held ?? this.read.map((column) => variableFor(column));
    const joined = held ? relation : product(domainOf(this.outer, this.read, copies), relation);
    const others = and(links.filter((link) => !copies.includes(link.inner)).map(holds));
    return {
      relation: filter(joined, substitute(others, replacing(this.read, copies))),
      links: this.linksTo(copies),
      copies,
    };
  }

  private linksTo(copies: Variable[]): Link[] {
    return copies.map((inner, i) => ({ outer: this.read[i], inner, nullsMatch: true }));
  }

  private local(value: Expression, { copies }: Unnested): Expression {
    return copies ? substitute(value, replacing(this.read, copies)) : value;
  }
}
