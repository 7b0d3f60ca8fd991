/** A whole query: WITH, then a SELECT, VALUES or a UNION of queries. */
import type { Node, SelectStmt, WithClause } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { bindOperand } from './bind-expression.js';
import { renamed } from './bind-from.js';
import { bindSelect, outputPosition, type Selected } from './bind-select.js';
import { type Operand, unified } from './casts.js';
import { variableFor } from './expression.js';
import type { Catalog } from './plan.js';
import { bindSortTerms, limited } from './ranking.js';
import { at, refuse, unsupported } from './refuse.js';
import { distinct, project, type Relation, UNIT, union } from './relation.js';
import type { Environment } from './scope.js';
import { allowOnly, bodyOf, itemsOf, namesOf } from './syntax.js';

export const environmentOf = (catalog: Catalog, spend: Environment['spend']): Environment => ({
  spend,
  catalog,
  dependsOn: new Set(),
  ctes: new Map(),
  outer: null,
  bindQuery,
});

export const bindQuery = (syntax: SelectStmt, environment: Environment): Relation =>
  bindRows(syntax, environment).relation;

const COMMON = ['op', 'withClause', 'sortClause', 'limitCount', 'limitOffset', 'limitOption'] as const;

function bindRows(syntax: SelectStmt, around: Environment): Selected {
  return at(syntax, () => {
    const environment = syntax.withClause ? withCtes(around, syntax.withClause) : around;
    if (syntax.op === 'SETOP_NONE' && !syntax.valuesLists) {
      allowOnly(
        syntax,
        ...COMMON,
        'distinctClause',
        'targetList',
        'fromClause',
        'whereClause',
        'groupClause',

        'havingClause',
        'windowClause',
      );
      return bindSelect(environment, syntax);
    }
    allowOnly(syntax, ...COMMON, 'valuesLists', 'all', 'larg', 'rarg');
    const rows = syntax.valuesLists ? bindValues(environment, syntax.valuesLists) : bindUnion(environment, syntax);
    const order = bindSortTerms(
      syntax.sortClause,
      (node) =>
        rows.columns[
          outputPosition(node, rows.columns, (position) => position) ??
            refuse('this ORDER BY can only name or number a column of the result')
        ],
    );
    const { relation, values } = limited(environment, syntax, rows, rows.columns, order);
    return { relation: relation === rows ? rows : project(relation, values), untyped: [] };
  });
}

function withCtes(around: Environment, syntax: WithClause): Environment {
  allowOnly(syntax, 'ctes');
  const ctes = new Map(around.ctes);
  const environment = { ...around, ctes };
  const own = new Set<string>();
  for (const cte of (syntax.ctes ?? []).map((node) => bodyOf('CommonTableExpr', node))) {
    at(cte, () => {
      allowOnly(cte, 'ctename', 'aliascolnames', 'ctematerialized', 'ctequery');
      const name = cte.ctename ?? '';
      if (own.has(name)) refuse(`WITH names ${quoted(name)} twice`);
      own.add(name);
      ctes.set(name, renamed(bindQuery(bodyOf('SelectStmt', cte.ctequery), environment), namesOf(cte.aliascolnames)));
    });
  }
  return environment;
}

function bindValues(environment: Environment, lists: Node[]): Relation {
  const scope = { environment, clause: 'VALUES', fields: [] };
  const rows = lists.map((list) => ({ input: UNIT, operands: itemsOf(list).map((node) => bindOperand(scope, node)) }));
  return stacked(
    rows,
    rows[0].operands.map((_, i) => `column${i + 1}`),
  );
}

function bindUnion(environment: Environment, syntax: SelectStmt): Relation {
  if (syntax.op !== 'SETOP_UNION') at(syntax.rarg, () => unsupported(String(syntax.op).replace('SETOP_', '')));
  const sides = [syntax.larg, syntax.rarg].map((side) => bindRows(side as SelectStmt, environment));
  const parts = sides.map(({ relation, untyped }) => ({
    input: relation,
    operands: relation.columns.map((column, i) => untyped[i] ?? column),
  }));
  const all = at(syntax.rarg, () =>
    stacked(
      parts,
      sides[0].relation.columns.map((column) => column.name),
    ),
  );
  return syntax.all ? all : distinct(all, all.columns);
}

/** The rows of all the parts, in the types in which their columns meet. */
function stacked(parts: { input: Relation; operands: Operand[] }[], names: string[]): Relation {
  const odd = parts.find(({ operands }) => operands.length !== names.length);
  if (odd) refuse(`rows of ${names.length} and of ${odd.operands.length} columns cannot be put together`);
  const columns = names.map((_, i) => unified(parts.map(({ operands }) => operands[i])));
  const inputs = parts.map(({ input }, part) => {
    const values = columns.map((column) => column[part]);
    const isUnchanged = input.kind === 'union' && values.every((value, i) => value === input.columns[i]);
    return isUnchanged
      ? input
      : project(
          input,
          values,
          values.map((value, i) => variableFor(value, names[i])),
        );
  });
  return inputs.length > 1 ? union(inputs) : inputs[0];
}
