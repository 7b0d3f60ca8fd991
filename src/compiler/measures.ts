/**
 * Splits aggregate calls into what is linear and what is not. Counts and exact sums become products of
 * factors, which a join can push into its helper maps. The rest need each argument value on its own.
 */
import { isExact } from '../rows/types.js';
import type { AggregateCall, Expression } from '../sql/plan.js';
import type { Measure } from './calculus.js';
import { call, flatten, indicator, integer, isNotNull, positionIn } from './expression.js';

export interface Measured {
  measures: Measure[];
  arguments: Expression[];
  values: Expression[][];
}

export function measure(calls: AggregateCall[]): Measured {
  const values: Expression[][] = [[]];
  const argumentValues: Expression[] = [];

  const measures = calls.map(({ fn, argument, filter }): Measure => {
    const factors = argument && isExact(argument.type) ? flatten(argument, '*') : argument ? [argument] : [];
    const filters = (filter ? flatten(filter, 'and') : []).map(indicator);
    const present = (): number =>
      positionIn(values, [
        ...filters,
        ...factors
          .filter(({ nullable }) => nullable)
          .map(isNotNull)
          .map(indicator),
      ]);

    if (fn === 'count' || !argument) return { fn: 'count', value: present() };
    if (fn === 'sum' && isExact(argument.type)) {
      return { fn, present: present(), value: positionIn(values, [...filters, ...factors.map(zeroIfNull)]) };
    }
    const position = positionIn(argumentValues, filter ? nullUnless(filter, argument) : argument);
    return fn === 'sum' ? { fn: 'floatSum', argument: position, present: present() } : { fn, argument: position };
  });
  return { measures, arguments: argumentValues, values };
}

const zeroIfNull = (value: Expression): Expression =>
  value.nullable ? call('coalesce', [value, integer(0, value.type)], value.type, false) : value;

const nullUnless = (filter: Expression, value: Expression): Expression =>
  call('case', [filter, value, { kind: 'literal', value: null, type: value.type, nullable: true }], value.type, true);
