/** Results for people and for programs. */
import type { TopDocument } from '../service/api.js';

type Cell = string | number;

/** Users' text must not steer the terminal, so control characters are spelled out. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Aligned columns, with numbers to the right. */
function formatTable(header: string[], rows: Cell[][]): string {
  const lines = [header, ...rows].map((row) => row.map((cell) => printable(String(cell))));
  const widths = header.map((_, column) => lines.reduce((widest, line) => Math.max(widest, line[column].length), 0));
  const pad = (text: string, column: number): string =>
    typeof rows[0]?.[column] === 'number' ? text.padStart(widths[column]) : text.padEnd(widths[column]);
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}

/** A heading, then the list if it has rows. */
export function formatTop({ watched, window, catchingUp, top }: TopDocument): string {
  const span = window ? `${window.from} to ${window.until}` : 'no records yet';
  const heading = `Companions of ${printable(watched)}, ${span}${catchingUp ? ' (catching up)' : ''}`;
  if (top.length === 0) return `${heading}: none`;
  const rows = top.map(({ rank, no, collisions, mismatches }) => [rank, no, collisions, mismatches]);
  return `${heading}\n${formatTable(['rank', 'object', 'collisions', 'mismatches'], rows)}`;
}

/** One value to a line, so that several make JSON Lines. */
export const printJson = (value: unknown): void => console.log(JSON.stringify(value));
