import { quoted } from '../rows/quoted.js';

export const MAX_ID_BYTES = 256;

const SCIENTIFIC = /^\d([.,]\d+)?E\+\d\d$/i;

/** Why these bytes cannot be a text in a primary key, or null if they can. */
export function idFault(bytes: Buffer, start: number, end: number): string | null {
  const length = end - start;
  if (length === 0) return 'is empty';
  if (length > MAX_ID_BYTES) return `is ${length} bytes long, and an id may have ${MAX_ID_BYTES}`;
  if (length < 5 || bytes[end - 3] !== 43) return null;
  const text = bytes.toString('latin1', start, end);
  if (!SCIENTIFIC.test(text)) return null;
  return `${quoted(text)} is an id that a spreadsheet has rounded: export the data again, with this column as text`;
}
