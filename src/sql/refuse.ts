/** A refusal is raised where its cause is found, and given its place by the innermost `at` around it. */
import { Refusal } from '../rows/refusal.js';

export function refuse(cause: string): never {
  throw new Refusal('invalid', cause);
}

export const unsupported = (what: string): never => refuse(`${what} is not supported`);

/** Runs `bind`, and places what it refuses at the given piece of syntax, if that has a place. */
export function at<T>(syntax: object | undefined, bind: () => T): T {
  try {
    return bind();
  } catch (error) {
    if (error instanceof Refusal && !('byte' in error.details)) {
      const byte = firstLocation(syntax);
      if (byte !== undefined) error.details.byte = byte;
    }
    throw error;
  }
}

export const refuseAt = (syntax: object | undefined, cause: string): never => at(syntax, () => refuse(cause));

function firstLocation(syntax: unknown): number | undefined {
  if (typeof syntax !== 'object' || syntax === null) return undefined;
  if ('location' in syntax && Number(syntax.location) >= 0) return Number(syntax.location);
  for (const child of Object.values(syntax)) {
    const location = firstLocation(child);
    if (location !== undefined) return location;
  }
  return undefined;
}

/** The refusal as users see it, given all the text before its place. Columns count characters, from 1. */
export function placed(cause: string, before: string): Refusal {
  const lines = before.split(/\r\n?|\n/);
  const [line, column] = [lines.length, [...lines[lines.length - 1]].length + 1];
  return new Refusal('invalid', `line ${line}, column ${column}: ${cause}`, { line, column });
}
