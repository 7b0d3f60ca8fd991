import type { Constant, Source } from '../compiler/codegen/source.js';
import { handleOf, NULL } from '../rows/types.js';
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
    const values = constants.map((constant) => this.valueOf(constant));
    return new Function('scalars', 'constants', `'use strict';\n${code}`)(this.scalars, values);
  }

  release(): void {
    for (const id of this.pinned.splice(0)) this.dictionary.pin(id, -1);
  }

  private valueOf(constant: Constant): unknown {
    if (constant.kind === 'cast') return castFor(constant.from, constant.to, this.scalars, this.dictionary);
    const { value, type } = constant.literal;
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
