import { isExact, NULL, type SqlType } from '../rows/types.js';
import type { Scalars } from './scalars.js';

/** The order of a min or a max. It runs for every new value, so it is no generated function, which could not be inlined. */
export class Extreme {
  private readonly sign: number;
  private readonly isText: boolean;
  private readonly isExact: boolean;

  constructor(
    fn: 'min' | 'max',
    type: SqlType,
    private readonly scalars: Scalars,
  ) {
    this.sign = fn === 'min' ? -1 : 1;
    this.isText = type.kind === 'text';
    this.isExact = isExact(type);
  }

  /** `value` is never NULL, and beats a `best` that is. */
  beats(value: number, best: number): boolean {
    if (best === NULL) return true;
    if (this.isText) return this.sign * this.scalars.compareText(value, best) > 0;
    return this.sign * (this.isExact ? this.scalars.compareExact(value, best) : value - best) > 0;
  }
}
