/** The published top documents. They are kept as integers, and become objects or JSON only when someone asks. */
import { isoWindow } from './bounds.js';
import type { ListUpdate } from './list-feed.js';
import { LIST_LENGTH } from './schema.js';
import type { TopDocument, TopRow, Watch } from './types.js';

interface List {
  word: number;
  watch: Watch;
  /** By rank: candidate, collisions and mismatches. A rank with no collisions is empty. */
  rows: Int32Array;
  /** The position at which `rows` last changed. */
  position: number;
  json: string | null;
}

export class TopLists {
  private readonly byName = new Map<string, List>();
  private readonly byWord = new Map<number, List>();
  private readonly names = new Map<number, string>();
  private window: TopDocument['window'] = null;
  private catchingUp = false;
  private catchingUpPosition = 0;

  /** Returns the watches that have a new version, or are gone. */
  apply(update: ListUpdate): string[] {
    const { position, removed, added } = update;
    const changed = [...update.unwatched];
    const touch = (list: List): Int32Array => {
      if (list.position !== position) changed.push(list.watch.no);
      list.position = position;
      list.json = null;
      return list.rows;
    };
    for (const no of update.unwatched) {
      this.byWord.delete((this.byName.get(no) as List).word);
      this.byName.delete(no);
    }
    for (const [word, watch] of update.watches) {
      const known = this.byWord.get(word);
      if (known) known.watch = watch;
      else touch(this.add(word, watch));
    }
    for (const [word, name] of update.names) this.names.set(word, name);
    for (const word of update.forgotten) this.names.delete(word);
    for (let at = 0; at < removed.length; at += 2) {
      const list = this.byWord.get(removed[at]);
      if (list) touch(list)[removed[at + 1] * 3 - 2] = 0;
    }
    for (let at = 0; at < added.length; at += 5) {
      const list = this.byWord.get(added[at]);
      if (!list) continue;
      const rows = touch(list);
      for (let field = 0; field < 3; field++) rows[added[at + 1] * 3 - 3 + field] = added[at + 2 + field];
    }
    return this.applyToAll(update) ? [...update.unwatched, ...this.byName.keys()] : changed;
  }

  watches(): Watch[] {
    return Array.from(this.byName.values(), (list) => ({ ...list.watch }));
  }

  watchOf(no: string): Watch | undefined {
    return this.byName.get(no)?.watch;
  }

  document(watched: string): TopDocument | undefined {
    const list = this.byName.get(watched);
    if (!list) return undefined;
    const { rows } = list;
    const top: TopRow[] = [];
    for (let at = 0; at < rows.length && rows[at + 1] > 0; at += 3) {
      const no = this.names.get(rows[at]) as string;
      top.push({ rank: top.length + 1, no, collisions: rows[at + 1], mismatches: rows[at + 2] });
    }
    const version = Math.max(list.position, this.catchingUpPosition);
    return { watched, version, catchingUp: this.catchingUp, window: this.window && { ...this.window }, top };
  }

  json(watched: string): string | undefined {
    const list = this.byName.get(watched);
    if (!list) return undefined;
    list.json ??= JSON.stringify(this.document(watched));
    return list.json;
  }

  private add(word: number, watch: Watch): List {
    const list = { word, watch, rows: new Int32Array(LIST_LENGTH * 3), position: -1, json: null };
    this.byWord.set(word, list);
    this.byName.set(watch.no, list);
    return list;
  }

  /** Takes what all documents share. True if that gives them all a new version. */
  private applyToAll({ position, window: bounds, catchingUp }: ListUpdate): boolean {
    const window = isoWindow(bounds);
    const flipped = catchingUp !== this.catchingUp;
    if (flipped || window?.until !== this.window?.until) for (const list of this.byName.values()) list.json = null;
    if (flipped) this.catchingUpPosition = position;
    this.window = window;
    this.catchingUp = catchingUp;
    return flipped;
  }
}
