/** PostgreSQL's own parser, and ways to read its tree. The tree leaves out every field that is zero, false or empty. */
import {
  hasSqlDetails,
  type Node,
  parse,
  parseSync,
  type RangeVar,
  type RawStmt,
  type SelectStmt,
  scanSync,
} from 'libpg-query';
import { MAX_NESTING, MAX_SQL_BYTES } from './limits.js';
import { at, placed, refuse, refuseAt, unsupported } from './refuse.js';

export interface Statement {
  node: Node;
  text: string;
  /** Of its first byte in the request. */
  location: number;
}

export async function parseStatements(sql: string): Promise<Statement[]> {
  const bytes = Buffer.from(sql);
  if (bytes.length > MAX_SQL_BYTES) throw placed(`the SQL is longer than ${MAX_SQL_BYTES} bytes`, '');
  const damage = sql.search(/\0|\p{Surrogate}/u);
  if (damage >= 0) throw placed('the SQL holds a NUL or half of a surrogate pair', sql.slice(0, damage));
  let parsed: RawStmt[];
  try {
    // A blank in place of a byte order mark, and of as many bytes, keeps every location right.
    parsed = sql.trim() === '' ? [] : ((await parse(sql.replace(/^\uFEFF/, '   '))).stmts ?? []);
  } catch (error) {
    if (!hasSqlDetails(error)) throw error;
    throw placed(error.message.slice(0, 200), [...sql].slice(0, error.sqlDetails?.cursorPosition).join(''));
  }
  if (parsed.length === 0) throw placed('the SQL holds no statement', '');
  return parsed.map(({ stmt, stmt_location: location = 0, stmt_len: length }) => ({
    node: stmt as Node,
    text: bytes.toString('utf8', location, length ? location + length : undefined).trim(),
    location,
  }));
}

/** For a query that has been parsed before, so that the parser is loaded and finds no fault. */
export const parseQuery = (query: string): SelectStmt => bodyOf('SelectStmt', parseSync(query).stmts?.[0].stmt);

/** Binding recurses, so this comes first. */
export function checkNesting(syntax: object, depth = 0): void {
  if (depth > MAX_NESTING) refuse(`the SQL is nested more than ${MAX_NESTING} levels deep`);
  for (const [key, child] of Object.entries(syntax)) {
    const isLevel = /^[A-Z]/.test(key) || ((key === 'larg' || key === 'rarg') && 'op' in child);
    if (typeof child === 'object') checkNesting(child, depth + Number(isLevel));
  }
}

/** What follows the AS of a CREATE VIEW. */
export function queryText(definition: string): string {
  const tokens = scanSync(definition).tokens.filter((token) => !token.tokenName.endsWith('_COMMENT'));
  const words = tokens.map((token) => token.text.toLowerCase());
  let first = 0;
  for (let depth = 0; depth > 0 || words[first] !== 'as' || words[first - 1] === '.'; first++) {
    depth += Number(words[first] === '(') - Number(words[first] === ')');
  }
  const last = tokens.length - (words.slice(-2).join(' ') === 'with data' ? 3 : 1);
  return Buffer.from(definition).toString('utf8', tokens[first + 1].start, tokens[last].end);
}

/** What users call the fields and kinds of node that they are likely to try. */
const WORDS: Record<string, string> = {
  A_ArrayExpr: 'an array',
  A_Indirection: 'a subscript or field selection',
  CollateClause: 'COLLATE',
  ParamRef: 'a parameter',
  RangeFunction: 'a function in FROM',
  RangeTableSample: 'TABLESAMPLE',
  RowExpr: 'a row outside a comparison',
  SQLValueFunction: 'a value that depends on the time or the session',
  SetToDefault: 'DEFAULT inside an expression',
  TableLikeClause: 'LIKE in CREATE TABLE',
  accessMethod: 'USING',
  agg_distinct: 'DISTINCT in this function',
  agg_filter: 'FILTER on this function',
  agg_order: 'ORDER BY inside a function call',
  agg_star: '* as the argument of this function',
  arrayBounds: 'an array',
  catalogname: 'a database name',
  collClause: 'COLLATE',
  fromClause: 'FROM in this statement',
  indirection: 'a subscript or field selection',
  inhRelations: 'INHERITS',
  intoClause: 'SELECT INTO',
  lockingClause: 'FOR UPDATE',
  onConflictClause: 'ON CONFLICT (a row with a known key replaces the old one)',
  over: 'a window function other than row_number()',
  partspec: 'PARTITION BY',
  recursive: 'WITH RECURSIVE',
  replace: 'OR REPLACE',
  returningClause: 'RETURNING',
  schemaname: 'a schema name',
  skipData: 'WITH NO DATA',
  tableSpaceName: 'TABLESPACE',
  tablespacename: 'TABLESPACE',
  usingClause: 'USING in this statement',
  withClause: 'WITH in this statement',
};

const wordsFor = (name: string): string =>
  WORDS[name] ??
  name
    .replace(/(Stmt|Clause|Expr)$/, '')
    .replace(/(?<=[a-z])(?=[A-Z])|_/g, ' ')
    .toUpperCase();

export const unsupportedNode = (node: Node): never => at(node, () => unsupported(wordsFor(Object.keys(node)[0])));

/** Refuses every field but those named, so that no clause is passed over in silence. */
export function allowOnly<T extends object>(syntax: T, ...known: (keyof T)[]): void {
  for (const [field, value] of Object.entries(syntax)) {
    if (field === 'location' || known.includes(field as keyof T)) continue;
    at(syntax, () => at(value, () => unsupported(wordsFor(field))));
  }
}

export const namesOf = (nodes: Node[] = []): string[] =>
  nodes.map((node) => ('String' in node ? (node.String.sval ?? '') : unsupportedNode(node)));

/** The name of a function, operator or type. */
export const builtinName = (nodes: Node[] | undefined): string =>
  namesOf(nodes)
    .join('.')
    .replace(/^pg_catalog\./, '');

export const itemsOf = (node: Node | undefined): Node[] => (node && 'List' in node ? (node.List.items ?? []) : []);

type Kind<N = Node> = N extends unknown ? keyof N : never;
type Body<K extends Kind> = Extract<Node, Record<K, unknown>>[K];

/** The body of a node that must be of this kind. */
export const bodyOf = <K extends Kind>(kind: K, node: Node | undefined): Body<K> =>
  node && kind in node ? (node as unknown as Record<K, Body<K>>)[kind] : unsupportedNode(node as Node);

export function relationName(relation: RangeVar = {}): string {
  allowOnly(relation, 'relname', 'inh', 'relpersistence', 'alias');
  if (relation.relpersistence !== 'p') refuseAt(relation, 'TEMPORARY and UNLOGGED are not supported');
  return relation.relname ?? '';
}
