import { fingerprint, idsOf, readsAny, variablesOf, withoutRepeats } from './expression.js';
import { replacing, substitute } from './logic.js';
import type { Expression } from './plan.js';
import { type Ranking, ranked, type SortTerm } from './ranking.js';
import { distinct, type Relation, rowNumber } from './relation.js';

/** The rows after HAVING, with the expressions that later steps need, each step restating them over its own result. */
export class SelectedRows {
  constructor(
    public relation: Relation,
    public values: Expression[],
    public order: SortTerm[],
    private distinctOn: Expression[],
  ) {}

  number(rankings: Ranking[]): void {
    const allRanks = idsOf(rankings.map(({ rank }) => rank));
    const isPlain = this.values.map((value) => !readsAny(value, allRanks));
    let waiting = rankings;
    while (waiting.length > 0) {
      const [ranking, ...rest] = waiting;
      const ranks = idsOf(waiting.map(({ rank }) => rank));
      const later = [...this.order, ...rest.flatMap(({ order }) => order)].map((term) => term.value);
      const plain = this.values.filter((_, i) => isPlain[i]);
      const wanted = [
        ...plain,
        ...this.values,
        ...this.distinctOn,
        ...later,
        ...rest.flatMap(({ partition }) => partition),
      ];
      const whole = wanted.filter((value) => !readsAny(value, ranks));
      const parts = [...variablesOf(wanted.filter((value) => readsAny(value, ranks))).values()].filter(
        (column) => !ranks.has(column.index),
      );
      const { relation, columnFor } = ranked(this.relation, [...whole, ...parts], ranking);
      const moved = replacing(parts, parts.map(columnFor));
      const restate = (value: Expression): Expression =>
        readsAny(value, ranks) ? substitute(value, moved) : columnFor(value);
      this.moveTo(relation, restate);
      waiting = rest.map((next) => ({
        ...next,
        partition: next.partition.map(restate),
        order: restated(next.order, restate),
      }));
    }
  }

  dropRepeats(): void {
    const keys = withoutRepeats(this.values);
    const relation = distinct(this.relation, keys);
    const columns = new Map(keys.map((key, i) => [fingerprint(key), relation.columns[i]]));
    this.moveTo(relation, (value) => columns.get(fingerprint(value)) as Expression);
  }

  keepFirst(): void {
    const { relation, columnFor } = ranked(this.relation, this.values, {
      partition: this.distinctOn,
      order: this.order,
      limit: 1,
      rank: rowNumber(),
    });
    this.moveTo(relation, columnFor);
  }

  private moveTo(relation: Relation, restate: (value: Expression) => Expression): void {
    this.relation = relation;
    this.values = this.values.map(restate);
    this.distinctOn = this.distinctOn.map(restate);
    this.order = restated(this.order, restate);
  }
}

const restated = (order: SortTerm[], restate: (value: Expression) => Expression): SortTerm[] =>
  order.map((term) => ({ ...term, value: restate(term.value) }));
