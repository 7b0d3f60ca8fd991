/** Reads `?account=eq.a&day=gte.2024-01-01&order=day.desc&limit=10&sum=total`. */
import { Refusal } from '../rows/refusal.js';
import type { ViewQuery } from '../service/api.js';

export type QueryParameters = Record<string, string | string[]>;
type Filter = NonNullable<ViewQuery['filters']>[number];

const FILTER = /^(eq|gte?|lte?|is)\.(.*)$/s;

export function parseViewQuery(parameters: QueryParameters): ViewQuery & { filters: Filter[]; sum?: string } {
  const query: ReturnType<typeof parseViewQuery> = { filters: [] };
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) {
      // Filters come first, so a column called sum, order or limit can have one too.
      const filter = FILTER.exec(value);
      if (filter) query.filters.push({ column: name, operator: filter[1] as Filter['operator'], value: filter[2] });
      else if (name === 'order') query.order = [...(query.order ?? []), ...value.split(',').map(sortKey)];
      else if (name === 'sum' && query.sum === undefined) query.sum = value;
      else if (name === 'limit' && query.limit === undefined && /^\d{1,15}$/.test(value)) query.limit = Number(value);
      else throw new Refusal('invalid', `"${name}=${value}" is not understood. ${usageOf(name)}`);
    }
  }
  return query;
}

function sortKey(text: string): { column: string; descending: boolean } {
  return { column: text.replace(/\.(asc|desc)$/, ''), descending: text.endsWith('.desc') };
}

function usageOf(name: string): string {
  if (name === 'limit') return 'Give one limit, a whole number.';
  if (name === 'sum') return 'Give one column to sum.';
  return `Write ${name}=eq.VALUE, or use gt, gte, lt, lte or is.null.`;
}
