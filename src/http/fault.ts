/** Where an error arose, fit for a log: its kind and its stack frames, without the message, which may quote anybody's data. */
export function traceOf({ name, code, message, stack = '' }: NodeJS.ErrnoException): object {
  const frames = stack
    .replace(message, '')
    .split('\n')
    .filter((line) => line.startsWith('    at '));
  return { name, code, stack: frames.map((frame) => frame.trim()) };
}
