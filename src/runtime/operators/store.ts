import type { StageOf } from '../../compiler/program.js';
import { type Operator, StoredOperator, type Wiring } from './operator.js';

/** Keeps the rows of a view that no other stage holds. */
export class Store extends StoredOperator {
  private readonly input: Operator;

  constructor(
    private readonly stage: StageOf<'store' | 'distinct'>,
    private readonly wiring: Wiring,
  ) {
    super(wiring.map(stage.map), stage.columns.length);
    this.input = wiring.operator(stage.input);
  }

  async run(): Promise<void> {
    await this.map.add(this.input.output);
    if (this.wiring.isRead(this.stage)) this.output.appendAll(this.input.output);
  }
}
