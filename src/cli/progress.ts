const BAR_WIDTH = 24;
/** A terminal gets a bar that is redrawn; a log gets a line now and then. */
const REDRAW_MS = process.stderr.isTTY ? 100 : 5000;

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** Call before printing anything else, so that it does not run into a bar. */
export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
}

/** Passes the steps on, and shows on standard error how far they have come, their rate and the time left. */
export async function* withProgress<Step extends { batch: { count: number }; done: number }>(
  label: string,
  steps: AsyncIterable<Step> | Iterable<Step>,
): AsyncGenerator<Step> {
  const startedAt = performance.now();
  let drawnAt = startedAt;
  let rows = 0;
  try {
    for await (const step of steps) {
      rows += step.batch.count;
      yield step;
      if (performance.now() - drawnAt < REDRAW_MS) continue;
      drawnAt = performance.now();
      const line = progressLine(label, step.done, rows, (drawnAt - startedAt) / 1000);
      const { isTTY, columns } = process.stderr;
      process.stderr.write(isTTY ? `\r${line.slice(0, (columns || 80) - 1)}\x1b[K` : `${line}\n`);
    }
  } finally {
    clearProgress();
  }
}

export function progressLine(label: string, done: number, rows: number, seconds: number): string {
  const bar = '█'.repeat(Math.round(done * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
  const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format;
  const left = Math.ceil((seconds * (1 - done)) / done);
  const eta = done > 0 ? `, ${Math.floor(left / 60)}:${String(left % 60).padStart(2, '0')} left` : '';
  return `${label} ${bar} ${Math.floor(done * 100)}%  ${short(rows)} rows, ${short(rows / seconds)}/s${eta}`;
}
