/** Answers that the main thread takes an item at a time. They keep deleted bytes on the disk, so idle ones are ended. */
import { Refusal } from '../rows/refusal.js';

const IDLE_MS = 5 * 60_000;

/** One item of a stream, and the number by which to ask for the next. */
export interface Step<Item> {
  item: Item;
  stream: number | null;
}

interface Stream {
  items: AsyncGenerator<unknown>;
  /** One item is read ahead, so that a short answer takes one call. */
  ahead: unknown;
  idle: NodeJS.Timeout;
}

export class Streams {
  private readonly streams = new Map<number, Stream>();
  private lastStream = 0;

  /** `items` must yield at least once. */
  async open<Item>(items: AsyncGenerator<Item>): Promise<Step<Item>> {
    const first = await items.next();
    const id = ++this.lastStream;
    this.streams.set(id, { items, ahead: first.value, idle: setTimeout(() => this.end(id), IDLE_MS).unref() });
    return this.next(id) as Promise<Step<Item>>;
  }

  async next(id: number): Promise<Step<unknown>> {
    const stream = this.streams.get(id);
    if (!stream) throw new Refusal('unavailable', 'the read was ended, because it was idle or cotrail is stopping');
    stream.idle.refresh();
    const item = stream.ahead;
    const { done, value } = await stream.items.next().catch(async (error) => {
      await this.end(id);
      throw error;
    });
    // An ended generator says that it is done, which here would pass a part off as the whole.
    if (!this.streams.has(id)) return this.next(id);
    stream.ahead = value;
    if (done) await this.end(id);
    return { item, stream: done ? null : id };
  }

  async end(id: number): Promise<void> {
    const stream = this.streams.get(id);
    if (!stream) return;
    this.streams.delete(id);
    clearTimeout(stream.idle);
    await stream.items.return(undefined);
  }

  async close(): Promise<void> {
    await Promise.all([...this.streams.keys()].map((id) => this.end(id)));
  }
}
