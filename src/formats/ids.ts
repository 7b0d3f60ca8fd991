import { quoted } from '../rows/quoted.js';

const MAX_ID_BYTES = 256;

const SCIENTIFIC = /^\d([.,]\d+)?E\+\d\d$/i;
/** It would never match the same id from elsewhere. A short one may well be meant so. */
const WITH_POINT = /^\d{6,}\.0$/;

/** Why these bytes cannot be a text in a primary key, or null if they can. */
export function idFault(bytes: Buffer, start: number, end: number): string | null {
  const length = end - start;
  if (length === 0) return 'is empty';
  if (length > MAX_ID_BYTES) return `is ${length} bytes long, and an id may have ${MAX_ID_BYTES}`;
  if (length < 5 || (bytes[end - 3] !== 43 && bytes[end - 2] !== 46)) return null;
  const text = bytes.toString('latin1', start, end);
  const cure = 'export the data again, with this column as text';
  if (SCIENTIFIC.test(text)) return `${quoted(text)} is an id that a spreadsheet has rounded: ${cure}`;
  return WITH_POINT.test(text) ? `${quoted(text)} is an id that was saved as a float: ${cure}` : null;
}
