export type RefusalKind = 'invalid' | 'not-found' | 'conflict' | 'too-large' | 'overloaded' | 'no-room' | 'unavailable';

/** An error whose message is meant for the user. Anything else that is thrown is a fault in cotrail. */
export class Refusal extends Error {
  constructor(
    readonly kind: RefusalKind,
    message: string,
    /** Plain data that locates the cause, such as `{ line, column }` or `{ row, column }`. */
    readonly details: Record<string, string | number> = {},
  ) {
    super(message);
  }
}

/** Tells a write that does not fit in memory from one that does not fit on the disk. */
export const lacksMemory = ({ details }: Refusal): boolean => details.lacking === 'memory';
