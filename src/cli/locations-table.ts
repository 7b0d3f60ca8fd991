import { collisionsSql, LOCATIONS } from '../collisions/schema.js';
import type { TableSchema } from '../rows/types.js';
import { bindRequest, EMPTY_CATALOG } from '../sql/request.js';

/** The built-in table, for commands that have no server or folder to ask. */
export async function locationsTable(): Promise<TableSchema> {
  const request = await bindRequest(EMPTY_CATALOG, collisionsSql());
  const table = request.kind === 'definitions' && request.catalog.tables.find(({ name }) => name === LOCATIONS);
  if (!table) throw new Error(`the built-in definitions lack ${LOCATIONS}`);
  return table;
}
