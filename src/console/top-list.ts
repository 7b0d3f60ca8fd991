/** One watch's live top 20, why it is empty if it is, and who was dropped from it. */
import type { ScanResult, TopDocument, TopRow, Watch } from '../collisions/types.js';
import { follow, get, path } from './api.js';
import { attempt, button, byId, html, KeyedList, onSubmit, quoted } from './dom.js';
import { showEvidence } from './evidence.js';
import { count, plural } from './format.js';

const error = byId('top-error');
let watch: Watch | undefined;
let latest: TopDocument | undefined;
let dropped: TopRow[] = [];
let candidate: string | undefined;
let shown = new AbortController();

function candidateTable(id: string): KeyedList<TopRow> {
  const create = (no: string): HTMLElement => {
    const row = html(
      'tr',
      {},
      html('td'),
      html('th', { scope: 'row' }, html('button', { type: 'button', class: 'choice' }, quoted(no))),
      html('td'),
      html('td'),
    );
    row.addEventListener('click', () => choose(no));
    return row;
  };
  return new KeyedList<TopRow>(
    byId(id),
    (row) => row.no,
    create,
    (node, row) => {
      const [rank, name, collisions, mismatches] = node.children;
      name.children[0].setAttribute('aria-current', String(row.no === candidate));
      setFigure(rank, row.rank ? String(row.rank) : '–');
      setFigure(collisions, count(row.collisions));
      setFigure(mismatches, count(row.mismatches));
    },
  );
}

function setFigure(cell: Element, text: string): void {
  if (cell.textContent === text) return;
  if (cell.textContent && !matchMedia('(prefers-reduced-motion)').matches) {
    cell.animate([{ background: 'var(--flash)' }, { background: 'transparent' }], 1200);
  }
  cell.textContent = text;
}

const listed = candidateTable('top-rows');
const unlisted = candidateTable('dropped-rows');

function paint(): void {
  const top = latest?.top ?? [];
  listed.show(top);
  const stillDropped = dropped.filter(({ no }) => !top.some((row) => row.no === no));
  unlisted.show(stillDropped);
  byId('top-table').hidden = top.length + stillDropped.length === 0;
  byId('dropped-heading').hidden = stillDropped.length === 0;
  byId('catching-up').hidden = !latest?.catchingUp;
  byId('top-empty').hidden = latest?.top.length !== 0;
}

function choose(no: string | undefined): void {
  candidate = no;
  paint();
  const rank = latest?.top.find((row) => row.no === no)?.rank;
  showEvidence(watch && no !== undefined ? { watched: watch.no, candidate: no, rank } : undefined);
}

export function showTop(next: Watch | undefined): void {
  shown.abort();
  shown = new AbortController();
  watch = next;
  latest = undefined;
  dropped = [];
  for (const note of [error, byId('dropped-note')]) note.replaceChildren();
  byId('top').hidden = !next;
  byId('no-watches').hidden = Boolean(next);
  choose(undefined);
  if (!next) return;

  byId('top-watched').textContent = next.no;
  byId('top-label').textContent = next.label;
  byId('top-bound').textContent = `At most ${plural(next.maxMismatches, 'mismatch', 'mismatches')}`;
  const { signal } = shown;
  attempt(error, () =>
    follow<TopDocument>(path`v1/watches/${next.no}/events`, signal, (document) => {
      const needsReason = document.top.length === 0 && (latest?.top.length !== 0 || latest.catchingUp);
      latest = document;
      choose(candidate ?? document.top[0]?.no);
      if (needsReason) explainEmptiness();
    }),
  );
}

/** Scans read the whole window, so they run when a list turns empty or the user asks, and not on a timer. */
const scan = (query = ''): Promise<ScanResult> => get(path`v1/objects/${watch?.no ?? ''}/top` + query, shown.signal);

function explainEmptiness(): void {
  const reason = byId('top-reason');
  reason.textContent = 'Finding out why…';
  attempt(error, async () => {
    const { empty } = await scan().catch((failure) => {
      reason.replaceChildren();
      throw failure;
    });
    reason.textContent = empty?.message ?? '';
    if (empty?.reason !== 'all-dropped') return;
    dropped = [{ ...empty.best, rank: 0 }];
    choose(candidate ?? empty.best.no);
  });
}

async function findDropped(): Promise<void> {
  const { document } = await scan('?maxMismatches=none&limit=30');
  const bound = watch?.maxMismatches ?? 0;
  dropped = document.top
    .filter((row) => row.mismatches > bound)
    .slice(0, 10)
    .map((row) => ({ ...row, rank: 0 }));
  byId('dropped-note').textContent = dropped.length > 0 ? '' : 'Nobody near the top was dropped.';
  paint();
}

byId('top-empty').append(button('Look again', explainEmptiness));
byId('find-dropped').addEventListener('click', () => attempt(error, findDropped));
onSubmit(byId<HTMLFormElement>('candidate-form'), (field) => choose(field('candidate').trim()));
