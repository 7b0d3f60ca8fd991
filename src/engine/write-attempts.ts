import { Refusal } from '../rows/refusal.js';

/** One kind of write to the store. A failure becomes a refusal, and is remembered for the status. */
export class WriteAttempts {
  /** Why the last one failed, until one succeeds. */
  failure: string | null = null;

  async run<T>(write: () => Promise<T>): Promise<T> {
    try {
      const result = await write();
      this.failure = null;
      return result;
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      this.failure = `The data folder cannot be written: ${message}`;
      throw new Refusal(code === 'ENOSPC' ? 'no-room' : 'unavailable', this.failure);
    }
  }
}
