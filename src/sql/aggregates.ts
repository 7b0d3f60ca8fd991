/** Aggregate calls in their plainest form, and the relation that computes them for one set of keys. */
import type { SqlType } from '../rows/types.js';
import { widened } from './arithmetic.js';
import {
  BIGINT,
  FALSE,
  fingerprint,
  integer,
  isLiteral,
  operandsOf,
  TRUE,
  type Variable,
  variable,
  variableFor,
} from './expression.js';
import { and, asTest, coalesce, not, or } from './logic.js';
import { orNullRow } from './lookups.js';
import type { AggregateCall, Expression } from './plan.js';
import { aggregate, distinct, project, type Relation } from './relation.js';
import { isInteger } from './types.js';

/** Each branch may nest the condition one level deeper. */
const MAX_INDICATING_PARTS = 17;

const isCount = ({ fn }: AggregateCall): boolean => fn === 'count' || fn === 'countDistinct';

/** The condition under which a value is 1, if it is otherwise 0. */
function indicated(value: Expression): Expression | null {
  if (!isInteger(value.type)) return null;
  const [source] = operandsOf(value, 'cast') ?? [];
  if (source)
    return source.type.kind === 'boolean' && !source.nullable ? source : value.nullable ? null : indicated(source);
  const branches = operandsOf(value, 'case');
  return branches && branches.length <= MAX_INDICATING_PARTS ? indicatedByCase(branches) : null;
}

function indicatedByCase([first, then, ...rest]: Expression[]): Expression | null {
  if (!then) return isLiteral(first, '1') ? TRUE : isLiteral(first, '0') ? FALSE : null;
  const otherwise = indicatedByCase(rest);
  if (otherwise && isLiteral(then, '1')) return or([first, otherwise]);
  return otherwise && isLiteral(then, '0') && !first.nullable ? and([not(first), otherwise]) : null;
}

/** The one count that an expression over aggregates comes to, if there is one. `callOf` knows the aggregates' results. */
export function asCount(
  value: Expression,
  callOf: (result: Expression) => AggregateCall | undefined,
): AggregateCall | null {
  const [sum, fallback, more] = operandsOf(value, 'coalesce') ?? [];
  const summed = sum && !more && isLiteral(fallback, '0') ? callOf(sum) : undefined;
  if (summed?.fn === 'sum' && summed.argument && isInteger(summed.argument.type) && isLiteral(summed.argument, '1'))
    return { fn: 'count', argument: null, filter: summed.filter };
  const [all, some] = (operandsOf(value, '-') ?? []).map(callOf);
  const countsRows = [all, some].every((call) => call?.fn === 'count' && !call.argument);
  if (!countsRows || all?.filter || !some?.filter || some.filter.nullable) return null;
  return { fn: 'count', argument: null, filter: not(some.filter) };
}

/** `filter` is TRUE where there is none. A sum is a count only where its group cannot be empty. */
export function plainCall(
  fn: AggregateCall['fn'],
  argument: Expression | null,
  filter: Expression,
  groupsHaveRows: boolean,
): AggregateCall {
  const test = asTest(filter);
  const isUnfiltered = isLiteral(test, true);
  if (fn === 'sum' && argument && groupsHaveRows && isUnfiltered) {
    const counted = isInteger(argument.type) && isLiteral(argument, '1') ? test : indicated(argument);
    if (counted) return plainCall('count', null, counted, true);
  }
  const [condition, then, otherwise, more] = (argument && operandsOf(argument, 'case')) ?? [];
  if (condition && !more && isLiteral(otherwise, null))
    return plainCall(fn, then, and([test, condition]), groupsHaveRows);
  return { fn, argument: fn === 'count' && !argument?.nullable ? null : argument, filter: isUnfiltered ? null : test };
}

export function resultOf(call: AggregateCall, groupsHaveRows: boolean): Variable {
  if (isCount(call) || !call.argument) return variable({ name: 'count', type: BIGINT, nullable: false });
  const type: SqlType = call.fn === 'sum' ? widened(call.argument.type) : call.argument.type;
  const canOverflow = call.fn === 'sum' && type.kind === 'double';
  return variable({
    name: call.fn,
    type,
    nullable: !groupsHaveRows || call.argument.nullable || call.filter !== null || canOverflow,
  });
}

/** The keys, then the calls. With no keys there is a row even for no input. */
export function group(input: Relation, keys: Expression[], calls: AggregateCall[]): Relation {
  const grouped = groupsWithRows(input, keys, calls);
  if (keys.length > 0) return grouped;
  const total = orNullRow(grouped);
  return project(
    total,
    total.columns.map((column, i) => (isCount(calls[i]) ? coalesce([column, integer(0)]) : column)),
  );
}

function groupsWithRows(input: Relation, keys: Expression[], calls: AggregateCall[]): Relation {
  const columns = [...keys.map((key) => variableFor(key)), ...calls.map((call) => resultOf(call, true))];
  const [{ fn, argument, filter } = {} as AggregateCall] = calls;
  if (calls.length !== 1 || fn !== 'countDistinct' || !argument || filter)
    return aggregate(input, keys, calls, columns);
  const position = keys.findIndex((key) => fingerprint(key) === fingerprint(argument));
  const values = distinct(input, position < 0 ? [...keys, argument] : keys);
  const counted = values.columns.at(position) as Variable;
  const count: AggregateCall = { fn: 'count', argument: counted.nullable ? counted : null, filter: null };
  return aggregate(values, values.columns.slice(0, keys.length), [count], columns);
}
