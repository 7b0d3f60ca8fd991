import type { Catalog } from './plan.js';

/** These names, and those of all the tables and views that they read, directly or not. */
export function namesUnder({ views }: Catalog, roots: Iterable<string>): Set<string> {
  const names = new Set(roots);
  // A view comes after all that it reads, so one pass backwards finds them all.
  for (const { name, dependsOn } of views.toReversed()) {
    if (names.has(name)) for (const input of dependsOn) names.add(input);
  }
  return names;
}
