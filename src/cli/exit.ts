/** How a command ends: its exit code and, if it failed, one message that says what to do next. */
import { Refusal } from '../rows/refusal.js';

export const ExitCode = { done: 0, failed: 1, wrongCall: 2, badRows: 3 } as const;

/** The arguments make no sense, so nothing was tried. */
export class WrongCall extends Error {}

const SYSTEM_ERRORS: Record<string, (error: NodeJS.ErrnoException) => string> = {
  ENOENT: ({ path }) => `${path} does not exist. Check the path.`,
  EACCES: ({ path, message }) => `permission denied: ${path ?? message}`,
  EISDIR: ({ path }) => `${path ?? 'that path'} is a folder. Name a file.`,
  EEXIST: ({ path }) => `${path} exists already. Choose another name, or remove it first.`,
  ENOSPC: () => 'the disk is full. Free some space and run this again.',
  ECONNRESET: () => 'the server broke off the connection. See its log, and run this again.',
  EADDRINUSE: ({ message }) => `${message}. Stop what listens there, or choose another --port.`,
  EADDRNOTAVAIL: ({ message }) => `${message}. Give --host an address of this machine.`,
};

/** Prints why a command failed and returns its exit code. */
export function reportFailure(error: unknown): number {
  console.error(`cotrail: ${describe(error instanceof Error ? error : new Error(String(error)))}`);
  return error instanceof WrongCall ? ExitCode.wrongCall : ExitCode.failed;
}

function describe(error: NodeJS.ErrnoException): string {
  if (error instanceof Refusal || error instanceof WrongCall) return error.message;
  if (process.env.COTRAIL_DEBUG) return error.stack ?? error.message;
  return SYSTEM_ERRORS[error.code ?? '']?.(error) ?? `${error.message}\nSet COTRAIL_DEBUG=1 to see where this arose.`;
}
