/**
 * The numbers of the short texts that one column has lately held. The pool hashes and compares a byte at a time,
 * which was a third of all decoding; here a text of 4 to 16 bytes is four overlapping words and its length.
 */

/** Four words, the length and the number. */
const ENTRY = 6;
const MAX_ENTRIES = 1 << 14;

export class RecentTexts {
  private entries = new Int32Array(16 * ENTRY);
  private mask = 15;
  private misses = 0;
  private viewed: Uint8Array | null = null;
  private view: DataView = new DataView(new ArrayBuffer(0));

  /** `intern` is asked about every text that is not remembered. An answer below 0 is not kept. */
  constructor(private readonly intern: (bytes: Buffer, start: number, end: number) => number) {}

  numberOf(bytes: Buffer, start: number, end: number): number {
    const length = end - start;
    if (length < 4 || length > 16) return this.intern(bytes, start, end);
    if (bytes !== this.viewed) this.look(bytes);
    const { view, entries } = this;
    const a = view.getInt32(start, true);
    const b = length > 8 ? view.getInt32(start + 4, true) : 0;
    const c = length > 8 ? view.getInt32(end - 8, true) : 0;
    const d = view.getInt32(end - 4, true);
    const mixed = Math.imul(a ^ Math.imul(b, 0x85ebca6b), 0x27d4eb2f) ^ Math.imul(c, 0x165667b1) ^ d;
    const at = ((Math.imul(mixed ^ (mixed >>> 15), 0x9e3779b1) >>> 18) & this.mask) * ENTRY;
    const isSame = entries[at] === a && entries[at + 1] === b && entries[at + 2] === c && entries[at + 3] === d;
    if (isSame && entries[at + 4] === length) return entries[at + 5];
    const id = this.intern(bytes, start, end);
    if (id < 0) return id;
    entries[at] = a;
    entries[at + 1] = b;
    entries[at + 2] = c;
    entries[at + 3] = d;
    entries[at + 4] = length;
    entries[at + 5] = id;
    if (++this.misses > this.mask && this.mask < MAX_ENTRIES - 1) this.grow();
    return id;
  }

  clear(): void {
    this.entries.fill(0);
    this.misses = 0;
  }

  private look(bytes: Buffer): void {
    this.viewed = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  private grow(): void {
    this.mask = this.mask * 4 + 3;
    this.entries = new Int32Array((this.mask + 1) * ENTRY);
    this.misses = 0;
  }
}
