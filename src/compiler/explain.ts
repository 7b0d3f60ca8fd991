import { bindRequest, EMPTY_CATALOG } from '../sql/request.js';
import { compile } from './compile.js';
import { describeProgram } from './describe.js';

export async function explainSql(sql: string): Promise<string> {
  const request = await bindRequest(EMPTY_CATALOG, sql);
  const catalog = request.kind === 'definitions' ? request.catalog : EMPTY_CATALOG;
  const programs = catalog.views.filter(({ materialized }) => materialized).map((view) => compile(view, catalog));
  return programs.map(describeProgram).join('\n') || 'There is no materialized view to explain.\n';
}
