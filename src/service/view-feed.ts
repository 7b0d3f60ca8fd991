/** Sends the catalog, and the changes of followed views, from the engine's thread. */
import type { EngineApi } from '../engine/api.js';
import type { Catalog, ViewSchema } from '../sql/plan.js';
import type { ViewEvent } from './api.js';
import { materializedView, rowsOf } from './view-reads.js';

export type FeedEvent = { kind: 'catalog'; catalog: Catalog } | { kind: 'view'; view: string; event: ViewEvent };

export class ViewFeed {
  private readonly followed = new Map<string, { schema: ViewSchema; stop: () => void }>();
  private catalog: Catalog | null = null;

  constructor(
    private readonly engine: EngineApi,
    private readonly emit: (event: FeedEvent) => void,
  ) {
    this.sendCatalog();
    engine.follow([], () => this.sendCatalog());
  }

  setFollowed(view: string, followed: boolean): Promise<void> {
    return this.engine.read(async () => {
      if (!followed) this.unfollow(view);
      else if (!this.followed.has(view)) this.follow(materializedView(this.engine.catalog, view));
    });
  }

  private follow(schema: ViewSchema): void {
    const { name: view, plan } = schema;
    const stop = this.engine.follow([view], ({ position, changes }) => {
      const chunk = changes.get(view);
      if (!chunk) return;
      const [deletes, inserts] = ([-1, 1] as const).map((sign) => [
        ...rowsOf(chunk, plan.columns, this.engine.words, sign),
      ]);
      this.emit({ kind: 'view', view, event: { kind: 'change', version: position, deletes, inserts } });
    });
    this.followed.set(view, { schema, stop });
  }

  private unfollow(view: string): void {
    this.followed.get(view)?.stop();
    this.followed.delete(view);
  }

  /** A view that was dropped and created again in one request is another object, and so counts as dropped. */
  private sendCatalog(): void {
    if (this.engine.catalog === this.catalog) return;
    this.catalog = this.engine.catalog;
    for (const [view, { schema }] of this.followed) {
      if (this.catalog.views.includes(schema)) continue;
      this.unfollow(view);
      this.emit({ kind: 'view', view, event: { kind: 'dropped' } });
    }
    this.emit({ kind: 'catalog', catalog: this.catalog });
  }
}
