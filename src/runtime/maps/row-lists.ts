import { grown, roomFor } from '../rows.js';

const NEXT = 0;
const PREVIOUS = 1;
/** -1 in a row that has been removed. */
const GROUP = 2;
const LINKS = 3;

/** For each group of a table, a doubly linked list of its rows. -1 ends a list. */
export class RowLists {
  private links: Int32Array;
  private heads: Int32Array;

  constructor(rowCapacity: number, groupCapacity: number) {
    this.links = new Int32Array(rowCapacity * LINKS);
    this.heads = new Int32Array(groupCapacity);
  }

  first(group: number): number {
    return this.heads[group];
  }

  next(row: number): number {
    return this.links[row * LINKS + NEXT];
  }

  groupOf(row: number): number {
    return this.links[row * LINKS + GROUP];
  }

  begin(group: number): void {
    if (group >= this.heads.length) this.heads = grown(this.heads, roomFor(group));
    this.heads[group] = -1;
  }

  /** Makes room for the rows with numbers below `rowCount`. */
  reserve(rowCount: number): void {
    if (rowCount * LINKS > this.links.length) this.links = grown(this.links, roomFor(rowCount * LINKS));
  }

  add(row: number, group: number): void {
    const { links, heads } = this;
    const first = heads[group];
    links[row * LINKS + NEXT] = first;
    links[row * LINKS + PREVIOUS] = -1;
    links[row * LINKS + GROUP] = group;
    if (first >= 0) links[first * LINKS + PREVIOUS] = row;
    heads[group] = row;
  }

  /** Returns false if the row was in no list. */
  remove(row: number): boolean {
    const { links } = this;
    const group = links[row * LINKS + GROUP];
    if (group < 0) return false;
    const next = links[row * LINKS + NEXT];
    const previous = links[row * LINKS + PREVIOUS];
    if (previous >= 0) links[previous * LINKS + NEXT] = next;
    else this.heads[group] = next;
    if (next >= 0) links[next * LINKS + PREVIOUS] = previous;
    links[row * LINKS + GROUP] = -1;
    return true;
  }

  /** See `GroupTable.rowsOf`. The table has numbered `rowCount` rows and `groupCount` groups. */
  rowsOf(groups: Int32Array, rowCount: number, groupCount: number): { rows: Int32Array; ends: Int32Array } {
    const { links } = this;
    const ends = new Int32Array(groups.length);
    if (groups.length * 4 < groupCount) {
      const rows: number[] = [];
      for (let index = 0; index < groups.length; index++) {
        for (let row = this.first(groups[index]); row >= 0; row = this.next(row)) rows.push(row);
        ends[index] = rows.length;
      }
      return { rows: new Int32Array(rows), ends };
    }
    // For most of a table, a counting sort reads memory in order, where the lists would jump about in it.
    const end = rowCount * LINKS;
    const sizes = new Int32Array(groupCount);
    for (let at = GROUP; at < end; at += LINKS) if (links[at] >= 0) sizes[links[at]]++;
    const cursors = new Int32Array(groupCount).fill(-1);
    let total = 0;
    for (let index = 0; index < groups.length; index++) {
      cursors[groups[index]] = total;
      total += sizes[groups[index]];
      ends[index] = total;
    }
    const rows = new Int32Array(total);
    for (let row = 0, at = GROUP; at < end; row++, at += LINKS) {
      if (links[at] >= 0 && cursors[links[at]] >= 0) rows[cursors[links[at]]++] = row;
    }
    return { rows, ends };
  }
}
