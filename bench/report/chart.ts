/** A bar for each target, from the line where it is just met, on a scale of powers of two. */
import { type Row, short } from './targets.js';

const [LABELS, STEP, STEPS, LINE, TOP] = [310, 48, 5, 22, 56];
const MIDDLE = LABELS + STEP * STEPS;
const WIDTH = MIDDLE + STEP * STEPS + 60;

const xOf = (margin: number): number =>
  Math.round(MIDDLE + STEP * Math.max(-STEPS, Math.min(STEPS, Math.log2(margin))));
const text = (x: number, y: number, anchor: string, words: string): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;

export function chartOf(rows: Row[]): string {
  const height = TOP + rows.length * LINE + 10;
  const grid = Array.from({ length: STEPS * 2 + 1 }, (_, at) => at - STEPS).map((power) => {
    const x = xOf(2 ** power);
    const label = power === 0 ? 'target' : power > 0 ? `${2 ** power} ×` : `1/${2 ** -power}`;
    return `<path d="M${x} ${TOP - 4}V${height - 8}" stroke="${power === 0 ? '#222' : '#e4e4e4'}"/>${text(x, TOP - 10, 'middle', label)}`;
  });
  const bars = rows.map(({ measure, margin, isPartial }, at) => {
    const [x, y] = [xOf(margin), TOP + at * LINE];
    return [
      text(LABELS - 10, y + 14, 'end', measure.replaceAll('`', '') + (isPartial ? ' †' : '')),
      `<path d="M${MIDDLE} ${y + 10}H${x}" stroke="${margin >= 1 ? '#2a7ab0' : '#d9730d'}" stroke-width="14"/>`,
      text(Math.max(x, MIDDLE) + 6, y + 14, 'start', `${short(margin)} ×`),
    ].join('');
  });
  const title = 'How many times better than its target each figure is';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" font-family="sans-serif" font-size="12">`,
    `<title>${title}</title><rect width="100%" height="100%" fill="#fff"/>${text(MIDDLE, 20, 'middle', title)}`,
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}
