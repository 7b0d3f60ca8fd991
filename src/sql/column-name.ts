import type { Node } from 'libpg-query';
import { isStar } from './scope.js';
import { bodyOf, builtinName } from './syntax.js';

/** The name that PostgreSQL gives a column that has no alias. */
export function defaultName(node: Node | undefined): string | undefined {
  if (!node) return undefined;
  if ('ColumnRef' in node) return isStar(node.ColumnRef) ? undefined : builtinName(node.ColumnRef.fields?.slice(-1));
  if ('FuncCall' in node) return builtinName(node.FuncCall.funcname);
  if ('TypeCast' in node) return defaultName(node.TypeCast.arg) ?? builtinName(node.TypeCast.typeName?.names);
  if ('CaseExpr' in node) return defaultName(node.CaseExpr.defresult) ?? 'case';
  if ('CoalesceExpr' in node) return 'coalesce';
  if ('GroupingFunc' in node) return 'grouping';
  if ('MinMaxExpr' in node) return node.MinMaxExpr.op === 'IS_GREATEST' ? 'greatest' : 'least';
  if ('A_Expr' in node) return node.A_Expr.kind === 'AEXPR_NULLIF' ? 'nullif' : undefined;
  if (!('SubLink' in node)) return undefined;
  if (node.SubLink.subLinkType !== 'EXPR_SUBLINK')
    return node.SubLink.subLinkType === 'EXISTS_SUBLINK' ? 'exists' : undefined;
  const [first] = bodyOf('SelectStmt', node.SubLink.subselect).targetList ?? [];
  return first && (bodyOf('ResTarget', first).name ?? defaultName(bodyOf('ResTarget', first).val));
}
