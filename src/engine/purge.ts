import type { State } from './state.js';

/**
 * Leaves nothing in the maps' runs that was deleted before the first step. Commits may run between steps: a partition
 * that has had its step can only come to hold later deletions.
 */
export async function* purgeSteps(state: State): AsyncGenerator<void> {
  const { views } = state;
  for await (const _ of rewrite(state)) {
    yield;
    if (state.views === views) continue;
    // A definition, or a return to the last checkpoint, has replaced the maps. This time nothing may come between.
    for await (const _ of rewrite(state)) await state.pager.runs.flushSoon();
    return;
  }
}

async function* rewrite(state: State): AsyncGenerator<void> {
  for (const view of state.views.values()) yield* view.purge();
  for (const map of state.maps) yield* map.purge();
}
