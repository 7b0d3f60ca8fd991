/** Lets loops sleep until something that they watch may have changed. They must look again when they wake. */
export class Wakeup {
  private readonly sleepers = new Set<() => void>();

  wait(timeoutMs?: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.sleepers.delete(wake);
        resolve();
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(wake, timeoutMs);
      this.sleepers.add(wake);
    });
  }

  wake(): void {
    for (const wake of this.sleepers) wake();
  }
}
