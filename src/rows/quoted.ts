/** A user's value as a message shows it: short, and with no character that a terminal would act on. */
export function quoted(input: unknown): string {
  if (typeof input === 'object' && input !== null) return Array.isArray(input) ? 'a list' : 'an object';
  const text = String(input);
  const short = text.length > 60 ? `${text.slice(0, 60)}…` : text;
  return typeof input === 'string' ? JSON.stringify(short).replace(/\p{Cc}/gu, '\ufffd') : short;
}
