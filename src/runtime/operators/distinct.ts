import type { StageOf } from '../../compiler/program.js';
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
    await this.map.load(this.input.output);
    this.count(this.input.output);
  }

  override present(words: Float64Array, at: number, sign: 1 | -1, out: Rows): void {
    const to = out.copy(words, at);
    out.words[to + out.width - 1] = sign;
  }

  private count({ words, width, end }: Rows): void {
    for (let at = 0, warmed = 0; at < end; at += width) {
      if (at >= warmed) warmed = this.map.warm(words, at, width, end);
      const table = this.map.tableOf(words, at);
      const row = table.upsert(words, at);
      const countAt = (row + 1) * width - 1;
      const before = table.words[countAt];
      const after = before + words[at + width - 1];
      table.words[countAt] = after;
      if (after === 0) table.remove(row);
      if (before > 0 !== after > 0) this.present(words, at, after > 0 ? 1 : -1, this.output);
    }
  }
}
