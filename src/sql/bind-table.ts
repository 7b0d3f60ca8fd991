/** CREATE TABLE. */
import type { ColumnDef, Constraint, CreateStmt, Node } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import type { TableColumn, TableSchema, TableWindow } from '../rows/types.js';
import { bindOperand } from './bind-expression.js';
import { assign, shownValue } from './casts.js';
import { parseDuration } from './interval.js';
import { MAX_COLUMNS, MAX_SLICES } from './limits.js';
import { bindOptions, type Options, textsOf } from './options.js';
import { at, refuse, refuseAt, unsupported } from './refuse.js';
import { SLICE } from './relation.js';
import type { Environment } from './scope.js';
import { allowOnly, bodyOf, namesOf, relationName } from './syntax.js';
import { bindType, isNumber, isTime } from './types.js';

const FEED_OPTIONS = ['topic', 'format', 'columns', 'time_format', 'time_zone', 'grid'];
const FORMATS = ['json', 'avro', 'csv', 'debezium'];

export function bindTable(environment: Environment, syntax: CreateStmt, definition: string): TableSchema {
  allowOnly(syntax, 'relation', 'tableElts', 'options', 'oncommit', 'if_not_exists');
  if (syntax.oncommit !== 'ONCOMMIT_NOOP') unsupported('ON COMMIT');
  const elements = syntax.tableElts ?? [];
  const declared = elements.filter((node) => !('Constraint' in node)).map((node) => bodyOf('ColumnDef', node));
  if (declared.length === 0 || declared.length > MAX_COLUMNS) refuse(`a table needs from 1 to ${MAX_COLUMNS} columns`);
  const columns = declared.map((column) => at(column, () => bindColumn(environment, column)));
  const positionOf = (name: string): number => {
    const position = columns.findIndex((column) => column.name === name);
    return position >= 0 ? position : refuse(`column ${quoted(name)} does not exist`);
  };
  for (const [position, { name }] of columns.entries()) {
    if (positionOf(name) < position) refuseAt(declared[position], `column ${quoted(name)} is declared twice`);
    if (name === '_op') refuseAt(declared[position], 'the name _op is kept for the operation of an incoming row');
  }

  const keys = [
    ...declared.flatMap((column) =>
      constraintsOf(column.constraints)
        .filter(isKey)
        .map((key) => ({ key, names: [column.colname ?? ''] })),
    ),
    ...constraintsOf(elements).map((key) => ({ key, names: namesOf(key.keys) })),
  ].map(({ key, names }, count) =>
    at(key, () => {
      if (!isKey(key)) unsupportedConstraint(key);
      allowOnly(key, 'contype', 'conname', 'keys');
      if (count > 0) refuse('a table can have only one PRIMARY KEY');
      if (new Set(names).size < names.length) refuse('the PRIMARY KEY names a column twice');
      return names.map(positionOf);
    }),
  );
  const primaryKey = keys[0] ?? null;
  for (const position of primaryKey ?? []) columns[position].nullable = false;

  const options = bindOptions(syntax.options, ['time_column', 'slice', 'retention', 'version_column', ...FEED_OPTIONS]);
  read(
    options,
    'format',
    (text) => FORMATS.includes(text) || refuse(`the format must be one of ${FORMATS.join(', ')}`),
  );
  const versionColumn = read(options, 'version_column', (name) => {
    const position = positionOf(name);
    if (!primaryKey || primaryKey.includes(position))
      refuse('version_column needs a PRIMARY KEY, and cannot be part of it');
    const { type } = columns[position];
    return isNumber(type) || isTime(type) ? position : refuse('version_column must be a number or a time');
  });
  const window = bindWindow(options, columns, positionOf);
  return {
    name: relationName(syntax.relation),
    definition,
    columns,
    primaryKey,
    window,
    versionColumn,
    options: textsOf(options, FEED_OPTIONS),
  };
}

const constraintsOf = (nodes: Node[] = []): Constraint[] =>
  nodes.flatMap((node) => ('Constraint' in node ? node.Constraint : []));
const isKey = (constraint: Constraint): boolean => constraint.contype === 'CONSTR_PRIMARY';
const unsupportedConstraint = ({ contype = 'CONSTR_CHECK' }: Constraint): never =>
  refuse(
    `a constraint of the kind ${contype.replace(/CONSTR_(ATTR_)?/, '')} is not supported: use PRIMARY KEY, NOT NULL and DEFAULT`,
  );

function read<T>(options: Options, name: string, convert: (text: string) => T): T | null {
  const option = options.get(name);
  return option ? at(option.syntax, () => convert(option.text)) : null;
}

function bindColumn(environment: Environment, syntax: ColumnDef): TableColumn {
  allowOnly(syntax, 'colname', 'typeName', 'is_local', 'constraints');
  const column: TableColumn = { name: syntax.colname ?? '', type: bindType(syntax.typeName), nullable: true };
  const constraints = constraintsOf(syntax.constraints);
  for (const constraint of constraints.filter((candidate) => !isKey(candidate))) {
    at(constraint, () => {
      if (constraint.contype === 'CONSTR_NOTNULL') column.nullable = false;
      else if (constraint.contype === 'CONSTR_DEFAULT') {
        if ('default' in column) refuse('a column can have only one DEFAULT');
        const value = assign(
          bindOperand({ environment, clause: 'DEFAULT', fields: [] }, constraint.raw_expr as Node),
          column,
        );
        column.default = value.kind === 'literal' ? shownValue(value) : refuse('a DEFAULT must be a plain constant');
      } else if (constraint.contype !== 'CONSTR_NULL') unsupportedConstraint(constraint);
      else if (constraints.some((other) => isKey(other) || other.contype === 'CONSTR_NOTNULL'))
        refuse('the column is both NULL and NOT NULL');
      allowOnly(constraint, 'contype', 'conname', 'raw_expr', 'is_enforced', 'initially_valid');
    });
  }
  return column;
}

function bindWindow(
  options: Options,
  columns: TableColumn[],
  positionOf: (name: string) => number,
): TableWindow | null {
  const timeColumn = read(options, 'time_column', (name) => {
    const position = positionOf(name);
    const { type, nullable } = columns[position];
    if (!isTime(type) || nullable) refuse('time_column must be a TIMESTAMP or DATE column that is NOT NULL');
    if (columns.some((column) => column.name === SLICE))
      refuse(`a table with a window has a column ${SLICE} of its own`);
    return position;
  });
  const sliceMs = read(options, 'slice', parseDuration);
  const slices = read(options, 'retention', (text) => {
    const count = parseDuration(text) / (sliceMs ?? parseDuration(text));
    return Number.isInteger(count) && count <= MAX_SLICES
      ? count
      : refuse(`retention must be a whole number of slices, at most ${MAX_SLICES}`);
  });
  if (timeColumn !== null && sliceMs !== null && slices !== null) return { timeColumn, sliceMs, slices };
  const given = options.get('time_column') ?? options.get('slice') ?? options.get('retention');
  return given ? refuseAt(given.syntax, 'a window needs all three of time_column, slice and retention') : null;
}
