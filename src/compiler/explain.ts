import { EMPTY_CATALOG, withDefinitions } from '../sql/request.js';
import { compile } from './compile.js';
import { describeProgram } from './describe.js';

/** The programs of the materialized views in `sql`, which may use the definitions in `preamble`. */
export async function explainSql(sql: string, preamble?: string): Promise<string> {
  const before = preamble ? await withDefinitions(EMPTY_CATALOG, preamble) : EMPTY_CATALOG;
  const catalog = await withDefinitions(before, sql);
  const views = catalog.views.filter((view) => view.materialized && !before.views.includes(view));
  const programs = views.map((view) => describeProgram(compile(view, catalog)));
  return programs.join('\n') || 'There is no materialized view to explain.\n';
}
