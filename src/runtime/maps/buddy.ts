import { grown, roomFor } from '../rows.js';

/**
 * Hands out stretches of numbered slots, each a power of two long and aligned to its length. A stretch that comes
 * back joins its neighbour if that is free too, so groups that grow in step use the space that they have outgrown.
 */
export class BuddyAllocator {
  /** One past the highest slot that has been handed out. */
  top = 0;
  /** For each slot at which a free stretch starts, its order plus 1. */
  private freeOrders = new Uint8Array(0);
  /** By order. An entry that `freeOrders` does not confirm has been joined to its neighbour. */
  private stacks: (number[] | undefined)[] = [];
  /** A bit for each stack that has entries. */
  private stocked = 0;

  /** Returns the first of `2 ** order` slots. */
  allocate(order: number): number {
    for (let orders = this.stocked >> order; orders !== 0; orders = this.stocked >> order) {
      let found = order + lowestBit(orders);
      const stack = this.stacks[found] as number[];
      const slot = stack.pop() as number;
      if (stack.length === 0) this.stocked &= ~(1 << found);
      if (this.freeOrders[slot] !== found + 1) continue;
      this.freeOrders[slot] = 0;
      while (found-- > order) this.stock(slot + (1 << found), found);
      return slot;
    }
    const length = 1 << order;
    const slot = (this.top + length - 1) & -length;
    for (let gap = this.top; gap < slot; gap += gap & -gap) this.release(gap, lowestBit(gap));
    this.top = slot + length;
    return slot;
  }

  release(slot: number, order: number): void {
    for (let buddy = slot ^ (1 << order); this.isFree(buddy, order); buddy = slot ^ (1 << order)) {
      this.freeOrders[buddy] = 0;
      slot &= buddy;
      order++;
    }
    this.stock(slot, order);
  }

  clear(): void {
    this.freeOrders.fill(0, 0, this.top);
    this.stacks = [];
    this.stocked = 0;
    this.top = 0;
  }

  private isFree(slot: number, order: number): boolean {
    return slot < this.freeOrders.length && this.freeOrders[slot] === order + 1;
  }

  private stock(slot: number, order: number): void {
    if (slot >= this.freeOrders.length) this.freeOrders = grown(this.freeOrders, roomFor(slot));
    this.freeOrders[slot] = order + 1;
    const stack = this.stacks[order];
    if (stack) stack.push(slot);
    else this.stacks[order] = [slot];
    this.stocked |= 1 << order;
  }
}

const lowestBit = (bits: number): number => 31 - Math.clz32(bits & -bits);
