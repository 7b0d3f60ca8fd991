/**
 * Every text in the engine, and the digits of every integer too large for a word, each under one number.
 * A number is kept while a table's row holds it, a program names it, or a trigger made it and a map may
 * hold it. Numbers are freed only at a checkpoint, so that none changes its meaning under a running pass.
 */
import type { Texts } from '../rows/batch.js';
import { TextPool } from '../rows/text-pool.js';
import { type Column, idOfHandle, isExact, isHandle } from '../rows/types.js';
import type { Store, StoreWrite } from '../store/store.js';
import type { Holds } from './holds.js';
import { PackedColumn, packColumn, packedLimit } from './maps/packing.js';
import { grown, type Rows } from './rows.js';

const PAGE_BITS = 12;
const PAGE = 1 << PAGE_BITS;
const TEXTS = 0x74;
const USES = 0x75;
const MIN_SWEEP = 100_000;
const PACKED_PAGE = new DataView(new ArrayBuffer(packedLimit(PAGE)));

function pageKey(kind: number, page: number): Buffer {
  const key = Buffer.alloc(5, kind);
  key.writeUInt32BE(page, 1);
  return key;
}

export const DICTIONARY_KEYS = { from: Buffer.of(TEXTS), until: Buffer.of(USES + 1) };

/** The dictionary number in a word of a text or an exact column, or -1. */
export function numberIn(word: number, isText: boolean): number {
  if (isText) return (word | 0) === word ? word | 0 : -1;
  return isHandle(word) ? idOfHandle(word) | 0 : -1;
}

/** Calls `visit` with each dictionary number that `rows` hold. */
export function forEachNumber({ words, width, end }: Rows, columns: Column[], visit: (id: number) => void): void {
  for (const [offset, { type }] of columns.entries()) {
    if (type.kind !== 'text' && !isExact(type)) continue;
    for (let at = offset; at < end; at += width) {
      const id = numberIn(words[at], type.kind === 'text');
      if (id >= 0) visit(id);
    }
  }
}

export class Dictionary {
  readonly pool = new TextPool((id) => this.dirtyTexts.add(id >> PAGE_BITS));
  /** Grows whenever numbers are freed. */
  generation = 0;
  private lastFreed = new Set<number>();
  /** For each number, twice the rows that hold it, plus 1 if a trigger made it. */
  private uses = new Float64Array(PAGE);
  private readonly pinned = new Map<number, number>();
  private readonly unusedSince = new Map<number, number>();
  private readonly dirtyTexts = new Set<number>();
  private dirtyUses = new Uint8Array(1);
  private derivedCount = 0;
  private sweepAt = MIN_SWEEP;
  private keepsDerived = true;

  get memoryBytes(): number {
    return this.pool.memoryBytes + this.uses.byteLength;
  }

  /** See `TextPool.internAll`. A number is good until the next checkpoint, unless it is counted or pinned by then. */
  internAll(texts: Texts, numbers: Int32Array): void {
    this.pool.internAll(texts, numbers);
    this.noteInterned(numbers);
  }

  internText(text: string): number {
    const id = this.pool.internText(text);
    this.noteInterned([id]);
    return id;
  }

  /** Interns what an expression computed. */
  derive(text: string): number {
    const id = this.internText(text);
    if (this.keepsDerived && this.uses[id] % 2 === 0) {
      this.use(id, 1);
      this.derivedCount++;
    }
    return id;
  }

  /** Runs `compute`, whose results no map will hold. */
  transiently<T>(compute: () => T): T {
    this.keepsDerived = false;
    try {
      return compute();
    } finally {
      this.keepsDerived = true;
    }
  }

  pin(id: number, change: 1 | -1): void {
    const pins = (this.pinned.get(id) ?? 0) + change;
    if (pins > 0) this.pinned.set(id, pins);
    else this.pinned.delete(id);
  }

  /** Counts a table's rows in or out. Each row's weight follows its columns. */
  count(rows: Rows, columns: Column[], sign: 1 | -1): void {
    const { words, width, end } = rows;
    const { uses, dirtyUses } = this;
    for (const [offset, { type }] of columns.entries()) {
      const isText = type.kind === 'text';
      if (!isText && !isExact(type)) continue;
      const weightAt = columns.length - offset;
      // Neighbours are often equal, and are counted together.
      for (let at = offset; at < end;) {
        const word = words[at];
        let weight = 0;
        do {
          weight += words[at + weightAt];
          at += width;
        } while (at < end && words[at] === word);
        const id = numberIn(word, isText);
        if (id < 0) continue;
        uses[id] += 2 * sign * weight;
        dirtyUses[id >> PAGE_BITS] = 1;
      }
    }
  }

  /** Finds what triggers made and no map holds any more. It reads every map, so it waits until there is much to gain. */
  async sweep(isUrgent: boolean, markHeld: (mark: (id: number) => void) => Promise<void>): Promise<void> {
    if (this.derivedCount < (isUrgent ? 1 : this.sweepAt)) return;
    const held = new Uint8Array(this.pool.size);
    await markHeld((id) => {
      held[id] = 1;
    });
    for (let id = 0; id < held.length; id++) {
      if (this.uses[id] % 2 === 0 || held[id]) continue;
      this.use(id, -1);
      this.derivedCount--;
    }
    this.sweepAt = Math.max(MIN_SWEEP, this.derivedCount * 2);
  }

  freeUnused(holds: Holds): void {
    const unused: number[] = [];
    for (let id = 0; id < this.pool.size; id++) {
      if (this.uses[id] === 0 && this.pool.lengths[id] >= 0 && !this.pinned.has(id)) unused.push(id);
    }
    const freed = holds.freeable(unused, this.unusedSince);
    for (const id of freed) this.dirtyTexts.add(id >> PAGE_BITS);
    this.pool.release(freed);
    if (freed.length === 0) return;
    this.generation++;
    this.lastFreed = new Set(freed);
  }

  /** Whether a number in `row` may have been freed since an earlier `generation`. */
  mayHaveFreed(row: Float64Array, columns: Column[], generation: number): boolean {
    const wasFreed = ({ type }: Column, at: number): boolean =>
      this.lastFreed.has(numberIn(row[at], type.kind === 'text'));
    return generation + 1 < this.generation || columns.some(wasFreed);
  }

  /** The pages that changed. A page of texts is their lengths (-1 for a free number), then their bytes. */
  unsavedPages(): StoreWrite[] {
    const { pool } = this;
    const writes: StoreWrite[] = [];
    for (const page of this.dirtyTexts) {
      const lengths = pool.lengths.slice(page * PAGE, Math.min(pool.size, (page + 1) * PAGE));
      const texts = Array.from(lengths, (length, at) =>
        length > 0 ? pool.bytesOf(page * PAGE + at) : Buffer.alloc(0),
      );
      writes.push({
        kind: 'put',
        key: pageKey(TEXTS, page),
        value: Buffer.concat([Buffer.from(lengths.buffer), ...texts]),
      });
    }
    for (const [page, isDirty] of this.dirtyUses.entries()) {
      if (!isDirty) continue;
      const end = packColumn(PACKED_PAGE, 0, this.uses, page * PAGE, 1, PAGE);
      writes.push({ kind: 'put', key: pageKey(USES, page), value: Buffer.from(PACKED_PAGE.buffer.slice(0, end)) });
    }
    return writes;
  }

  markSaved(): void {
    this.dirtyTexts.clear();
    this.dirtyUses.fill(0);
  }

  async restoreTexts(store: Store, size: number): Promise<void> {
    this.reserve(size);
    for await (const { key, value } of store.range('state', Buffer.of(TEXTS), Buffer.of(TEXTS + 1))) {
      const count = Math.min(PAGE, size - key.readUInt32BE(1) * PAGE);
      for (let index = 0, at = count * 4; index < count; index++) {
        const length = value.readInt32LE(index * 4);
        this.pool.restoreNext(length < 0 ? null : value.subarray(at, at + length));
        at += Math.max(length, 0);
      }
    }
    if (this.pool.size !== size) throw new Error('The data folder is damaged: part of the dictionary is missing.');
  }

  async restoreUses(store: Store): Promise<void> {
    this.uses.fill(0);
    for await (const { key, value } of store.range('state', Buffer.of(USES), Buffer.of(USES + 1))) {
      const packed = new PackedColumn().open(new DataView(value.buffer, value.byteOffset, value.length), 0);
      packed.unpack(0, PAGE, this.uses, key.readUInt32BE(1) * PAGE, 1);
    }
    this.derivedCount = this.uses.reduce((count, uses) => count + (uses % 2), 0);
  }

  private noteInterned(ids: Iterable<number>): void {
    const { pool, unusedSince } = this;
    if (unusedSince.size > 0) for (const id of ids) unusedSince.delete(id);
    this.reserve(pool.size);
  }

  private use(id: number, change: number): void {
    this.uses[id] += change;
    this.dirtyUses[id >> PAGE_BITS] = 1;
  }

  private reserve(size: number): void {
    if (size <= this.uses.length) return;
    const pages = Math.ceil(size / PAGE) * 2;
    this.uses = grown(this.uses, pages * PAGE);
    this.dirtyUses = grown(this.dirtyUses, pages);
  }
}
