import type { StageOf } from '../../compiler/program.js';
import { gatherGroups } from '../maps/gather.js';
import type { Span } from '../maps/group-table.js';
import { copyWords, type Rows } from '../rows.js';
import { type Operator, StoredOperator, type Wiring } from './operator.js';

/** Counts each row, and emits it as the count becomes or stops being positive. */
export class Distinct extends StoredOperator {
  private readonly input: Operator;

  constructor(stage: StageOf<'store' | 'distinct'>, wiring: Wiring) {
    super(wiring.map(stage.map), stage.columns.length);
    this.input = wiring.operator(stage.input);
  }

  async run(): Promise<void> {
    const changes = this.input.output;
    gatherGroups(changes, this.map.spec);
    await this.map.load(changes, 'row');
    this.map.locate(changes, (span) => this.count(span, changes));
  }

  override present(words: Float64Array, at: number, sign: 1 | -1, out: Rows): void {
    const to = out.copy(words, at);
    out.words[to + out.width - 1] = sign;
  }

  /** Which rows pass is a matter of chance, so each is written out, and the next overwrites one that does not. */
  private count(span: Span, { words, width }: Rows): void {
    const { table, at: first, count, rows } = span;
    const { output } = this;
    let to = output.extend(count);
    const [counts, emitted, last] = [table.words, output.words, width - 1];
    for (let index = 0, at = first; index < count; index++, at += width) {
      const before = counts[rows[index] + last];
      const after = before + words[at + last];
      const change = Number(after > 0) - Number(before > 0);
      counts[rows[index] + last] = after;
      copyWords(words, at, emitted, to, last);
      emitted[to + last] = change;
      to += width & -(change & 1);
    }
    output.count = (to / width) | 0;
    table.removeEmpty(span);
  }
}
