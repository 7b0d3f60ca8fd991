/** The open snapshots. What fell out of use after one was taken must outlast it. */
export class Holds {
  private readonly open = new Map<number, Promise<void>>();
  private taken = 0;

  /** Returns the way to end the hold. */
  take(): () => void {
    const number = this.taken++;
    const { promise: ended, resolve: end } = Promise.withResolvers<void>();
    this.open.set(number, ended);
    return () => {
      this.open.delete(number);
      end();
    };
  }

  /** One promise for each hold that is open now. */
  ends(): Promise<void>[] {
    return [...this.open.values()];
  }

  /** Those of the `unused` that no hold can need. `since` remembers, for the others, when they were first seen unused. */
  freeable(unused: number[], since: Map<number, number>): number[] {
    const [oldest = this.taken] = this.open.keys();
    return unused.filter((id) => {
      const firstSeen = since.get(id) ?? this.taken;
      if (firstSeen <= oldest) since.delete(id);
      else since.set(id, firstSeen);
      return firstSeen <= oldest;
    });
  }
}
