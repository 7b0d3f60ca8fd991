/** The way in: SQL text to a new catalog, or to changes of rows. */
import { Refusal } from '../rows/refusal.js';
import { environmentOf } from './bind-query.js';
import { define } from './definitions.js';
import { MAX_REQUEST_PLAN_SIZE } from './limits.js';
import { bindModification, isModification } from './modifications.js';
import type { Catalog, Modification } from './plan.js';
import { placed, refuse } from './refuse.js';
import { checkNesting, parseStatements } from './syntax.js';

export const EMPTY_CATALOG: Catalog = { tables: [], views: [] };

export type BoundRequest =
  { kind: 'definitions'; catalog: Catalog } | { kind: 'modifications'; modifications: Modification[] };

/** Changes nothing that it is given. Relations that the request leaves alone are the same objects in the new catalog. */
export async function bindRequest(catalog: Catalog, sql: string): Promise<BoundRequest> {
  const statements = await parseStatements(sql);
  const changesRows = isModification(statements[0].node);
  const modifications: Modification[] = [];
  let defined = catalog;
  let spent = 0;
  const spend = (size: number): void => {
    spent += size;
    if (spent > MAX_REQUEST_PLAN_SIZE)
      refuse(`the request comes to more than ${MAX_REQUEST_PLAN_SIZE} values and parts of plans: split it`);
  };
  for (const statement of statements) {
    try {
      checkNesting(statement.node);
      if (isModification(statement.node) !== changesRows)
        refuse('a request is either all CREATE and DROP, or all INSERT, UPDATE and DELETE');
      if (changesRows) modifications.push(bindModification(environmentOf(catalog, spend), statement.node));
      else defined = define(environmentOf(defined, spend), statement);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw placed(
        error.message,
        Buffer.from(sql).toString('utf8', 0, Number(error.details.byte ?? statement.location)),
      );
    }
  }
  return changesRows ? { kind: 'modifications', modifications } : { kind: 'definitions', catalog: defined };
}

/** The catalog after `sql`. Modifications leave it as it is. */
export async function withDefinitions(catalog: Catalog, sql: string): Promise<Catalog> {
  const request = await bindRequest(catalog, sql);
  return request.kind === 'definitions' ? request.catalog : catalog;
}
