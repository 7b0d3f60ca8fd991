/** The figures under the header, and the button that validates. */
import type { Status } from '../http/status.js';
import { get, pause, request } from './api.js';
import { attempt, byId, html } from './dom.js';
import { bytes, count, dayAndTime, duration, plural } from './format.js';

const POLL_MS = 1000;
const RATE_SAMPLES = 6;

export async function pollStatus(listener: (status: Status) => void): Promise<never> {
  const samples: { seconds: number; rows: number }[] = [];
  for (; ; await pause(POLL_MS)) {
    await attempt(byId('connection'), async () => {
      const status = await get<Status>('v1/status');
      const latest = {
        seconds: performance.now() / 1000,
        rows: status.tables.reduce((rows, table) => rows + table.accepted, 0),
      };
      if (samples.push(latest) > RATE_SAMPLES) samples.shift();
      paint(
        status,
        samples.length > 1 ? Math.max(latest.rows - samples[0].rows, 0) / (latest.seconds - samples[0].seconds) : null,
      );
      listener(status);
    });
  }
}

function paint({ tables, kafka, lag, diskBytes, failure }: Status, rate: number | null): void {
  const { window, clockAgeSeconds, rows } = tables.find(({ name }) => name === 'locations') ?? tables[0];
  const age = clockAgeSeconds === null ? '–' : duration(clockAgeSeconds);
  const figures = {
    rate: rate === null ? '–' : `${count(rate)} rows/s`,
    lag: kafka ? `${age}, ${plural(lag, 'message')}` : age,
    window: window ? dayAndTime.formatRange(new Date(window.from), new Date(window.until)) : 'no records yet',
    records: count(rows),
    disk: bytes(diskBytes),
    trouble: [...(failure ? [`Writes are refused: ${failure}`] : []), ...(kafka?.problems ?? [])].join(' '),
  };
  for (const [id, text] of Object.entries(figures)) if (byId(id).textContent !== text) byId(id).textContent = text;
}

const verdict = byId('verdict');
let validating = false;

byId('validate').addEventListener('click', async () => {
  if (validating) return;
  validating = true;
  verdict.className = '';
  verdict.textContent = 'Recomputing from the stored rows…';
  try {
    const { ok, checked, differences } = await (await request('POST', 'v1/validate')).json();
    verdict.className = ok ? 'good' : 'error';
    if (ok)
      verdict.textContent = `Recomputed ${plural(checked, 'watch or view', 'watches and views')}, and found no difference.`;
    else
      verdict.replaceChildren(
        `Found ${plural(differences.length, 'difference')}:`,
        html('pre', { tabindex: 0 }, JSON.stringify(differences, null, 2)),
      );
  } catch (error) {
    verdict.className = 'error';
    verdict.textContent = (error as Error).message;
  }
  validating = false;
});
