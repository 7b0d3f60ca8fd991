import type { MapSpec } from '../../compiler/program.js';
import { grown, type Rows, roomFor } from '../rows.js';
import { BuddyAllocator } from './buddy.js';
import { Extent, type ExtentProbe, extentProbeFor, MAX_SHORT, type Nested } from './extent-probe.js';
import { FILLED, GroupTable, LOADED, type Span } from './group-table.js';
import { SPAN } from './probe.js';

/** How full a hashed extent may be, and how full it is at most once it has been made anew. */
const MAX_LOAD = 3 / 4;
const FRESH_LOAD = 5 / 8;
/** A long extent shrinks once fewer of its slots than this have rows. */
const MIN_LOAD = 1 / 8;
/** A growing group gets room for as many rows as it had in the slice before, up to this many times its own. */
const MAX_LEAP = 32;

const STREAK_ENDS = new Int32Array(SPAN);
const STREAK_GROUPS = new Int32Array(SPAN);
let streakKeys = new Float64Array(SPAN);
let lastSerial = 0;

/** For a map with many rows to a group. Each group has an extent of `words`, and moves to a longer one when it is full. */
export class NestedTable extends GroupTable implements Nested {
  readonly stride: number;
  words: Float64Array;
  extents: Int32Array;
  private readonly probe: ExtentProbe;
  private readonly allocator = new BuddyAllocator();
  private sparseGroups: number[] = [];

  constructor(spec: MapSpec, like?: GroupTable) {
    super(spec, 0, like);
    const slots = like instanceof NestedTable ? Math.ceil(like.allocator.top * 1.25) : 2;
    this.stride = this.width - this.groupWidth;
    this.words = new Float64Array(this.groupWidth + slots * this.stride);
    this.extents = new Int32Array(this.states.length * Extent.size);
    this.probe = extentProbeFor(spec);
    if (streakKeys.length < SPAN * this.groupWidth) streakKeys = new Float64Array(SPAN * this.groupWidth);
  }

  override get memoryBytes(): number {
    return super.memoryBytes + this.groups.size * Extent.size * 4 + this.allocator.top * (this.stride * 8 + 1);
  }

  start(group: number): number {
    return this.extents[group * Extent.size + Extent.start];
  }

  end(group: number): number {
    const slots = this.extents[group * Extent.size + Extent.slots];
    const used = slots > MAX_SHORT ? slots : this.extents[group * Extent.size + Extent.used];
    return this.start(group) + used * this.stride;
  }

  /** The length of the group's extent, in rows. */
  slotsOf(group: number): number {
    return this.extents[group * Extent.size + Extent.slots];
  }

  bytesOf(group: number): number {
    return this.slotsOf(group) * this.stride * 8;
  }

  /** While this stays the same, so does the address of each of the group's rows, and no other row gets it. */
  serialOf(group: number): number {
    return this.extents[group * Extent.size + Extent.serial];
  }

  findIn(group: number, source: Float64Array, at: number): number {
    return this.probe.find(this, group, source, at);
  }

  override openGroups(source: Float64Array, at: number, stride: number, count: number, groups: Int32Array): void {
    this.openStreaks(source, at, stride, count, groups);
  }

  locate(source: Float64Array, stride: number, { at, count, groups, rows }: Span): void {
    if (this.sparseGroups.length > 0) this.shrinkSparse();
    const streaks = this.openStreaks(source, at, stride, count, groups);
    // All the room is made first, so that no row moves once it has been found.
    const { extents } = this;
    for (let streak = 0, start = 0; streak < streaks; start = STREAK_ENDS[streak++])
      extents[STREAK_GROUPS[streak] * Extent.size + Extent.wanted] += STREAK_ENDS[streak] - start;
    for (let streak = 0; streak < streaks; streak++) {
      const group = STREAK_GROUPS[streak];
      this.touch(group);
      this.reserve(group, extents[group * Extent.size + Extent.wanted]);
      extents[group * Extent.size + Extent.wanted] = 0;
    }
    this.probe.upsertAll(this, source, at, stride, count, groups, rows);
  }

  load(group: number, { words, width, count, end }: Rows): void {
    this.states[group] |= count > 0 ? LOADED | FILLED : LOADED;
    this.reserve(group, count);
    this.probe.insertAll(this, group, words, 0, end, width);
  }

  remove(group: number, row: number): void {
    if (!this.isRow(row)) return;
    this.words[row + this.groupWidth] = Number.NaN;
    const live = --this.extents[group * Extent.size + Extent.live];
    if (live === 0) this.states[group] &= ~FILLED;
    if (this.isSparse(group)) this.sparseGroups.push(group);
  }

  /** Moves the group, so as to give their room back. */
  removeAll(group: number, rows: number[]): void {
    this.touch(group);
    for (const row of rows) this.remove(group, row);
    this.move(group, 0);
  }

  override markSaved(which?: 'dirty' | 'sent'): void {
    this.shrinkSparse();
    super.markSaved(which);
  }

  override clear(): void {
    this.extents.fill(0, 0, this.groups.size * Extent.size);
    this.allocator.clear();
    this.sparseGroups = [];
    super.clear();
  }

  protected madeRoom(): void {
    const length = this.states.length * Extent.size;
    if (length > this.extents.length) this.extents = grown(this.extents, length);
  }

  /** Looks a group up once for each streak of neighbours that have it. Returns how many streaks there are. */
  private openStreaks(source: Float64Array, at: number, stride: number, count: number, groups: Int32Array): number {
    const streaks = this.probe.findStreaks(source, at, stride, count, streakKeys, STREAK_ENDS);
    super.openGroups(streakKeys, 0, this.groupWidth, streaks, STREAK_GROUPS);
    for (let streak = 0, index = 0; streak < streaks; streak++) {
      const group = STREAK_GROUPS[streak];
      for (const end = STREAK_ENDS[streak]; index < end;) groups[index++] = group;
    }
    return streaks;
  }

  private rowsBefore(group: number): number {
    const before = this.before?.deref();
    if (!(before instanceof NestedTable)) return 0;
    const same = before.groups.find(this.groups.words, group * this.groups.width);
    return same < 0 ? 0 : before.extents[same * Extent.size + Extent.live];
  }

  private isSparse(group: number): boolean {
    const live = this.extents[group * Extent.size + Extent.live];
    const slots = this.slotsOf(group);
    return slots > MAX_SHORT ? live < slots * MIN_LOAD : live === 0 && slots > 0;
  }

  private shrinkSparse(): void {
    // Room that was kept for rows to come must not be taken and given back again and again.
    if (this.sparseGroups.some((group) => this.slotsOf(group) > MAX_SHORT)) this.before = null;
    for (const group of this.sparseGroups) if (this.isSparse(group)) this.move(group, 0);
    this.sparseGroups = [];
  }

  private reserve(group: number, count: number): void {
    const slots = this.slotsOf(group);
    const room = slots > MAX_SHORT ? slots * MAX_LOAD : slots;
    if (this.extents[group * Extent.size + Extent.used] + count > room) this.move(group, count);
  }

  /** Puts a group's rows in a new extent, with room for `count` more. */
  private move(group: number, count: number): void {
    const { extents, stride, allocator, groupWidth } = this;
    const extent = group * Extent.size;
    const [start, end, slots] = [this.start(group), this.end(group), this.slotsOf(group)];
    const rows = extents[extent + Extent.live] + count;
    const expected = rows > MAX_SHORT ? Math.max(rows, Math.min(this.rowsBefore(group), rows * MAX_LEAP)) : rows;
    const length = rows === 0 ? 0 : 1 << orderOf(slotsFor(expected, slots));
    const to = rows === 0 ? 0 : allocator.allocate(orderOf(length)) * stride;
    const until = groupWidth + to + length * stride;
    if (until > this.words.length) this.words = grown(this.words, roomFor(until));
    if (length > MAX_SHORT) this.words.fill(Number.NaN, groupWidth + to, until);
    lastSerial = (lastSerial + 1) | 0;
    extents[extent + Extent.start] = to;
    extents[extent + Extent.slots] = length;
    extents[extent + Extent.used] = 0;
    extents[extent + Extent.live] = 0;
    extents[extent + Extent.serial] = lastSerial;
    if (slots === 0) return;
    this.probe.insertAll(this, group, this.words, start, end, stride);
    allocator.release((start / stride) | 0, orderOf(slots));
  }
}

/** A short extent that has been outgrown grows fourfold, since each move copies its rows. */
function slotsFor(rows: number, slotsBefore: number): number {
  if (rows > MAX_SHORT) return Math.ceil(rows / FRESH_LOAD);
  return rows > slotsBefore ? Math.max(rows, Math.min(slotsBefore * 4, MAX_SHORT)) : rows;
}

/** The least `order` with `2 ** order >= count`. */
const orderOf = (count: number): number => 32 - Math.clz32(count - 1);
