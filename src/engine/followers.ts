import { Netter } from '../runtime/net.js';
import { Rows } from '../runtime/rows.js';
import type { Chunk, Commit } from './api.js';
import { chunkOf } from './reader.js';
import type { Observer, State } from './state.js';
import type { Table } from './table.js';

/** Gathers the changes of followed relations over a commit, and hands them out at its end. */
export class Followers implements Observer {
  private readonly followers = new Set<{ relations: string[]; listener: (commit: Commit) => void }>();
  private followed = new Set<string>();
  private readonly tableChanges = new Map<Table, Rows>();

  constructor(private readonly state: State) {
    state.observers.add(this);
  }

  add(relations: string[], listener: (commit: Commit) => void): () => void {
    const follower = { relations, listener };
    this.followers.add(follower);
    return () => this.followers.delete(follower);
  }

  beginCommit(): void {
    this.tableChanges.clear();
    this.followed = new Set([...this.followers].flatMap(({ relations }) => relations));
    for (const [name, view] of this.state.views) view.isFollowed = this.followed.has(name);
  }

  changed(table: Table, rows: Rows): void {
    if (!this.followed.has(table.schema.name)) return;
    const gathered = this.tableChanges.get(table) ?? new Rows(rows.width);
    gathered.appendAll(rows);
    this.tableChanges.set(table, gathered);
  }

  endCommit(): void {
    const all = new Map<string, Chunk>();
    for (const [{ schema, map, offsets }, rows] of this.tableChanges) {
      all.set(schema.name, chunkOf(new Netter(map.spec.columns).net(rows), offsets.slice(0, schema.columns.length)));
    }
    for (const [name, view] of this.state.views) {
      if (view.changes.count > 0) all.set(name, chunkOf(view.netChanges(), [...view.program.columns.keys()]));
      view.changes.clear();
    }
    for (const { relations, listener } of this.followers) {
      listener({
        position: this.state.position,
        changes: new Map([...all].filter(([name, { count }]) => count > 0 && relations.includes(name))),
      });
    }
  }
}
