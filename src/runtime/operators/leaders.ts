import type { Comparator } from '../linker.js';
import type { Span } from '../maps/group-table.js';
import { KeyTable } from '../maps/key-table.js';
import type { StoredMap } from '../maps/stored-map.js';
import { compareWords, copyWords, Rows } from '../rows.js';

/** The quick part of a top-1: where a partition only gains rows, each is just compared with its leader. */
export class Leaders {
  private readonly groupWidth: number;
  /** The partitions that lose a row in this pass. */
  private readonly losing: KeyTable;
  private readonly challengers: Rows;
  private readonly others: Rows;

  constructor(
    private readonly map: StoredMap,
    private readonly compare: Comparator,
    private readonly output: Rows,
  ) {
    const { columns, groupWidth } = map.spec;
    this.groupWidth = groupWidth;
    this.losing = new KeyTable(groupWidth, columns.slice(0, groupWidth));
    this.challengers = new Rows(columns.length);
    this.others = new Rows(columns.length);
  }

  /** Applies the changes to those partitions, and returns the rest. */
  async takeInsertions(changes: Rows): Promise<Rows> {
    const { challengers, others, map } = this;
    challengers.clear();
    others.clear();
    this.divide(changes);
    await map.load(challengers, 'group');
    map.locate(challengers, (span) => this.challenge(span));
    return others;
  }

  /** Of neighbouring changes to one partition, only the best can lead. */
  private divide({ words, width, end }: Rows): void {
    const { losing, groupWidth, compare } = this;
    for (let at = 0; at < end; at += width) if (words[at + width - 1] <= 0) losing.upsert(words, at);
    for (let first = 0, at = 0; first < end; first = at) {
      let best = first;
      for (at += width; at < end && compareWords(words, at, words, first, groupWidth) === 0; at += width) {
        if (compare(words, at, words, best) < 0) best = at;
      }
      if (losing.size === 0 || losing.find(words, first) < 0) this.challengers.copy(words, best);
      else for (let other = first; other < at; other += width) this.others.copy(words, other);
    }
    if (losing.size > 0) losing.clear();
  }

  private challenge({ table, at: first, count, rows }: Span): void {
    const { output, groupWidth } = this;
    const { words, width } = this.challengers;
    const shown = table.words;
    for (let index = 0, at = first; index < count; index++, at += width) {
      const row = rows[index];
      if (shown[row + width] !== 0) {
        if (this.compare(words, at, shown, row + 1) >= 0) continue;
        const removal = output.copy(shown, row);
        output.words[removal + width] = -1;
      }
      shown[row + groupWidth] = 1;
      copyWords(words, at + groupWidth, shown, row + groupWidth + 1, width - groupWidth - 1);
      shown[row + width] = 1;
      output.copy(shown, row);
    }
  }
}
