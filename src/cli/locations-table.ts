import { builtInTable, collisionsSql, LOCATIONS } from '../collisions/schema.js';
import type { TableSchema } from '../rows/types.js';
import { EMPTY_CATALOG, withDefinitions } from '../sql/request.js';

/** The built-in table, for commands that have no server or folder to ask. */
export async function locationsTable(): Promise<TableSchema> {
  return builtInTable(await withDefinitions(EMPTY_CATALOG, collisionsSql()), LOCATIONS);
}
