import type { SqlType } from '../../rows/types.js';
import type { Expression } from '../../sql/plan.js';

/** What generated code takes from the SQL. It arrives as a value, and never as text in the code. */
export type Constant =
  { kind: 'literal'; literal: Expression & { kind: 'literal' } } | { kind: 'cast'; from: SqlType; to: SqlType };

/**
 * The body of a function of `(scalars, constants)` that returns the generated function.
 * `scalars` is the runtime's arithmetic, and `constants` are those below as words and functions.
 */
export interface Source {
  code: string;
  constants: Constant[];
}
