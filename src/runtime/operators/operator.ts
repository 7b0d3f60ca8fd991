import type { MapSpec, Stage } from '../../compiler/program.js';
import type { Linker } from '../linker.js';
import type { Pager } from '../maps/pager.js';
import type { StoredMap } from '../maps/stored-map.js';
import { Rows } from '../rows.js';

/** A running stage. Changes need not be netted: a row may come and go within one pass. */
export interface Operator {
  /** What changed in this pass. The dataflow clears it afterwards. */
  output: Rows;
  /** Takes the inputs' changes. `settles` is true in the last pass of a commit. */
  run(settles: boolean): Promise<void>;
  /** Takes expiring rows of `table` out of what is not sliced. No map has dropped their slice yet. */
  expire?(table: string): Promise<void>;
  /** Called once for each slice, after the last of its rows. */
  dropped?(table: string): Promise<void>;
  /** Deletes from its maps what it has only hidden. Each step runs between commits. */
  purge?(): AsyncGenerator<void>;
}

/** What an operator is built from. */
export interface Wiring {
  linker: Linker;
  pager: Pager;
  map(spec: MapSpec): StoredMap;
  operator(stage: Stage): Operator;
  /** The rows of a sliced stage that are expiring now, negated. They are computed only if asked for, and only once. */
  expired(stage: Stage): Promise<Rows>;
  /** A stage's changes in this pass, netted on the columns at `offsets`. */
  netted(stage: Stage, offsets: number[]): Rows;
  /** Whether anything reads the stage's changes. */
  isRead(stage: Stage): boolean;
}

/** An operator whose whole output can be read back from one map. */
export abstract class StoredOperator implements Operator {
  output: Rows;

  constructor(
    readonly map: StoredMap,
    columnCount: number,
  ) {
    this.output = new Rows(columnCount + 1);
  }

  abstract run(settles: boolean): Promise<void>;

  /** Appends the output row that the map's row at `words[at]` stands for. */
  present(words: Float64Array, at: number, sign: 1 | -1, out: Rows): void {
    const to = out.copy(words, at);
    out.words[to + out.width - 1] *= sign;
  }

  presentAll({ words, width, end }: Rows, sign: 1 | -1, out: Rows): void {
    for (let at = 0; at < end; at += width) this.present(words, at, sign, out);
  }
}
