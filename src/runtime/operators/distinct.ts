import type { StageOf } from '../../compiler/program.js';
import type { Span } from '../maps/group-table.js';
import type { Rows } from '../rows.js';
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
    await this.map.load(changes, 'row');
    this.map.locate(changes, (span) => this.count(span, changes));
  }

  override present(words: Float64Array, at: number, sign: 1 | -1, out: Rows): void {
    const to = out.copy(words, at);
    out.words[to + out.width - 1] = sign;
  }

  private count(span: Span, { words, width }: Rows): void {
    const { table, at: first, count, rows } = span;
    const counts = table.words;
    for (let index = 0, at = first; index < count; index++, at += width) {
      const countAt = rows[index] + width - 1;
      const before = counts[countAt];
      const after = before + words[at + width - 1];
      counts[countAt] = after;
      if (before > 0 !== after > 0) this.present(words, at, after > 0 ? 1 : -1, this.output);
    }
    table.removeEmpty(span);
  }
}
