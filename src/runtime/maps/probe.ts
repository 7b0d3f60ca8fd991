/** The inner loop of every hash table, unrolled for one shape of key. That makes it twice as fast as a loop over the words. */
import { randomInt } from 'node:crypto';
import type { Column } from '../../rows/types.js';

export interface Probed {
  /** Pairs of (hash, row + 1), probed linearly. */
  slots: Int32Array;
  words: Float64Array;
  width: number;
  /** Set by each probe. */
  hash: number;
}

export interface Probe {
  /** The slot that has the key at `source[at]`, or else the empty slot where it belongs. */
  slotOf(table: Probed, source: Float64Array, at: number): number;
  /** Fills `hashes` for the keys that start at `source[at]`, `stride` apart. */
  hashAll(source: Float64Array, at: number, stride: number, hashes: Int32Array, count: number): void;
}

const word = new Float64Array(1);
const halves = new Int32Array(word.buffer);
const probes = new Map<string, Probe>();

export function probeFor(key: Pick<Column, 'type'>[]): Probe {
  // The low 32 bits of the integer tell the other types' values apart. These need all their bits hashed.
  const wide = key.map(({ type }) => type.kind === 'double' || type.kind === 'bigint' || type.kind === 'decimal');
  const probe = probes.get(wide.join()) ?? generate(wide);
  probes.set(wide.join(), probe);
  return probe;
}

function generate(wide: boolean[]): Probe {
  // Nothing stored depends on a hash, so secret multipliers cost nothing, and no one can choose keys that collide.
  const mixIn = (value: string): string =>
    `hash = Math.imul(hash ^ ${value}, ${(randomInt(2 ** 31) * 2 + 1) | 0}); hash ^= hash >>> 16;`;
  const hashing = `
    let hash = ${randomInt(2 ** 30)};
    ${wide.map((_, i) => `const k${i} = source[at + ${i}];`).join('\n')}
    ${wide.map((isWide, i) => (isWide ? `word[0] = k${i}; ${mixIn('halves[1]')} ${mixIn('halves[0]')}` : mixIn(`k${i}`))).join('\n')}
    hash = Math.imul(hash, 0x735a2d97);
    hash = (hash ^ (hash >>> 15)) >> 2;`;
  const code = `return {
    slotOf(table, source, at) {
      ${hashing}
      table.hash = hash;
      const { slots, words, width } = table, mask = slots.length - 2;
      for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
        const entry = slots[slot + 1];
        if (entry === 0) return slot;
        if (slots[slot] !== hash) continue;
        const own = (entry - 1) * width;
        if (${['true', ...wide.map((_, i) => `words[own + ${i}] === k${i}`)].join(' && ')}) return slot;
      }
    },
    hashAll(source, at, stride, hashes, count) {
      for (let index = 0; index < count; index++, at += stride) {
        ${hashing}
        hashes[index] = hash;
      }
    },
  };`;
  return new Function('word', 'halves', code)(word, halves);
}
