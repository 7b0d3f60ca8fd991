/** The inner loops of every hash table, unrolled for one shape of row. */
import { randomInt } from 'node:crypto';
import type { Column } from '../../rows/types.js';

/** How many keys are looked up together. Their rows stay in the processor's nearest caches until they are used. */
export const SPAN = 256;

/** A smaller table is in the processor's cache already. */
const MIN_WARMED_SLOTS = 1 << 15;

export interface Probed {
  /** Pairs of (hash, row + 1), probed linearly. */
  slots: Int32Array;
  words: Float64Array;
  size: number;
  free: number[];
}

export interface Probe {
  /** The slot that has the key at `source[at]`, or else the empty slot where it belongs. */
  slotOf(table: Probed, source: Float64Array, at: number): number;
  /** Gives the row of each key, or `~row` where it added one. The table must have room for them all. */
  upsertAll(table: Probed, source: Float64Array, at: number, stride: number, count: number, rows: Int32Array): void;
}

const word = new Float64Array(1);
/** What generated code computes hashes in. */
export const SCRATCH = { word, halves: new Int32Array(word.buffer), hashes: new Int32Array(SPAN) };
const probes = new Map<string, Probe>();

/** `shared` counts the leading columns in which all of a table's keys agree. */
export function probeFor(key: Pick<Column, 'type'>[], width: number, shared: number): Probe {
  const wide = key.map(isWide);
  const shape = `${wide} ${width} ${shared}`;
  const probe = probes.get(shape) ?? generate(wide, width, shared);
  probes.set(shape, probe);
  return probe;
}

/** Nothing stored depends on a hash, so secret multipliers cost nothing, and no one can choose keys that collide. */
export const secretMultiplier = (): number => (randomInt(2 ** 31) * 2 + 1) | 0;

/** The low 32 bits of the integer tell a narrow type's values apart. A wide one needs all its bits hashed. */
export const isWide = ({ type }: Pick<Column, 'type'>): boolean =>
  type.kind !== 'text' && type.kind !== 'int' && type.kind !== 'boolean';

/** Code that declares `hash`, of a key without its first `shared` columns. By default they are the variables `k0`, `k1` and so on. */
export function hashingOf(wide: boolean[], shared: number, seed = '0', keyAt = (i: number): string => `k${i}`): string {
  const mixIn = (value: string): string => `hash = (hash + Math.imul(${value}, ${secretMultiplier()})) | 0;`;
  const mixWhole = (value: string): string =>
    `word[0] = ${value}; ${mixIn('halves[1] ^ (halves[1] >>> 16)')} ${mixIn('halves[0] ^ (halves[0] >>> 16)')}`;
  return `
    let hash = ${seed};
    ${wide
      .map((isWide, i) => (isWide ? mixWhole(keyAt(i)) : mixIn(keyAt(i))))
      .slice(shared)
      .join('\n')}
    hash = Math.imul(hash ^ (hash >>> 16), 0x735a2d97);
    hash ^= hash >>> 15;`;
}

function generate(wide: boolean[], width: number, shared: number): Probe {
  const reading = wide.map((_, i) => `const k${i} = source[at + ${i}];`).join('\n');
  const hashing = hashingOf(wide, shared);
  const probing = `
    let slot = (hash << 1) & mask, entry;
    while ((entry = slots[slot + 1]) !== 0) {
      const own = (entry - 1) * ${width};
      if (${['slots[slot] === hash', ...wide.map((_, i) => `words[own + ${i}] === k${i}`).slice(shared)].join(' && ')}) break;
      slot = (slot + 2) & mask;
    }`;
  const opening = 'const { slots, words } = table, mask = slots.length - 2;';
  const cells = Array.from({ length: width }, (_, i) => `words[row * ${width} + ${i}] = ${i in wide ? `k${i}` : 0};`);

  // A miss that the next step depends on costs ten times what one costs in a loop of independent reads. So the
  // slots are read first, then a guess at each row, with no branch to wait for: row 0 unless the hash matches.
  const code = `
    function warm(table, source, at, stride, count, rows) {
      for (let index = 0; index < count; index++, at += stride) {
        ${reading}
        ${hashing}
        hashes[index] = hash;
      }
      ${opening}
      if (slots.length < ${MIN_WARMED_SLOTS}) return;
      for (let index = 0; index < count; index++) {
        const slot = (hashes[index] << 1) & mask, difference = slots[slot] ^ hashes[index], row = slots[slot + 1] - 1;
        rows[index] = row & ~((difference | (0 - difference) | row) >> 31);
      }
      let sum = 0;
      for (let index = 0; index < count; index++) {
        const own = rows[index] * ${width};
        sum += words[own] + words[own + ${width - 1}];
      }
      word[0] = sum;
    }
    return {
      slotOf(table, source, at) {
        ${opening}
        ${reading}
        ${hashing}
        ${probing}
        return slot;
      },
      upsertAll(table, source, from, stride, count, rows) {
        warm(table, source, from, stride, count, rows);
        ${opening}
        for (let index = 0, at = from; index < count; index++, at += stride) {
          ${reading}
          const hash = hashes[index];
          ${probing}
          rows[index] = entry - 1;
          if (entry !== 0) continue;
          const row = table.free.length > 0 ? table.free.pop() : table.size++;
          ${cells.join('\n')}
          slots[slot] = hash;
          slots[slot + 1] = row + 1;
          rows[index] = ~row;
        }
      },
    };`;
  return new Function('scratch', `const { word, halves, hashes } = scratch;\n${code}`)(SCRATCH);
}
