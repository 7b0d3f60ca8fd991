/** Checks materialized views against DuckDB running their SQL over the stored rows. */
import type { Snapshot } from '../engine/api.js';
import type { Column } from '../rows/types.js';
import { namesUnder } from '../sql/dependencies.js';
import { breaksReference, Reference, type WeightedRow } from './reference.js';

/**
 * The snapshot must cover the views and the tables under them. A difference is `{ view, row, expected, live }`,
 * with the number of copies of the row. A view that DuckDB cannot compute is not passed: it gives `{ view, error }`.
 */
export async function validateViews(
  snapshot: Snapshot,
  views: string[],
): Promise<{ checked: number; differences: Record<string, unknown>[] }> {
  const { catalog } = snapshot;
  const used = namesUnder(catalog, views);
  const differences: Record<string, unknown>[] = [];
  let checked = 0;
  let reference: Reference | null = null;
  try {
    for (const view of catalog.views.filter(({ name }) => views.includes(name))) {
      if (!reference) {
        reference = await Reference.open();
        for (const table of catalog.tables)
          if (used.has(table.name)) await reference.load(table, rowsOf(snapshot, table.name, table.columns));
      }
      try {
        const found = await reference.compare(catalog, view, rowsOf(snapshot, view.name, view.plan.columns));
        differences.push(...found.map((difference) => ({ view: view.name, ...difference })));
        checked++;
      } catch (error) {
        differences.push({
          view: view.name,
          error: `could not be checked: ${(error as Error).message.split('\n')[0]}`,
        });
        if (!breaksReference(error as Error)) continue;
        reference.close();
        reference = null;
      }
    }
  } finally {
    reference?.close();
  }
  return { checked, differences };
}

async function* rowsOf(snapshot: Snapshot, relation: string, columns: Column[]): AsyncIterable<WeightedRow[]> {
  for await (const chunk of snapshot.scan(relation)) {
    yield Array.from({ length: chunk.count }, (_, row) => ({
      values: columns.map(({ type }, i) => snapshot.words.value(type, chunk.columns[i][row])),
      copies: chunk.weights[row],
    }));
  }
}
