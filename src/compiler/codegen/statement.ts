/**
 * JavaScript for a statement: one loop over the changed rows, with a nested loop for each step.
 *
 * It only reads maps and appends to `out`, and it never waits. A row that meets a group which is still
 * on disk has its output taken back and is listed in `missed`, to be run again once the group is loaded.
 */
import type { Expression } from '../../sql/plan.js';
import { variablesIn } from '../expression.js';
import type { Statement, Step, Summand, Trigger } from '../program.js';
import { CodeWriter } from './expressions.js';
import type { Source } from './source.js';

/** `(changes, out, missed, readers) => void`, with one `GroupReader` for each step. */
export function statementFunction(trigger: Trigger, statement: Statement): Source {
  const group = statement.gather && variablesIn(statement.gather.columns.slice(0, -1));
  const binds = group?.map((variable, offset) => ({ variable, offset })) ?? trigger.binds;
  const weight = group ? '1' : `words[at + ${trigger.input.columns.length}]`;
  const writer = new CodeWriter();
  const skipUnless = (conditions: Expression[]): string[] =>
    conditions.map((condition) => `if (!${writer.holds(condition)}) continue;`);

  const cells = [
    ...statement.columns.map((column) => writer.word(column)),
    ...statement.values.map((value) => (value ? summand(writer, value) : '0')),
  ];
  const names = cells.map((_, offset) => `cell${offset}`);
  const emit = [
    ...cells.map((cell, offset) => `const ${names[offset]} = ${cell};`),
    ...(statement.steps.length === 0 ? addToLastRow(names, statement.columns.length) : []),
    'const to = out.append(), emitted = out.words;',
    ...names.map((name, offset) => `emitted[to + ${offset}] = ${name};`),
  ];
  const loopsFrom = (depth: number): string[] => {
    const step = statement.steps[depth];
    return step ? loop(writer, step, depth, [...skipUnless(step.conditions), ...loopsFrom(depth + 1)]) : emit;
  };
  const loops = loopsFrom(0);
  const joins = statement.steps.length > 0;
  return writer.finish('changes, out, missed, readers', [
    'const { words, width, count } = changes;',
    ...statement.steps.map((_, depth) => `const reader${depth} = readers[${depth}], key${depth} = reader${depth}.key;`),
    ...statement.steps.map((_, depth) => `let isOpen${depth} = false;`),
    'for (let row = 0, at = 0; row < count; row++, at += width) {',
    ...binds.map(({ variable, offset }) => `const v${variable} = words[at + ${offset}];`),
    ...(group ? [] : trigger.computed).map(({ variable, value }) => `const v${variable} = ${writer.word(value)};`),
    ...skipUnless(statement.conditions),
    `const weight = ${statement.sign < 0 ? '0 - ' : ''}${weight};`,
    ...(joins ? ['const mark = out.count;', 'let waits = false;'] : []),
    ...loops,
    ...(joins ? ['if (waits) { out.count = mark; missed.copy(words, at); }'] : []),
    '}',
  ]);
}

/** A projection often makes neighbours equal, and adding them up here saves each a lookup later. */
function addToLastRow(cells: string[], columnCount: number): string[] {
  const cellOfLast = (offset: number): string => `out.words[last + ${offset}]`;
  const tests = cells.slice(0, columnCount).map((cell, offset) => `${cellOfLast(offset)} === ${cell}`);
  const sums = cells.map((cell, offset) => `${cellOfLast(offset)} = add(${cellOfLast(offset)}, ${cell});`);
  return [
    `const last = (out.count - 1) * ${cells.length};`,
    `if (${['last >= 0', ...tests.reverse()].join(' && ')}) {`,
    ...sums.slice(columnCount),
    'continue;',
    '}',
  ];
}

function loop(writer: CodeWriter, step: Step, depth: number, body: string[]): string[] {
  const [reader, key, words, at, end, stride] = ['reader', 'key', 'words', 'at', 'end', 'stride'].map(
    (name) => name + depth,
  );
  const { groupWidth } = step.map;
  const given = step.lookup.map((variable) => (variable === null ? `slice${depth}` : `v${variable}`));
  const isSameGroup = [`isOpen${depth}`, ...given.map((value, offset) => `${key}[${offset}] === ${value}`)];
  // Neighbouring changes often look up the same group.
  const find = [
    step.lookup[0] === null ? `for (const slice${depth} of ${reader}.slices()) {` : '{',
    `if (!(${isSameGroup.join(' && ')})) {`,
    ...given.map((value, offset) => `${key}[${offset}] = ${value};`),
    `isOpen${depth} = ${reader}.open();`,
    `if (!isOpen${depth}) waits = true;`,
    '}',
  ];
  if (step.range) {
    return [
      ...find,
      `for (let hasRows = ${reader}.start < ${reader}.end; hasRows; hasRows = false) {`,
      `const ${words} = ${reader}.sumsWithin(${writer.word(step.range.limit)}), ${at} = 0;`,
      `if (${words} === null) continue;`,
      ...body,
      '}}',
    ];
  }
  const wordAt = (offset: number): string =>
    offset < groupWidth ? `${key}[${offset}]` : `${words}[${at} + ${offset}]`;
  return [
    ...find,
    `const { words: ${words}, end: ${end}, stride: ${stride} } = ${reader};`,
    `for (let ${at} = ${reader}.start; ${at} < ${end}; ${at} += ${stride}) {`,
    // NaN marks a gap between rows.
    `if (${wordAt(groupWidth)} !== ${wordAt(groupWidth)}) continue;`,
    ...step.binds.map(({ variable, offset }) => `const v${variable} = ${wordAt(offset)};`),
    ...body,
    '}}',
  ];
}

function summand(writer: CodeWriter, { factors, offsets }: Summand): string {
  const stored = offsets.flatMap((offset, depth) => (offset === null ? [] : [`words${depth}[at${depth} + ${offset}]`]));
  return [...stored, ...factors.map((factor) => writer.word(factor))].reduce(
    (product, factor) => `multiply(${product}, ${factor})`,
    'weight',
  );
}
