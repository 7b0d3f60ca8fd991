/** Subscribers to views. The engine's thread sends each change once, however many of them there are. */
import { Refusal } from '../rows/refusal.js';
import type { Row, ViewEvent } from './api.js';
import { MAX_HELD_ROWS } from './view-reads.js';

type Listener = (event: ViewEvent) => void;

export interface ViewSource {
  setFollowed(view: string, followed: boolean): Promise<void>;
  rows(view: string): Promise<{ version: number; pages: AsyncIterable<Row[]> }>;
}

export class ViewFollowers {
  private readonly listeners = new Map<string, Set<Listener>>();

  constructor(private readonly source: ViewSource) {}

  /** Changes are kept from before the snapshot is taken, and those that it includes are left out. */
  async follow(view: string, listener: Listener): Promise<() => void> {
    const early: ViewEvent[] = [];
    let deliver: Listener = (event) => early.push(event);
    const receive: Listener = (event) => deliver(event);
    const listeners = this.listeners.get(view) ?? new Set();
    this.listeners.set(view, listeners.add(receive));
    const stop = (): void => {
      if (!listeners.delete(receive) || listeners.size > 0) return;
      this.listeners.delete(view);
      this.source.setFollowed(view, false).catch(() => {});
    };
    try {
      await this.source.setFollowed(view, true);
      const { version, pages } = await this.source.rows(view);
      const rows: Row[] = [];
      for await (const page of pages) {
        if (rows.push(...page) <= MAX_HELD_ROWS) continue;
        throw new Refusal(
          'too-large',
          `a view of over ${MAX_HELD_ROWS} rows cannot be followed or published: read its rows, or make a smaller view`,
        );
      }
      listener({ kind: 'snapshot', version, rows });
      deliver = (event) => {
        if (event.kind === 'dropped' || event.version > version) listener(event);
      };
      for (const event of early.splice(0)) deliver(event);
      return stop;
    } catch (error) {
      stop();
      throw error;
    }
  }

  publish(view: string, event: ViewEvent): void {
    const listeners = this.listeners.get(view) ?? new Set();
    for (const listener of listeners) listener(event);
    if (event.kind !== 'dropped') return;
    listeners.clear();
    this.listeners.delete(view);
  }
}
