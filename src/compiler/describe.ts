/** A program as text for people: its maps, then each stage with what a change costs in it. */
import { scaleOf } from '../rows/types.js';
import { decimalText } from '../rows/values.js';
import type { Expression, SortKey } from '../sql/plan.js';
import { conditionOf, primed } from './expression.js';
import { type MapSpec, mapsOf, type Program, type Stage, type Statement, type Step, type Trigger } from './program.js';

const INFIX = new Set(['and', 'or', '=', '<>', '<', '<=', '+', '-', '*', '/', '%', 'like', 'ilike']);

export function describeProgram({ view, stages, parts }: Program): string {
  const maps = stages.flatMap((stage) => (stage.kind === 'source' ? [stage.map] : mapsOf(stage)));
  const projections = parts.flatMap(({ projection }) => describeStage(projection, 'read'));
  const lines = [`VIEW ${view}`, '', 'maps: name[group | rest of key] → values', ...maps.map(describeMap), ''];
  return [...lines, ...stages.flatMap((stage) => describeStage(stage)), ...projections].join('\n');
}

function describeMap({ name, columns, groupWidth, keyWidth, values, state, sliceOf }: MapSpec): string {
  const names = primed(columns.map((column) => column.name));
  const key = [
    names.slice(0, groupWidth).join(', '),
    ...(keyWidth > groupWidth ? [names.slice(groupWidth, keyWidth).join(', ')] : []),
  ];
  const held = [...names.slice(keyWidth), ...new Set(values), ...state.map((column) => column.name)];
  return `  ${name}[${key.join(' | ').trim()}] → ${held.join(', ')}${sliceOf ? '    -- stored and dropped by slice' : ''}`;
}

function describeStage(stage: Stage, event = 'on'): string[] {
  const block = (title: string, ...lines: string[]): string[] => [title, ...lines.map((line) => `  ${line}`), ''];
  switch (stage.kind) {
    case 'source':
    case 'unit':
      return [];
    case 'sum':
      return [...stage.triggers.flatMap((trigger) => describeTrigger(trigger, stage, event)), ''];
    case 'store':
      return block(`on ${stage.input.name}`, `${stage.map.name} += change    -- O(1)`);
    case 'distinct':
      return block(`on ${stage.input.name}`, `${stage.name}: emit a row as its count leaves or reaches 0    -- O(1)`);
    case 'aggregate': {
      const names = stage.columns.slice(-stage.measures.length);
      const measures = stage.measures.map(({ fn }, index) => `${names[index].name} = ${fn}`).join(', ');
      const rescans = stage.measures.some(({ fn }) => fn === 'min' || fn === 'max');
      const cost = rescans ? 'O(1); O(values in the group) for a batch that removes an extreme' : 'O(1)';
      return block(`on ${stage.input.name}`, `${stage.name}: ${measures}    -- ${cost}`);
    }
    case 'top':
      return block(
        `on ${stage.input.name}`,
        `${stage.name}: first ${stage.limit ?? 'all'} of each group of ${stage.rows.name} by ${describeOrder(stage.order, stage.rows)}`,
        '-- O(limit) for each group in a batch; O(rows in the group) if a kept row goes and none replaces it',
      );
    case 'ranking': {
      const bound = 'map' in stage.settings ? `${stage.settings.map.name}.bound` : stage.settings.bound;
      const { columns, values } = stage.pairs;
      const names = [...columns.map(({ name }) => name), ...values, 'floor', '(shared - equal)'];
      const filters = stage.filters.map((filter) => ` and ${describeExpression(filter, names)}`).join('');
      return block(
        'on commit',
        `${stage.name}: first ${stage.limit} of each group of ${stage.pairs.name} by ${describeOrder(stage.order, stage.pairs)}`,
        `  where shared = popcount(${stage.partitionBits.map.name} & ${stage.memberBits.map.name}) > 0 and shared - equal <= ${bound}${filters}`,
        '-- O(1) for each changed pair, and O(limit) popcounts for each group; a pair that fails sleeps until it could pass',
      );
    }
  }
}

function describeOrder(order: SortKey[], map: MapSpec): string {
  const names = [...map.columns.map(({ name }) => name), ...map.values];
  const unique = order.filter(({ column }, index) => order.findIndex((key) => key.column === column) === index);
  return unique.map(({ column, descending }) => names[column] + (descending ? ' desc' : '')).join(', ');
}

function describeTrigger(
  { input, binds, computed, statements, names, nets }: Trigger,
  { name: output, sliceOf }: Stage,
  event: string,
): string[] {
  const show = (expression: Expression): string => describeExpression(expression, names);
  const where = (conditions: Expression[]): string =>
    conditions.length ? ` if ${conditions.map(show).join(' and ')}` : '';

  const describeStep = ({ map, lookup, binds, conditions, range }: Step, depth: number): string => {
    const given = lookup.map((variable) => (variable === null ? 'every slice' : names[variable])).join(', ');
    const found = binds.map(({ variable }) => names[variable]).join(', ');
    const side = range && `${range.above ? '>' : '<'}${range.inclusive ? '=' : ''}`;
    const summed = range ? ` summed where ${map.columns.at(-1)?.name} ${side} ${show(range.limit)}` : '';
    return `for m${depth + 1}${found && `(${found})`} in ${map.name}[${given}]${summed}${where(conditions)}`;
  };

  const describeStatement = (statement: Statement): string[] => {
    const { target, steps, columns, values, sign, conditions, onExpiry } = statement;
    const sums = values.map((value) => {
      const stored = value?.offsets.flatMap((offset, depth) => {
        const { map } = steps[depth];
        return offset === null ? [] : [`m${depth + 1}.${map.values[offset - map.columns.length]}`];
      });
      return value
        ? [
            'Δ',
            ...(stored ?? []),
            ...value.factors.map((factor) =>
              factor.kind === 'call' && INFIX.has(factor.operator) ? `(${show(factor)})` : show(factor),
            ),
          ].join(' × ')
        : '0';
    });
    const assignment = `${target?.name ?? output}[${columns.map(show).join(', ')}] ${sign > 0 ? '+=' : '-='} ${sums.join(', ')}`;
    const cost = steps.flatMap(costOf).join(' × ') || '1';
    const unit = statement.gather ? ' for each batch' : '';
    const expires = onExpiry && (target || !sliceOf) ? '; expiry runs it too' : '';
    const gathered = statement.gather ? describeStatement({ ...statement.gather, onExpiry: false }) : [];
    const heads = [...(conditions.length ? [where(conditions).trim()] : []), ...steps.map(describeStep)];
    const lines = [...heads, `${assignment}    -- O(${cost})${unit}${expires}`].map(
      (line, depth) => '  '.repeat(depth + 1) + line,
    );
    return [...gathered, ...lines];
  };

  return [
    `${event} ${input.name}(${binds.map(({ variable }) => names[variable]).join(', ')})${nets ? ', netted' : ''}`,
    ...computed.map(({ variable, value }) => `  let ${names[variable]} = ${show(value)}`),
    ...statements.flatMap(describeStatement),
  ];
}

function costOf({ map, lookup, range }: Step): string[] {
  const rows = range ? ['log rows'] : map.keyWidth > map.groupWidth ? ['matches'] : [];
  return [...(lookup[0] === null ? ['slices'] : []), ...rows];
}

function describeExpression(expression: Expression, names: Trigger['names']): string {
  if (expression.kind === 'column') return names[expression.index];
  if (expression.kind === 'literal') return describeLiteral(expression);
  const condition = conditionOf(expression);
  if (condition) return `[${describeExpression(condition, names)}]`;
  const { operator, type } = expression;
  const operands = expression.operands.map((operand) => {
    const text = describeExpression(operand, names);
    return INFIX.has(operator) && operand.kind === 'call' && INFIX.has(operand.operator) ? `(${text})` : text;
  });
  return INFIX.has(operator)
    ? operands.join(` ${operator} `)
    : `${operator === 'cast' ? type.kind : operator}(${operands.join(', ')})`;
}

function describeLiteral({ value, type }: Expression & { kind: 'literal' }): string {
  if (value === null) return 'NULL';
  if (type.kind === 'text') return JSON.stringify(value);
  if (type.kind === 'decimal') return decimalText(String(value), scaleOf(type));
  if (type.kind !== 'date' && type.kind !== 'timestamp') return String(value);
  return new Date(Number(value)).toISOString().slice(0, type.kind === 'date' ? 10 : undefined);
}
