/** Random expressions of a given type. */
import type { Choices } from './choices.js';
import { KINDS, type Kind, VALUES } from './schemas.js';

export interface Value {
  sql: string;
  kind: Kind;
}

export interface Place {
  values: Value[];
  /** Where subqueries are allowed. */
  subqueries?: {
    scalar(choices: Choices, kind: Kind): string;
    rows(choices: Choices, kinds: Kind[]): string;
  };
}

const COMPARISONS = ['=', '<', '<>', '<=', '>', '>=', '=', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM'];
const COMPARABLE: Partial<Record<Kind, Kind>> = {
  int: 'decimal',
  decimal: 'int',
  double: 'int',
  date: 'timestamp',
  timestamp: 'date',
};

export function constant(choices: Choices, kind: Kind): string {
  const text = choices.pick(VALUES[kind]);
  if (kind === 'int' || kind === 'decimal' || kind === 'boolean') return text.startsWith('-') ? `(${text})` : text;
  return kind === 'text' ? `'${text}'::text` : `'${text}'::${kind === 'double' ? 'float8' : kind}`;
}

/** Most often a kind of which there is a value at hand. */
export const kindAt = (choices: Choices, { values }: Place): Kind =>
  values.length === 0 || choices.percent(10) ? choices.pick(KINDS) : choices.pick(values).kind;

export function leaf(choices: Choices, { values }: Place, kind: Kind): string {
  const fitting = values.filter((value) => value.kind === kind);
  return fitting.length === 0 || choices.percent(12) ? constant(choices, kind) : choices.pick(fitting).sql;
}

export function expression(around: Choices, place: Place, kind: Kind, depth: number): string {
  const choices = around.part(kind);
  if (depth <= 0 || !choices.percent(45)) return leaf(choices, place, kind);
  const of = (other = kind): string => expression(choices, place, other, depth - 1);
  const arithmetic = (operators: string, other: Kind): string =>
    `(${of()} ${choices.pick([...operators])} ${of(choices.pick([kind, other]))})`;
  const particular: Record<Kind, (() => string)[]> = {
    int: [
      () => arithmetic('+-*/%', 'int'),
      () => arithmetic('+-*', 'int'),
      () => `(- ${of()})`,
      () => `abs(${of()})`,
      () => `(${of(choices.pick(['boolean', 'decimal', 'text', 'int']))})::int`,
    ],
    decimal: [
      () => arithmetic('+-*/%', 'int'),
      () => `round(${of()}, 1)`,
      () => `(${of(choices.pick(['int', 'decimal', 'double', 'text']))})::decimal(4, 1)`,
    ],
    double: [
      () => arithmetic('+-*/', 'decimal'),
      () => `(${of(choices.pick(['int', 'decimal']))})::float8`,
      () => `abs(${of()})`,
    ],
    text: [() => `(${of(choices.pick(['int', 'decimal', 'boolean', 'date']))})::text`],
    boolean: [() => predicate(choices, place, depth - 1)],
    date: [() => `(${of('timestamp')})::date`, () => `(${of()} + 1)`, () => `time_bucket('2 days', ${of()})`],
    timestamp: [
      () => `date_trunc('${choices.pick(['hour', 'day', 'week', 'minute'])}', ${of()})`,
      () => `time_bucket(INTERVAL '${choices.pick(['2 hours', '7 hours', '25 minutes'])}', ${of()})`,
      () =>
        `(${of(choices.pick([kind, 'date']))} ${choices.pick(['+', '-'])} INTERVAL '${choices.pick(['1 hour', '1 day'])}')`,
    ],
  };
  return choices.oneOf(
    [6, () => choices.pick(particular[kind])()],
    [
      2,
      () =>
        `CASE WHEN ${predicate(choices, place, depth - 1)} THEN ${of()}${choices.percent(70) ? ` ELSE ${of()}` : ''} END`,
    ],
    [2, () => `${choices.pick(['coalesce', 'coalesce', 'nullif', 'greatest', 'least'])}(${of()}, ${of()})`],
    [1, () => `CASE ${of('int')} WHEN 1 THEN ${of()} WHEN ${of('int')} THEN NULL ELSE ${of()} END`],
    [place.subqueries ? 3 : 0, () => `(${place.subqueries?.scalar(choices, kind)})`],
  );
}

export function predicate(around: Choices, place: Place, depth: number): string {
  const choices = around.part('predicate');
  const [kind, second] = [kindAt(choices, place), kindAt(choices, place)];
  const of = (other = kind): string => expression(choices, place, other, depth);
  const inner = (): string => predicate(choices, place, depth - 1);
  const not = (): string => choices.pick(['', 'NOT ']);
  const nested = depth > 0 ? 1 : 0;
  const { subqueries } = place;
  const sub = subqueries ? nested : 0;
  return `(${choices.oneOf(
    [8, () => `${of()} ${choices.pick(COMPARISONS)} ${of((choices.percent(15) && COMPARABLE[kind]) || kind)}`],
    [2, () => `${of()} IS ${not()}NULL`],
    [1, () => `${of()} ${not()}BETWEEN ${of()} AND ${of()}`],
    [1, () => `${of()} ${not()}IN (${of()}, '${choices.pick(VALUES[kind])}'${choices.percent(20) ? ', NULL' : ''})`],
    [
      1,
      () =>
        `${of('text')} ${not()}${choices.pick(['LIKE', 'ILIKE'])} '${choices.pick(['a%', '_', '%2', '_\\%', '%', ''])}'`,
    ],
    [1, () => `(${of()}, ${of(second)}) ${choices.pick(COMPARISONS)} (${of()}, ${of(second)})`],
    [4 * nested, () => `${inner()} ${choices.pick(['OR', 'AND'])} ${inner()}`],
    [nested, () => `NOT ${inner()}`],
    [nested, () => `${inner()} IS ${not()}${choices.pick(['TRUE', 'FALSE', 'UNKNOWN'])}`],
    [3 * sub, () => `${not()}EXISTS (${subqueries?.rows(choices, [kind])})`],
    [
      3 * sub,
      () =>
        `${of()} ${choices.pick(['IN', 'NOT IN', 'IN', 'NOT IN', '< ANY', '>= ALL'])} (${subqueries?.rows(choices, [kind])})`,
    ],
    [sub, () => `(${of()}, ${of(second)}) ${not()}IN (${subqueries?.rows(choices, [kind, second])})`],
    [2 * sub, () => `${of()} ${choices.pick(COMPARISONS)} (${subqueries?.scalar(choices, kind)})`],
  )})`;
}

export function aggregate(around: Choices, place: Place, kind: Kind): string {
  const choices = around.part('aggregate');
  const of = (other = kind): string => expression(choices, place, other, 1);
  // An aggregate of constants alone is fine, but one of outer columns alone would belong to the outer query.
  const calls = [() => `min(${of()})`, () => `max(${of()})`];
  if (kind === 'int' || kind === 'decimal' || kind === 'double')
    calls.unshift(
      () => `sum(${of()})`,
      () => `sum(${of()})`,
    );
  if (kind === 'decimal' || kind === 'double')
    calls.push(() => `avg(${of(kind === 'decimal' ? choices.pick([kind, 'int']) : kind)})`);
  if (kind === 'int') {
    calls.unshift(
      () => 'count(*)',
      () => 'count(*)',
      () => `count(${choices.pick(['', 'DISTINCT '])}${of(kindAt(choices, place))})`,
    );
    calls.push(() => `sum(CASE WHEN ${predicate(choices, place, 0)} THEN 1 ELSE 0 END)`);
  }
  return `${choices.pick(calls)()}${choices.percent(20) ? ` FILTER (WHERE ${predicate(choices, place, 0)})` : ''}`;
}
