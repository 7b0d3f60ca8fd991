/** The list of watches, and the forms that add and remove them. */
import type { Watch } from '../collisions/types.js';
import { get, path, request } from './api.js';
import { attempt, button, byId, html, KeyedList, onSubmit, quoted } from './dom.js';
import { count } from './format.js';
import { showTop } from './top-list.js';

const MOST_SHOWN = 200;

const filter = byId<HTMLInputElement>('watch-filter');
const error = byId('watch-error');
let watches: Watch[] = [];
let chosen: Watch | undefined;

const list = new KeyedList<Watch>(
  byId('watch-list'),
  (watch) => watch.no,
  (no) =>
    html(
      'li',
      {},
      button(html('span', {}, quoted(no), html('small')), () => choose(no), { class: 'choice' }),
      button('×', () => remove(no), { class: 'quiet', 'aria-label': `Stop watching ${no}`, title: 'Stop watching' }),
    ),
  (node, watch) => {
    node.children[0].setAttribute('aria-current', String(watch.no === chosen?.no));
    (node.querySelector('small') as HTMLElement).textContent = watch.label;
  },
);

function paint(): void {
  const wanted = filter.value.toLowerCase();
  const found = watches.filter(({ no, label }) => `${no}\n${label ?? ''}`.toLowerCase().includes(wanted));
  list.show(found.slice(0, MOST_SHOWN));
  const shown = Math.min(found.length, MOST_SHOWN);
  byId('watch-count').textContent =
    shown < watches.length ? `${count(shown)} of ${count(watches.length)}` : count(shown);
  filter.hidden = watches.length < 10 && wanted === '';
}

function choose(no: string | undefined): void {
  const before = chosen;
  chosen = watches.find((watch) => watch.no === no) ?? watches[0];
  paint();
  if (JSON.stringify(before) !== JSON.stringify(chosen) || !chosen) showTop(chosen);
}

async function load(no?: string): Promise<void> {
  ({ watches } = await get<{ watches: Watch[] }>('v1/watches'));
  choose(no ?? chosen?.no);
}

export const reloadWatches = (): Promise<void> => attempt(error, load);

function remove(no: string): void {
  attempt(error, async () => {
    await request('DELETE', path`v1/watches/${no}`);
    await load();
    byId('watch-object').focus();
  });
}

const form = byId<HTMLFormElement>('watch-form');
onSubmit(form, (field) =>
  attempt(error, async () => {
    const no = field('no').trim();
    const json = {
      label: field('label') || undefined,
      maxMismatches: field('bound') ? Number(field('bound')) : undefined,
    };
    await request('PUT', path`v1/watches/${no}`, { json });
    form.reset();
    await load(no);
  }),
);
filter.addEventListener('input', paint);
