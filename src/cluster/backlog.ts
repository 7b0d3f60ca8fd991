import type { Post } from './post.js';

/** Tells the leader whether a source of this instance is behind. Lists are `catchingUp` while any instance says so. */
export class Backlog {
  private readonly sources = new Set<string>();
  /** What was said last, unless that failed. */
  private said: { isBehind: boolean; sent: Promise<unknown> } | null = null;

  constructor(private readonly post: Post) {}

  /** The leader hears it before any later request. Whoever does not wait for that may ignore the result. */
  set(source: string, isBehind: boolean): Promise<unknown> {
    if (isBehind) this.sources.add(source);
    else this.sources.delete(source);
    return this.tell();
  }

  /** Does nothing if the leader knows already. */
  tell(): Promise<unknown> {
    const isBehind = this.sources.size > 0;
    if (this.said?.isBehind === isBehind) return this.said.sent;
    const sent = this.post.send({ kind: 'behind', isBehind });
    sent.catch(() => this.forget());
    this.said = { isBehind, sent };
    return sent;
  }

  /** For when the leader may not know, as after this instance was taken for dead. */
  forget(): void {
    this.said = null;
  }
}
