/** Which field of the input goes where. A *slot* is a column of the table, a coordinate for the grid, or `_op`. */
import { isDeepStrictEqual } from 'node:util';
import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import type { SqlType, TableSchema } from '../rows/types.js';
import type { ReadingOptions } from './reading.js';

export const IGNORED = -1;
const OP_FIELD = '_op';

export interface Slot {
  name: string;
  type: SqlType;
  /** A field's name, or its position from 0. Null for a column that the grid makes. */
  source: string | number | null;
  role: 'key' | 'value' | 'coordinate' | 'op';
  /** An input with no such field could give no row at all. */
  needed: boolean;
}

export class Slots {
  /** The table's columns come first, in order. */
  readonly all: Slot[];
  readonly op: number;
  /** A field that feeds several slots is read into the first, and copied to the others. */
  readonly copies: { from: number; to: number }[] = [];
  readonly hasPositions: boolean;
  /** All that a row needs is given by position. */
  readonly needNoHeader: boolean;

  constructor(table: TableSchema, { columns, grid }: ReadingOptions) {
    this.all = table.columns.map(({ name, type, ...column }, index): Slot => {
      const role = table.primaryKey?.includes(index) ? 'key' : 'value';
      const made = grid !== undefined && (name === 'lac' || name === 'ci');
      const needed = !made && !column.nullable && column.default === undefined;
      return { name, type, source: made ? null : name, role, needed };
    });
    for (const name of grid === undefined ? [] : ['lat', 'lon']) {
      this.all.push({ name, type: { kind: 'double' }, source: name, role: 'coordinate', needed: true });
    }
    this.op =
      this.all.push({ name: OP_FIELD, type: { kind: 'text' }, source: OP_FIELD, role: 'op', needed: false }) - 1;
    for (const pair of columns?.split(',') ?? []) this.redirect(pair, table);
    this.hasPositions = this.all.some((slot) => typeof slot.source === 'number');
    this.needNoHeader =
      this.hasPositions && this.all.every(({ needed, source }) => !needed || typeof source === 'number');
    this.all.forEach((slot, to) => {
      const from = this.all.findIndex((other) => other.source === slot.source);
      if (from === to || slot.source === null) return;
      if (!isDeepStrictEqual(this.all[from].type, slot.type)) {
        throw new Refusal('invalid', `${this.all[from].name} and ${slot.name} have different types but the same field`);
      }
      this.copies.push({ from, to });
    });
  }

  /** The slot for a field of this name in any case, or IGNORED. Nested fields are named `outer.inner`. */
  named(name: string): number {
    const exact = this.all.findIndex(({ source }) => source === name);
    if (exact !== IGNORED) return exact;
    const folded = fold(name);
    return this.all.findIndex(({ source }) => typeof source === 'string' && fold(source) === folded);
  }

  /** Whether any slot reads a field inside this one. */
  reachesInto(name: string): boolean {
    return this.all.some(({ source }) => typeof source === 'string' && fold(source).startsWith(`${fold(name)}.`));
  }

  /** The slot for each field of an input whose rows all have these fields. */
  ofHeader(names: string[]): number[] {
    return names.map((name, position) => {
      const placed = this.all.findIndex(({ source }) => source === position);
      return placed === IGNORED ? this.named(name) : placed;
    });
  }

  /** With no header, the slots that were given no position take the free ones in order, unless a row can do without them. */
  withoutHeader(): number[] {
    const last = Math.max(-1, ...this.all.map(({ source }) => (typeof source === 'number' ? source : -1)));
    const layout = this.ofHeader(Array(last + 1).fill(''));
    if (this.needNoHeader) return layout;
    this.all.forEach(({ source, role }, slot) => {
      if (typeof source !== 'string' || role === 'op' || this.isCopy(slot)) return;
      layout[layout.includes(IGNORED) ? layout.indexOf(IGNORED) : layout.length] = slot;
    });
    return layout;
  }

  /** Whether these could be the names in a header: some are known, and no part of the key is left out. */
  areNamedBy(names: string[]): boolean {
    const isWhole = this.missingFrom(this.ofHeader(names)).every(({ role }) => role === 'value');
    return isWhole && names.some((name) => this.named(name) !== IGNORED);
  }

  private missingFrom(layout: number[]): Slot[] {
    return this.all.filter(({ needed }, slot) => needed && !layout.includes(slot) && !this.isCopy(slot));
  }

  /** Refuses fields from which no row could be read. Deletes and updates need only the key. */
  check(names: string[], layout: number[], partial = layout.includes(this.op)): void {
    const twice = layout.find((slot, position) => slot !== IGNORED && layout.indexOf(slot) < position);
    if (twice !== undefined) {
      const { name, source } = this.all[twice];
      throw new Refusal(
        'invalid',
        `two fields are named ${quoted(source)}: choose by position, as in --columns ${name}=#1`,
      );
    }
    const missing = this.missingFrom(layout).filter(({ role }) => !partial || role !== 'value');
    if (missing.length === 0) return;
    const wanted = missing.map(({ source }) => (typeof source === 'number' ? `#${source + 1}` : source));
    const cure = `--columns ${missing.map(({ name }) => `${name}=NAME`).join(',')} (or #1, #2, … for positions)`;
    const grid = missing.some(({ name }) => name === 'lac') ? '; --grid 0.01 makes places from lat and lon' : '';
    const found = names.slice(0, 30).map(quoted).join(', ');
    throw new Refusal('invalid', `no field ${wanted.join(', ')} among ${found}: name yours with ${cure}${grid}`, {
      column: missing[0].name,
    });
  }

  private isCopy(slot: number): boolean {
    return this.copies.some(({ to }) => to === slot);
  }

  private redirect(pair: string, table: TableSchema): void {
    const [, name, source] = /^([^=]+)=(.+)$/.exec(pair.trim())?.map((part) => part.trim()) ?? [];
    if (!source || /^#(?![1-9]\d{0,3}$)\d+$/.test(source)) {
      throw new Refusal('invalid', `--columns takes pairs such as no=imsi,ct=#2, not ${quoted(pair)}`);
    }
    const slots = this.all.filter((slot) => slot.source !== null && fold(slot.name) === fold(name));
    if (slots.length === 0) {
      const names = this.all.filter((slot) => slot.source !== null && slot.role !== 'op').map((slot) => slot.name);
      const grid = /^(lat|lon)$/i.test(name) ? ', and lat and lon with --grid' : '';
      throw new Refusal(
        'invalid',
        `--columns names ${quoted(name)}, but ${table.name} reads ${names.join(', ')}${grid}`,
      );
    }
    for (const slot of slots) slot.source = /^#\d+$/.test(source) ? Number(source.slice(1)) - 1 : source;
  }
}

const fold = (name: string): string =>
  name
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, '_');
