/**
 * Random choices, recorded as a tree so that they can be played again and shrunk. Zero is always
 * the simplest choice, and a choice that was not recorded is zero, so any tree is a valid one.
 */
export interface Tape {
  label: string;
  values: number[];
  parts: Tape[];
}

export const emptyTape = (label = ''): Tape => ({ label, values: [], parts: [] });

export class Choices {
  private nextValue = 0;
  private nextPart = 0;

  /** Records onto the tape when it has `random`, and plays the tape when it has not. */
  constructor(
    readonly tape: Tape,
    private readonly random?: () => number,
  ) {}

  below(count: number): number {
    if (this.random) this.tape.values.push(Math.floor(this.random() * count));
    return (this.tape.values[this.nextValue++] ?? 0) % count;
  }

  percent(chance: number): boolean {
    return this.below(100) >= 100 - chance;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)];
  }

  /** Choices of their own, so that shrinking them leaves the others as they are. */
  part(label: string): Choices {
    if (this.random) this.tape.parts.push(emptyTape(label));
    return new Choices(this.tape.parts[this.nextPart++] ?? emptyTape(), this.random);
  }

  /** Runs one of the options, each as likely as its weight. */
  oneOf<T>(...options: [weight: number, make: () => T][]): T {
    let ticket = this.below(options.reduce((sum, [weight]) => sum + weight, 0));
    for (const [weight, make] of options) {
      if (ticket < weight) return make();
      ticket -= weight;
    }
    throw new Error('no option has any weight');
  }

  several<T>(least: number, most: number, make: (choices: Choices, index: number) => T): T[] {
    const list = this.part('list');
    return Array.from({ length: least + list.below(most - least + 1) }, (_, index) => make(list.part('item'), index));
  }
}

const descendants = (tape: Tape): Tape[] => tape.parts.flatMap((part) => [part, ...descendants(part)]);

/** Tapes that are one step simpler, the boldest first. */
export function* simpler(tape: Tape): Generator<Tape> {
  if (tape.parts.length > 0 || tape.values.some(Boolean)) yield emptyTape(tape.label);
  yield* descendants(tape).filter(({ label }) => label === tape.label && label !== 'item' && label !== 'list');
  if (tape.label === 'list' && tape.values[0] > 0) {
    for (const at of tape.parts.keys())
      yield { ...tape, values: [tape.values[0] - 1], parts: tape.parts.toSpliced(at, 1) };
  }
  for (const [at, value] of tape.values.entries()) if (value > 0) yield { ...tape, values: tape.values.with(at, 0) };
  for (const [at, part] of tape.parts.entries()) {
    for (const simple of simpler(part)) yield { ...tape, parts: tape.parts.with(at, simple) };
  }
}
