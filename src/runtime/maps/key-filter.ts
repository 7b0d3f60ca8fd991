import { Rows } from '../rows.js';
import type { Block } from './block.js';
import { SPAN, secretMultiplier } from './probe.js';

/** A new filter has four times this if there is room, and at least twice. At this it lets through about 1 key in 20 that is not there. */
const MIN_BITS_PER_KEY = 8;

const word = new Float64Array(1);
const halves = new Int32Array(word.buffer);
const places = new Int32Array(SPAN);
const patterns = new Int32Array(SPAN);

/** A Bloom filter of the keys in a partition's runs. Each key's four bits lie in one integer, so a test is one read. */
export class KeyFilter {
  private readonly bits: Int32Array;
  private readonly multipliers: Int32Array;
  private readonly unpacked: Rows;
  private keyCount = 0;

  constructor(
    private readonly keyWidth: number,
    rowWidth: number,
    keyCount: number,
    maxBytes: number,
  ) {
    this.bits = new Int32Array(Math.min(keyCount, Math.floor(maxBytes / 4)) + 1);
    this.multipliers = Int32Array.from({ length: keyWidth * 4 }, secretMultiplier);
    this.unpacked = new Rows(rowWidth);
  }

  static fits(keyCount: number, maxBytes: number): boolean {
    return keyCount * MIN_BITS_PER_KEY * 2 <= maxBytes * 8;
  }

  get memoryBytes(): number {
    return this.bits.byteLength;
  }

  get isFull(): boolean {
    return this.keyCount * MIN_BITS_PER_KEY > this.bits.length * 32;
  }

  add(block: Block): void {
    const { bits, unpacked } = this;
    unpacked.count = 0;
    block.appendRows(0, block.groupCount, unpacked);
    for (let from = 0; from < unpacked.count; from += SPAN) {
      const count = Math.min(SPAN, unpacked.count - from);
      this.hash(unpacked.words, from * unpacked.width, unpacked.width, count);
      for (let index = 0; index < count; index++) {
        const missing = patterns[index] & ~bits[places[index]];
        bits[places[index]] |= missing;
        this.keyCount += (missing | (0 - missing)) >>> 31;
      }
    }
  }

  /** For up to `SPAN` keys, sets `absent` to something other than 0 where the key is in no run. */
  test(source: Float64Array, at: number, stride: number, count: number, absent: Int32Array): void {
    const { bits } = this;
    this.hash(source, at, stride, count);
    for (let index = 0; index < count; index++) absent[index] = patterns[index] & ~bits[places[index]];
  }

  private hash(source: Float64Array, at: number, stride: number, count: number): void {
    const { multipliers, keyWidth } = this;
    const scale = this.bits.length / 2 ** 32;
    for (let index = 0; index < count; index++, at += stride) {
      let place = 0;
      let choice = 0;
      for (let column = 0, by = 0; column < keyWidth; column++, by += 4) {
        word[0] = source[at + column] + 0;
        const low = halves[0] ^ (halves[0] >>> 16);
        const high = halves[1] ^ (halves[1] >>> 16);
        place = (place + Math.imul(low, multipliers[by]) + Math.imul(high, multipliers[by + 1])) | 0;
        choice = (choice + Math.imul(low, multipliers[by + 2]) + Math.imul(high, multipliers[by + 3])) | 0;
      }
      choice = Math.imul(choice ^ (choice >>> 16), 0x735a2d97);
      places[index] = (Math.imul(place ^ (place >>> 16), 0x735a2d97) >>> 0) * scale;
      patterns[index] =
        (1 << (choice >>> 27)) | (1 << (choice >>> 22)) | (1 << (choice >>> 17)) | (1 << (choice >>> 12));
    }
  }
}
