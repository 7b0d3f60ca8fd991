/** A mark is a lac, a ci, a watch, and the next mark in the same bucket. */
const MARK = 4;
const CELLS = 1 << 13;

const hashPlace = (lac: number, ci: number): number => (Math.imul(lac, 0x9e3779b1) + ci) | 0;

/** Where the watched objects were in one slice, for the batch scan. Watches are numbered from 0. */
export class Marks {
  /** Those that were seen. */
  readonly watches: number[] = [];
  /** By the low bits of a ci: whether some mark may have it. */
  readonly cells = new Uint8Array(CELLS);
  private readonly added: number[] = [];
  private marks = new Int32Array(0);
  private buckets = new Int32Array(0);
  /** By watch: the lac and ci of its last place. */
  private readonly lastPlaces: Int32Array;
  /** By watch: the object that met it last. */
  private readonly met: Int32Array;

  constructor(watchCount: number) {
    this.lastPlaces = new Int32Array(watchCount * 2);
    this.met = new Int32Array(watchCount).fill(-1);
  }

  /** A watch's visits must be added together. */
  addVisit(watch: number, lac: number, ci: number): void {
    this.added.push(lac, ci, watch, -1);
    this.cells[ci & (CELLS - 1)] = 1;
  }

  addLastPlace(watch: number, lac: number, ci: number): void {
    this.watches.push(watch);
    this.lastPlaces.set([lac, ci], watch * 2);
  }

  /** Chains the marks by place, leaving out repeats. A watch's marks are adjacent, so its own lead any chain. */
  index(): void {
    const marks = Int32Array.from(this.added);
    const buckets = new Int32Array(2 ** Math.ceil(Math.log2(marks.length + 16))).fill(-1);
    for (let mark = 0; mark < marks.length; mark += MARK) {
      const bucket = hashPlace(marks[mark], marks[mark + 1]) & (buckets.length - 1);
      let repeat = false;
      for (let own = buckets[bucket]; own >= 0 && marks[own + 2] === marks[mark + 2]; own = marks[own + 3]) {
        repeat ||= marks[own] === marks[mark] && marks[own + 1] === marks[mark + 1];
      }
      if (repeat) continue;
      marks[mark + 3] = buckets[bucket];
      buckets[bucket] = mark;
    }
    this.marks = marks;
    this.buckets = buckets;
  }

  /** A mark of this place, or -1. */
  firstAt(lac: number, ci: number): number {
    return this.skipOthers(this.buckets[hashPlace(lac, ci) & (this.buckets.length - 1)], lac, ci);
  }

  nextAt(mark: number, lac: number, ci: number): number {
    return this.skipOthers(this.marks[mark + 3], lac, ci);
  }

  watchOf(mark: number): number {
    return this.marks[mark + 2];
  }

  /** An object's meetings must be asked about together. */
  isFirstMeeting(watch: number, object: number): boolean {
    const isFirst = this.met[watch] !== object;
    this.met[watch] = object;
    return isFirst;
  }

  endedAt(watch: number, lac: number, ci: number): boolean {
    return this.lastPlaces[watch * 2] === lac && this.lastPlaces[watch * 2 + 1] === ci;
  }

  private skipOthers(mark: number, lac: number, ci: number): number {
    const { marks } = this;
    while (mark >= 0 && (marks[mark] !== lac || marks[mark + 1] !== ci)) mark = marks[mark + 3];
    return mark;
  }
}
