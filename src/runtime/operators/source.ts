import { Rows } from '../rows.js';
import { type Operator, StoredOperator } from './operator.js';

/** A table, seen from a view. The dataflow sets `output` to the table's changes. */
export class Source extends StoredOperator {
  async run(): Promise<void> {}
}

/** The relation with one row of no columns, which arrives when the view is created. */
export class Unit implements Operator {
  output = new Rows(1);

  async run(): Promise<void> {}
}
