/** A PostgreSQL expression, which the binder has accepted, as one that means the same to DuckDB. */
import type { A_Const, A_Expr, CaseExpr, FuncCall, Node, SelectStmt, SubLink, TypeCast, WindowDef } from 'libpg-query';
import { type SqlType, scaleOf } from '../rows/types.js';
import { intervalOf } from '../sql/functions.js';
import { parseInterval } from '../sql/interval.js';
import { bodyOf, builtinName, itemsOf, namesOf } from '../sql/syntax.js';
import { bindType, isDecimalName, isTime } from '../sql/types.js';
import {
  alike,
  allTyped,
  arithmetic,
  BOOLEAN,
  cast,
  comparison,
  condition,
  constant,
  convert,
  DOUBLE,
  decimal,
  INTEGER,
  number,
  quotient,
  type Term,
  TIMESTAMP,
  type Typed,
  typed,
} from './terms.js';

export interface Context {
  column(names: string[]): Term;
  /** Its columns are named c0, c1, … */
  subquery(query: SelectStmt): { sql: string; columns: Term[] };
  /** What goes inside OVER (…). */
  window(window: WindowDef): string;
}

export function translate(context: Context, node: Node): Term {
  const all = (nodes: Node[] = []): Term[] => nodes.map((child) => translate(context, child));
  const list = (name: string, terms: Typed[]): Term => ({
    sql: `${name}(${terms.map((term) => term.sql)})`,
    type: terms[0].type,
  });
  if ('ColumnRef' in node) return context.column(namesOf(node.ColumnRef.fields));
  if ('A_Const' in node) return translateConstant(node.A_Const);
  if ('A_Expr' in node) return translateOperator(context, node.A_Expr);
  if ('TypeCast' in node) return translateCast(context, node.TypeCast);
  if ('FuncCall' in node) return translateCall(context, node.FuncCall);
  if ('CaseExpr' in node) return translateCase(context, node.CaseExpr);
  if ('SubLink' in node) return translateSubquery(context, node.SubLink);
  if ('CoalesceExpr' in node) return list('coalesce', alike(all(node.CoalesceExpr.args)));
  if ('MinMaxExpr' in node)
    return list(node.MinMaxExpr.op === 'IS_LEAST' ? 'least' : 'greatest', alike(all(node.MinMaxExpr.args)));
  if ('GroupingFunc' in node)
    return { sql: `grouping(${all(node.GroupingFunc.args).map((term) => typed(term).sql)})::HUGEINT`, type: INTEGER };
  if ('BooleanTest' in node) {
    const test = node.BooleanTest.booltesttype?.replaceAll('_', ' ').replace('UNKNOWN', 'NULL');
    return condition(`${translateCondition(context, node.BooleanTest.arg)} ${test}`);
  }
  if ('NullTest' in node) {
    const test = node.NullTest.nulltesttype?.replaceAll('_', ' ');
    return condition(
      rowOf(context, node.NullTest.arg)
        .map((term) => `${typed(term).sql} ${test}`)
        .join(' AND '),
    );
  }
  const { boolop, args = [] } = bodyOf('BoolExpr', node);
  const terms = args.map((arg) => translateCondition(context, arg));
  return condition(boolop === 'NOT_EXPR' ? `NOT ${terms[0]}` : terms.join(boolop === 'AND_EXPR' ? ' AND ' : ' OR '));
}

export const translateCondition = (context: Context, node: Node | undefined): string =>
  node ? typed(translate(context, node), BOOLEAN).sql : 'true';

const rowOf = (context: Context, node: Node | undefined): Term[] =>
  (!node ? [] : 'RowExpr' in node ? (node.RowExpr.args ?? []) : [node]).map((child) => translate(context, child));

function translateConstant({ ival, fval, boolval, sval }: A_Const): Term {
  if (ival) return constant(String(ival.ival ?? 0), INTEGER);
  if (fval) return number(String(fval.fval).replaceAll('_', ''));
  if (boolval) return constant(String(boolval.boolval ?? false), BOOLEAN);
  return { sql: '', type: null, text: sval && (sval.sval ?? '') };
}

function translateOperator(context: Context, syntax: A_Expr): Term {
  const operator = builtinName(syntax.name);
  if (syntax.kind === 'AEXPR_OP' && /^[-+*/%]$/.test(operator)) return translateArithmetic(context, operator, syntax);
  const left = rowOf(context, syntax.lexpr);
  const against = (test: string, node: Node | undefined): string => comparison(test, left, rowOf(context, node));
  const each = (nodes: Node[], isAny: boolean): Term =>
    condition([String(!isAny), ...nodes.map((node) => against(operator, node))].join(isAny ? ' OR ' : ' AND '));
  const [low, high] = itemsOf(syntax.rexpr);
  switch (syntax.kind) {
    case 'AEXPR_OP':
      return condition(against(operator, syntax.rexpr));
    case 'AEXPR_DISTINCT':
      return condition(against('IS DISTINCT FROM', syntax.rexpr));
    case 'AEXPR_NOT_DISTINCT':
      return condition(against('IS NOT DISTINCT FROM', syntax.rexpr));
    case 'AEXPR_IN':
      return each(itemsOf(syntax.rexpr), operator === '=');
    case 'AEXPR_OP_ANY':
    case 'AEXPR_OP_ALL':
      return each(bodyOf('A_ArrayExpr', syntax.rexpr).elements ?? [], syntax.kind === 'AEXPR_OP_ANY');
    case 'AEXPR_BETWEEN':
      return condition(`${against('>=', low)} AND ${against('<=', high)}`);
    case 'AEXPR_NOT_BETWEEN':
      return condition(`${against('<', low)} OR ${against('>', high)}`);
    case 'AEXPR_NULLIF': {
      const [value] = allTyped([...left, ...rowOf(context, syntax.rexpr)]);
      return { sql: `(CASE WHEN ${against('=', syntax.rexpr)} THEN NULL ELSE ${value.sql} END)`, type: value.type };
    }
    default: {
      const like = `${operator.startsWith('!') ? 'NOT ' : ''}${syntax.kind === 'AEXPR_LIKE' ? 'LIKE' : 'ILIKE'}`;
      return condition(`${typed(left[0]).sql} ${like} ${typed(rowOf(context, syntax.rexpr)[0]).sql} ESCAPE '\\'`);
    }
  }
}

function translateArithmetic(context: Context, operator: string, { lexpr, rexpr }: A_Expr): Term {
  const [left, right] = [lexpr, rexpr].map((node): Term => {
    const ms = intervalOf(node);
    return ms !== null ? { sql: '', type: null, text: `${ms} ms` } : node ? translate(context, node) : number('0');
  });
  const isInterval = intervalOf(lexpr) !== null || intervalOf(rexpr) !== null;
  const isTimeTerm = ({ type }: Term): boolean => type !== null && isTime(type);
  if (!isInterval && !isTimeTerm(left) && !isTimeTerm(right)) return arithmetic(operator, left, right);
  const [time, amount] = isTimeTerm(right) || intervalOf(lexpr) !== null ? [right, left] : [left, right];
  if (amount.type) return { sql: `(${time.sql} ${operator} (${amount.sql})::INTEGER)`, type: time.type };
  return {
    sql: `(${convert(time, TIMESTAMP).sql} ${operator} ${interval(parseInterval(amount.text ?? ''))})`,
    type: TIMESTAMP,
  };
}

const interval = (ms: number): string => `to_microseconds(${BigInt(ms) * 1000n})`;

function translateCast(context: Context, { arg, typeName = {} }: TypeCast): Term {
  const term = translate(context, arg as Node);
  if (!isDecimalName(typeName) || typeName.typmods) return cast(term, bindType(typeName));
  return convert(term, decimal(scaleOf(typed(term, decimal(0)).type)));
}

function translateCase(context: Context, syntax: CaseExpr): Term {
  const branches = (syntax.args ?? []).map((node) => bodyOf('CaseWhen', node));
  const outcomes = [...branches.map(({ result }) => result as Node), syntax.defresult ?? { A_Const: {} }];
  const results = alike(outcomes.map((node) => translate(context, node)));
  const whens = branches.map(({ expr }, i) => {
    const test = syntax.arg
      ? comparison('=', rowOf(context, syntax.arg), rowOf(context, expr))
      : translateCondition(context, expr);
    return `WHEN ${test} THEN ${results[i].sql}`;
  });
  return { sql: `(CASE ${whens.join(' ')} ELSE ${results[branches.length].sql} END)`, type: results[0].type };
}

function translateSubquery(context: Context, syntax: SubLink): Term {
  const { sql, columns } = context.subquery(bodyOf('SelectStmt', syntax.subselect));
  if (syntax.subLinkType === 'EXISTS_SUBLINK') return condition(`EXISTS (${sql})`);
  if (syntax.subLinkType === 'EXPR_SUBLINK') return { sql: `(${sql})`, type: typed(columns[0]).type };
  const operator = builtinName(syntax.operName) || '=';
  const isAny = syntax.subLinkType === 'ANY_SUBLINK';
  const tested = rowOf(context, syntax.testexpr);
  const rowAs = (name: (i: number) => string): Term[] =>
    columns.map((column, i) => ({ sql: name(i), type: typed(column).type }));
  const row = rowAs((i) => `q.c${i}`);
  if (row.length === 1) {
    const [left, right] = alike([tested[0], row[0]]);
    return condition(`${left.sql} ${operator} ${isAny ? 'ANY' : 'ALL'} (SELECT ${right.sql} FROM (${sql}) q)`);
  }
  if (!bodyOf('RowExpr', syntax.testexpr).args?.every((arg) => 'ColumnRef' in arg)) {
    // Inside the subquery an aggregate would change its meaning, so the subquery's rows are brought out as a list.
    const outside = tested.map((term, i) => (term.type ? { sql: `p['t${i}']`, type: term.type } : term));
    const fields = [...tested.map((term, i) => `t${i}: ${typed(term).sql}`), `found: (SELECT list(q) FROM (${sql}) q)`];
    const outcome = `CASE ${comparison(
      operator,
      outside,
      rowAs((i) => `q['c${i}']`),
    )} WHEN ${isAny} THEN 3 WHEN ${!isAny} THEN 1 ELSE 2 END`;
    const best = `list_transform([{${fields}}], lambda p: list_max(list_transform(p['found'], lambda q: ${outcome})))[1]`;
    return condition(`[${!isAny}, NULL, ${isAny}][coalesce(${best}, 1)]`);
  }
  const some = (test: string): string =>
    `EXISTS (SELECT 1 FROM (${sql}) q WHERE ${comparison(operator, tested, row)} ${test})`;
  return condition(
    `CASE WHEN ${some(`= ${isAny}`)} THEN ${isAny} WHEN ${some('IS NULL')} THEN NULL ELSE ${!isAny} END`,
  );
}

function translateCall(context: Context, syntax: FuncCall): Term {
  const name = builtinName(syntax.funcname);
  if (syntax.over) return { sql: `(row_number() OVER (${context.window(syntax.over)}))::HUGEINT`, type: INTEGER };
  const nodes = syntax.args ?? [];
  const [first, second, third] = nodes.map(
    (node): Term =>
      intervalOf(node) === null ? translate(context, node) : { sql: '', type: null, text: `${intervalOf(node)} ms` },
  );
  switch (name) {
    case 'abs':
      return { sql: `abs(${typed(first, INTEGER).sql})`, type: typed(first, INTEGER).type };
    case 'mod':
      return arithmetic('%', first, second);
    case 'round':
      return cast(first, decimal(second ? Number(bodyOf('A_Const', nodes[1]).ival?.ival ?? 0) : 0));
    case 'date_trunc':
      return { sql: `date_trunc(${typed(first).sql}, ${convert(second, TIMESTAMP).sql})`, type: TIMESTAMP };
    case 'time_bucket': {
      const times = alike([second, third ?? second].map((term) => typed(term, TIMESTAMP)));
      const origin = third ? `, ${times[1].sql}` : '';
      return {
        sql: `time_bucket(${interval(parseInterval(first.text ?? ''))}, ${times[0].sql}${origin})`,
        type: times[0].type,
      };
    }
    default:
      return translateAggregate(
        name,
        syntax,
        first && typed(first),
        syntax.agg_filter && translateCondition(context, syntax.agg_filter),
      );
  }
}

function translateAggregate(
  name: string,
  syntax: FuncCall,
  argument: Typed | undefined,
  filter: string | undefined,
): Term {
  const call = (fn: string, type: SqlType): Typed => ({
    sql: `(${fn}(${syntax.agg_distinct ? 'DISTINCT ' : ''}${argument?.sql ?? '*'})${filter ? ` FILTER (WHERE ${filter})` : ''})`,
    type,
  });
  const count = { sql: `${call('count', INTEGER).sql}::HUGEINT`, type: INTEGER };
  if (name === 'count' || !argument) return count;
  const { type } = argument;
  if (name === 'min' || name === 'max') return call(name, type);
  const sum = type.kind === 'double' ? { sql: `exact_sum(${call('list', DOUBLE).sql})`, type } : call('sum', type);
  if (name === 'sum') return sum;
  return type.kind === 'double' ? arithmetic('/', sum, count) : quotient(sum, count);
}
