import { widthOf } from '../../compiler/program.js';
import type { GroupTable } from '../maps/group-table.js';
import { looseRows, packGroups } from '../maps/pack-table.js';
import type { StoredMap } from '../maps/stored-map.js';
import { Rows } from '../rows.js';

/**
 * Where a ranking keeps the pairs that its table has no room for: packed, and in order of their keys, so that one can be
 * found in place. Each partition of the ranking has a *shelf*, which is a partition of this map that never has a table.
 */
export class Reserve {
  private readonly saved: Rows;

  constructor(private readonly map: StoredMap) {
    this.saved = new Rows(widthOf(map.spec));
  }

  /** Each shelf, and the key of some pair on it. */
  shelves(): [shelf: number, key: Float64Array][] {
    return [...this.map.partitions].flatMap(([shelf, { runs }]) =>
      runs.length > 0 ? [[shelf, runs[0].firstKey]] : [],
    );
  }

  /** Takes keys that are each followed by their shelf, and returns the pairs that exist. */
  async find(keys: Rows): Promise<Rows> {
    const { map, saved } = this;
    const found = new Rows(saved.width, keys.count);
    for (let pending = keys; pending.count > 0; await map.pager.fetch()) {
      const { words, width, end } = pending;
      pending = new Rows(width, 0);
      for (let at = 0; at < end; at += width) {
        const shelf = map.partitions.get(words[at + width - 1]);
        if (!shelf) continue;
        if (!shelf.readSaved(words, at, saved)) pending.copy(words, at);
        else if (saved.count > 0) found.copy(saved.words, 0);
      }
    }
    return found;
  }

  async select(shelf: number, test: (words: Float64Array, at: number) => boolean): Promise<Rows> {
    const found = new Rows(this.saved.width);
    for await (const { words, width, end } of this.map.scan(shelf)) {
      for (let at = 0; at < end; at += width) if (test(words, at)) found.copy(words, at);
    }
    return found;
  }

  /** Saves rows of one group of `table` in place of their earlier copies. An empty row deletes its copy. */
  async put(shelf: number, table: GroupTable, group: number, rows: number[]): Promise<void> {
    const isBare = !this.map.partitions.get(shelf)?.runs.length;
    const saved = isBare ? rows.filter((row) => !table.isEmpty(row)) : rows;
    if (saved.length > 0)
      await this.map.overlay(shelf, packGroups(looseRows(table, group, saved, this.map.spec.keyWidth)));
  }

  drop(shelf: number): void {
    this.map.drop(shelf);
  }
}
