/** From the syntax of an expression to its typed form. */
import type { A_Expr, BooleanTest, CaseExpr, FuncCall, MinMaxExpr, Node, TypeCast } from 'libpg-query';
import { isExact, scaleOf } from '../rows/types.js';
import { type Arithmetic, arithmetic, expectNumber, expectTime, shift, signed } from './arithmetic.js';
import { bindSubquery } from './bind-subquery.js';
import { bindConstant, cast, expectType, meet, type Operand, typed, unified } from './casts.js';
import { compareRows, sameRows } from './comparisons.js';
import { BOOLEAN, extentOf, literal, strictCall, TEXT, TRUE } from './expression.js';
import { bindFunction, intervalOf } from './functions.js';
import { and, choose, coalesce, compare, isNull, not, or, same } from './logic.js';
import type { Expression } from './plan.js';
import { at, refuse, unsupported } from './refuse.js';
import { resolveColumn, type Scope } from './scope.js';
import { allowOnly, bodyOf, builtinName, itemsOf, unsupportedNode } from './syntax.js';
import { bindType, decimal, isDecimalName } from './types.js';

export const isAggregate = (syntax: FuncCall): boolean =>
  !syntax.over && /^(count|sum|avg|min|max)$/.test(builtinName(syntax.funcname));

/** A size that few expressions reach, unless it is by repeating their own parts. */
const LARGE_EXPRESSION = 2000;

export function bindOperand(scope: Scope, node: Node): Operand {
  return at(node, () => {
    const operand = scope.groups?.key(node) ?? bindNode(scope, node);
    const size = operand.kind === 'call' ? extentOf(operand).size : 0;
    if (size > LARGE_EXPRESSION) scope.environment.spend(size);
    return operand.kind === 'call' && scope.groups ? scope.groups.plainest(operand) : operand;
  });
}

export const bindValue = (scope: Scope, node: Node): Expression => typed(bindOperand(scope, node));

export const bindCondition = (scope: Scope, node: Node | undefined, user = scope.clause): Expression =>
  node ? at(node, () => expectType(bindOperand(scope, node), BOOLEAN, user)) : TRUE;

const bindAll = (scope: Scope, nodes: Node[] = []): Operand[] => nodes.map((node) => bindOperand(scope, node));

const bindRow = (scope: Scope, node: Node | undefined): Operand[] =>
  node ? bindAll(scope, 'RowExpr' in node ? node.RowExpr.args : [node]) : [];

function bindNode(scope: Scope, node: Node): Operand {
  if ('ColumnRef' in node) return resolveColumn(scope, node.ColumnRef);
  if ('A_Const' in node) return bindConstant(node.A_Const);
  if ('A_Expr' in node) return bindOperator(scope, node.A_Expr);
  if ('TypeCast' in node) return bindCast(scope, node.TypeCast);
  if ('FuncCall' in node) return bindCall(scope, node.FuncCall);
  if ('CaseExpr' in node) return bindCase(scope, node.CaseExpr);
  if ('CoalesceExpr' in node) return coalesce(unified(bindAll(scope, node.CoalesceExpr.args)));
  if ('MinMaxExpr' in node) return bindExtreme(scope, node.MinMaxExpr);
  if ('BooleanTest' in node) return bindTruthTest(scope, node.BooleanTest);
  if ('SubLink' in node) return bindSubquery(scope, node.SubLink, bindRow(scope, node.SubLink.testexpr));
  if ('GroupingFunc' in node)
    return scope.groups?.grouping(node.GroupingFunc.args ?? []) ?? refuse(`GROUPING is not allowed in ${scope.clause}`);
  if ('NullTest' in node) {
    const tests = bindRow(scope, node.NullTest.arg).map((operand) => isNull(typed(operand)));
    return and(node.NullTest.nulltesttype === 'IS_NULL' ? tests : tests.map(not));
  }
  if ('BoolExpr' in node) {
    const { boolop = '', args = [] } = node.BoolExpr;
    const terms = args.map((arg) => bindCondition(scope, arg, boolop.replace('_EXPR', '')));
    return boolop === 'AND_EXPR' ? and(terms) : boolop === 'OR_EXPR' ? or(terms) : not(terms[0]);
  }
  return unsupportedNode(node);
}

function bindOperator(scope: Scope, syntax: A_Expr): Expression {
  const operator = builtinName(syntax.name);
  const { lexpr, rexpr } = syntax as Required<A_Expr>;
  if (syntax.kind === 'AEXPR_OP' && /^[-+*/%]$/.test(operator))
    return bindArithmetic(scope, operator as Arithmetic, lexpr, rexpr);
  if (!lexpr) unsupported(`operator ${operator}`);
  const left = bindRow(scope, lexpr);
  const against = (comparison: string, node: Node): Expression => compareRows(comparison, left, bindRow(scope, node));
  const between = (low: Node, high: Node): Expression => and([against('>=', low), against('<=', high)]);
  const single = (): Operand => ('RowExpr' in lexpr ? unsupportedNode(lexpr) : left[0]);
  switch (syntax.kind) {
    case 'AEXPR_OP':
      return against(operator, rexpr);
    case 'AEXPR_NOT_DISTINCT':
      return sameRows(left, bindRow(scope, rexpr));
    case 'AEXPR_DISTINCT':
      return not(sameRows(left, bindRow(scope, rexpr)));
    case 'AEXPR_IN':
      return (operator === '=' ? or : and)(itemsOf(rexpr).map((item) => against(operator, item)));
    case 'AEXPR_OP_ANY':
    case 'AEXPR_OP_ALL': {
      const tests = (bodyOf('A_ArrayExpr', rexpr).elements ?? []).map((item) => against(operator, item));
      return syntax.kind === 'AEXPR_OP_ANY' ? or(tests) : and(tests);
    }
    case 'AEXPR_BETWEEN':
    case 'AEXPR_NOT_BETWEEN': {
      const [low, high] = itemsOf(rexpr);
      return syntax.kind === 'AEXPR_BETWEEN' ? between(low, high) : not(between(low, high));
    }
    case 'AEXPR_NULLIF': {
      const [value, other] = meet([single(), bindOperand(scope, rexpr)]).values;
      return choose([compareRows('=', [value], [other]), literal(value.type, null), value]);
    }
    case 'AEXPR_LIKE':
    case 'AEXPR_ILIKE': {
      if ('FuncCall' in rexpr && builtinName(rexpr.FuncCall.funcname) === 'like_escape')
        refuse('ESCAPE is not supported: the escape is a backslash');
      const operands = [single(), bindOperand(scope, rexpr)].map((operand) => expectType(operand, TEXT, 'LIKE'));
      const pattern = operands[1].kind === 'literal' ? String(operands[1].value) : '';
      if (pattern.replace(/\\./gs, '').endsWith('\\')) refuse('a LIKE pattern must not end with a backslash');
      const matches = strictCall(syntax.kind === 'AEXPR_LIKE' ? 'like' : 'ilike', BOOLEAN, operands);
      return operator.startsWith('!') ? not(matches) : matches;
    }
    default:
      return unsupported(syntax.kind === 'AEXPR_SIMILAR' ? 'SIMILAR TO' : operator);
  }
}

function bindArithmetic(scope: Scope, operator: Arithmetic, left: Node | undefined, right: Node): Expression {
  if (!left) {
    if (operator === '-') return signed('negate', bindOperand(scope, right));
    return operator === '+' ? expectNumber(bindOperand(scope, right), '+') : refuse(`${operator} needs two operands`);
  }
  if (operator === '+' || operator === '-') {
    const [after, before] = [intervalOf(right), operator === '+' ? intervalOf(left) : null];
    const ms = after ?? before;
    if (ms !== null)
      return shift(expectTime(bindOperand(scope, after === null ? right : left), 'an INTERVAL'), operator, ms);
  }
  return arithmetic(operator, bindOperand(scope, left), bindOperand(scope, right));
}

function bindCast(scope: Scope, { arg, typeName = {} }: TypeCast): Expression {
  if (builtinName(typeName.names) === 'interval')
    refuse('an INTERVAL can only be added to a time, taken from one, or given to time_bucket');
  const operand = bindOperand(scope, arg as Node);
  if (isDecimalName(typeName) && !typeName.typmods) {
    allowOnly(typeName, 'names', 'typemod');
    const value = typed(operand, decimal(0));
    if (isExact(value.type)) return cast(value, decimal(scaleOf(value.type)));
  }
  return cast(operand, bindType(typeName));
}

function bindCall(scope: Scope, syntax: FuncCall): Expression {
  const name = builtinName(syntax.funcname);
  if (isAggregate(syntax))
    return scope.groups?.aggregate(name, syntax) ?? refuse(`an aggregate is not allowed in ${scope.clause}`);
  if (name === 'row_number')
    return scope.rowNumber?.(syntax) ?? refuse(`row_number() is not allowed in ${scope.clause}`);
  return bindFunction(name, syntax, (node) => bindOperand(scope, node));
}

function bindCase(scope: Scope, syntax: CaseExpr): Expression {
  const branches = (syntax.args ?? []).map((node) => bodyOf('CaseWhen', node));
  const subject = bindRow(scope, syntax.arg);
  const tests = branches.map(({ expr }) =>
    syntax.arg ? at(expr, () => compareRows('=', subject, bindRow(scope, expr))) : bindCondition(scope, expr, 'WHEN'),
  );
  const otherwise: Node = syntax.defresult ?? { A_Const: { isnull: true } };
  const results = unified(bindAll(scope, [...branches.map(({ result }) => result as Node), otherwise]));
  return choose([...tests.flatMap((test, i) => [test, results[i]]), results[tests.length]]);
}

/** GREATEST and LEAST pass over NULLs. */
function bindExtreme(scope: Scope, syntax: MinMaxExpr): Expression {
  return unified(bindAll(scope, syntax.args)).reduce((best, next) => {
    const isBetter = syntax.op === 'IS_GREATEST' ? compare('<', best, next) : compare('<', next, best);
    return choose([isBetter, next, coalesce([best, next])]);
  });
}

function bindTruthTest(scope: Scope, { arg, booltesttype = 'IS_TRUE' }: BooleanTest): Expression {
  const value = bindCondition(scope, arg, booltesttype.replaceAll('_', ' '));
  const holds = booltesttype.endsWith('FALSE') ? not(value) : value;
  const test = booltesttype.endsWith('UNKNOWN') ? isNull(value) : value.nullable ? same(holds, TRUE) : holds;
  return booltesttype.includes('NOT') ? not(test) : test;
}
