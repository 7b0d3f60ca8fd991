import type { Source } from '../compiler/codegen/source.js';
import { handleOf, NULL } from '../rows/types.js';
import type { Expression } from '../sql/plan.js';
import { castFor } from './casts.js';
import type { Dictionary } from './dictionary.js';
import type { Scalars } from './scalars.js';

export type Comparator = (left: Float64Array, leftAt: number, right: Float64Array, rightAt: number) => number;
export type RowFunction = (words: Float64Array, at: number) => number;

/** Turns generated source into functions, and keeps their literals in the dictionary until it is released. */
export class Linker {
  private readonly pinned: number[] = [];

  constructor(
    readonly dictionary: Dictionary,
    readonly scalars: Scalars,
  ) {}

  link<T>({ code, constants }: Source): T {
    const values = constants.map((constant) =>
      constant.kind === 'cast'
        ? castFor(constant.from, constant.to, this.scalars, this.dictionary)
        : this.wordOf(constant.literal),
    );
    return new Function('scalars', 'constants', `'use strict';\n${code}`)(this.scalars, values);
  }

  release(): void {
    for (const id of this.pinned.splice(0)) this.dictionary.pin(id, -1);
  }

  wordOf({ value, type }: Expression & { kind: 'literal' }): number {
    if (value === null) return NULL;
    if (type.kind === 'text') return this.pin(String(value));
    const isLarge = typeof value === 'string' && type.kind !== 'double' && !Number.isSafeInteger(Number(value));
    return isLarge ? handleOf(this.pin(String(BigInt(value)))) : Number(value) + 0;
  }

  private pin(text: string): number {
    const id = this.dictionary.internText(text);
    this.dictionary.pin(id, 1);
    this.pinned.push(id);
    return id;
  }
}
