/**
 * The inner loops of a nested table, unrolled for one shape of row.
 *
 * A group's rows lie together, in its *extent*. A short extent is filled from its start and searched in order. A long
 * one is a hash table with the rows in its slots, so a lookup costs one cache miss. A slot that was never used is all
 * NaN. A removed row leaves NaN in its first word, which matches no key, and a search goes on past it.
 */
import { randomInt } from 'node:crypto';
import { type MapSpec, widthOf } from '../../compiler/program.js';
import { hashingOf, isWide, SCRATCH } from './probe.js';

/** The most slots in a short extent. */
export const MAX_SHORT = 64;
/** A smaller table is in the processor's cache already. */
const MIN_WARMED_WORDS = 1 << 15;

/** The fields of an extent. `used` counts removed rows too, and `serial` is different in every extent. */
export const Extent = { start: 0, slots: 1, used: 2, live: 3, serial: 4, wanted: 5, size: 6 } as const;

export interface Nested {
  words: Float64Array;
  extents: Int32Array;
}

export interface ExtentProbe {
  /** Splits changes into *streaks* that have one group. Gives each one's key and end, and returns how many there are. */
  findStreaks(
    source: Float64Array,
    at: number,
    stride: number,
    count: number,
    keys: Float64Array,
    ends: Int32Array,
  ): number;
  /** The address of the row with the key at `source[at]`, or -1. */
  find(table: Nested, group: number, source: Float64Array, at: number): number;
  /** Gives the address of each key's row, which it adds if need be. The extents must have room for them all. */
  upsertAll(
    table: Nested,
    source: Float64Array,
    at: number,
    stride: number,
    count: number,
    groups: Int32Array,
    rows: Int32Array,
  ): void;
  /** Adds the rows from `at` up to `end`, none of which is in the group yet. Its extent must have room. */
  insertAll(table: Nested, group: number, source: Float64Array, at: number, end: number, stride: number): void;
}

const probes = new Map<string, ExtentProbe>();

export function extentProbeFor(spec: MapSpec): ExtentProbe {
  const wide = spec.columns.slice(spec.groupWidth, spec.keyWidth).map(isWide);
  const shape = `${spec.groupWidth} ${wide} ${widthOf(spec)}`;
  const probe = probes.get(shape) ?? generate(wide, spec.groupWidth, widthOf(spec) - spec.groupWidth);
  probes.set(shape, probe);
  return probe;
}

/**
 * Text numbers and ids are dense. So only a key's block, of as many keys as there are slots, is hashed. Within the block,
 * an odd multiplier gives each key a slot of its own.
 */
const blockHashing = (seed: string): string => `
  const order = 31 - Math.clz32(slots);
  ${hashingOf([false], 0, seed, () => 'k0 >> order')}
  hash += Math.imul(k0, (${secretSpreader()} >>> (32 - order)) | 1);`;

/** A 32-bit fraction whose multiples lie evenly, as the golden ratio's do: its continued fraction has only 1s and 2s. */
function secretSpreader(): number {
  let fraction = 0;
  for (let term = 0; term < 24; term++) fraction = 1 / (randomInt(1, 3) + fraction);
  return Math.floor(fraction * 2 ** 32);
}

function generate(wide: boolean[], skipped: number, size: number): ExtentProbe {
  const field = (name: keyof typeof Extent): string => `extents[extent + ${Extent[name]}]`;
  const own = (index: number): string => `words[row + ${skipped + index}]`;
  const cells = (value: (index: number) => string): string =>
    Array.from({ length: size }, (_, index) => `${own(index)} = ${value(index)};`).join('\n');
  const opening = (group: string): string =>
    `const extent = ${group} * ${Extent.size}, start = ${field('start')}, slots = ${field('slots')};`;
  const reading = wide.map((_, index) => `const k${index} = source[at + ${skipped + index}];`).join('\n');
  const matches = wide.map((_, index) => `${own(index)} === k${index}`).join(' && ');
  const isUnused = `${own(1)} !== ${own(1)}`;
  // With a hash of its own in each extent, rows that come in the order of one do not pile up in another.
  const seed = `Math.imul(${field('serial')}, 0x9e3779b1)`;
  const hashing = wide.length === 1 && !wide[0] ? blockHashing(seed) : hashingOf(wide, 0, seed);
  const homing = `${hashing}
    row = start + (hash & (slots - 1)) * ${size};`;
  const stepping = `row += ${size}; if (row === start + slots * ${size}) row = start;`;
  const searching = (found: string): string => `
    if (slots <= ${MAX_SHORT}) {
      for (const end = start + ${field('used')} * ${size}; row < end; row += ${size}) if (${matches}) ${found}
    } else {
      for (;;) {
        if (${matches}) ${found}
        if (${isUnused}) break;
        ${stepping}
      }
    }`;
  const counting = `${field('used')}++; ${field('live')}++;`;

  const groupColumns = Array.from({ length: skipped }, (_, index) => index);

  const code = `return {
    findStreaks(source, at, stride, count, keys, ends) {
      let streak = -1;
      for (let index = 0, before = at; index < count; index++, before = at, at += stride) {
        streak += Number(index === 0) ${groupColumns.map((i) => `| Number(source[at + ${i}] !== source[before + ${i}])`).join(' ')};
        ${groupColumns.map((i) => `keys[streak * ${skipped} + ${i}] = source[at + ${i}];`).join('\n')}
        ends[streak] = index + 1;
      }
      return streak + 1;
    },
    find({ words, extents }, group, source, at) {
      ${opening('group')}
      ${reading}
      let row = start;
      if (slots > ${MAX_SHORT}) { ${homing} }
      ${searching('return row;')}
      return -1;
    },
    upsertAll({ words, extents }, source, from, stride, count, groups, rows) {
      for (let index = 0, at = from; index < count; index++, at += stride) {
        ${opening('groups[index]')}
        let row = start;
        if (slots > ${MAX_SHORT}) { ${reading} ${homing} }
        rows[index] = row;
      }
      if (words.length >= ${MIN_WARMED_WORDS}) {
        let sum = 0;
        for (let index = 0; index < count; index++) { const row = rows[index]; sum += ${own(0)} + ${own(size - 1)}; }
        word[0] = sum;
      }
      changes: for (let index = 0, at = from; index < count; index++, at += stride) {
        ${opening('groups[index]')}
        ${reading}
        let row = rows[index];
        ${searching('{ rows[index] = row; continue changes; }')}
        ${cells((index) => (index in wide ? `k${index}` : '0'))}
        ${counting}
        rows[index] = row;
      }
    },
    insertAll({ words, extents }, group, source, at, end, stride) {
      ${opening('group')}
      for (; at < end; at += stride) {
        ${reading}
        if (k0 !== k0) continue;
        let row = start + ${field('used')} * ${size};
        if (slots > ${MAX_SHORT}) {
          ${homing}
          while (!(${isUnused})) { ${stepping} }
        }
        ${cells((index) => `source[at + ${skipped + index}]`)}
        ${counting}
      }
    },
  };`;
  return new Function('scratch', `const { word, halves } = scratch;\n${code}`)(SCRATCH);
}
