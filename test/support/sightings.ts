import type { Sighting } from './oracle.js';

export const START = Date.UTC(2023, 6, 31, 16);
export const SLICE = 900_000;

/** Ids that differ only as text, or whose order by code point is not that of UTF-16. */
export const OBJECTS = ['7', '007', '10', '9', '\uff5e', '😀', ...Array.from({ length: 24 }, (_, n) => `object-${n}`)];
const PLACES = [
  ['1', '23'],
  ['12', '3'],
  ['9', '1'],
  ['10', '1'],
  ['7', '😀'],
  ['7', '\uff5e'],
];

/** Seeded draws. */
export class Dice {
  private state: number;

  constructor(seed: number) {
    this.state = Math.imul(seed, 0x632be5ab);
  }

  fraction() {
    this.state = (this.state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(this.state ^ (this.state >>> 15), 0x2c1b3c6d);
    return (Math.imul(mixed ^ (mixed >>> 13), 0x297a2d39) >>> 0) / 2 ** 32;
  }

  below(count: number) {
    return Math.floor(this.fraction() * count);
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.below(items.length)];
  }

  /** In the slice that starts at `start`, at one of so few moments that ties are common. */
  sighting(start: number): Sighting {
    const [lac, ci] = this.pick(PLACES);
    return { no: this.pick(OBJECTS), ct: start + this.pick([0, 1, 450_000, SLICE - 1]), lac, ci };
  }
}

export const keyOf = ({ no, ct, lac, ci }: Sighting) => JSON.stringify([no, ct, lac, ci]);
