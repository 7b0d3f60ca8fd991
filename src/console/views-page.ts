/** Write a view, and see its rows and its trigger program. */
import { get, Problem, path, pause, request } from './api.js';
import { attempt, button, byId, html, KeyedList, onSubmit } from './dom.js';

interface View {
  name: string;
  materialized: boolean;
  definition: string;
  columns: string[];
}

const MOST_ROWS = 100;
const REFRESH_MS = 2000;

const form = byId<HTMLFormElement>('sql-form');
const editor = byId<HTMLTextAreaElement>('sql');
const outcome = byId('sql-outcome');
let views: View[] = [];
let chosen: View | undefined;
/** Such as `records.desc`. A view's rows have no order of their own. */
let order: string | undefined;
let shown = new AbortController();

const list = new KeyedList<View>(
  byId('view-list'),
  (view) => view.name,
  (name) =>
    html(
      'li',
      {},
      button(name, () => choose(name), { class: 'choice' }),
    ),
  (node, view) => node.children[0].setAttribute('aria-current', String(view === chosen)),
);

/** Chooses a view that was not there before, if there is one. */
async function load(): Promise<void> {
  const known = new Set(views.map((view) => view.name));
  views = (await get<{ views: View[] }>('v1/views')).views.filter((view) => view.materialized);
  choose((views.findLast((view) => !known.has(view.name)) ?? chosen)?.name);
}

export const openViews = (): Promise<void> => attempt(byId('view-error'), load);
export const closeViews = (): void => shown.abort();

async function choose(name: string | undefined): Promise<void> {
  shown.abort();
  shown = new AbortController();
  const { signal } = shown;
  const view = views.find((candidate) => candidate.name === name) ?? views[0];
  chosen = view;
  list.show(views);
  byId('view-name').textContent = view.name;
  byId('view-definition').textContent = view.definition;
  for (const id of ['view-plan', 'view-rows', 'view-count']) byId(id).replaceChildren();
  const refresh = (): Promise<void> => attempt(byId('view-error'), () => showRows(view, signal));
  order = undefined;
  byId('view-columns').replaceChildren(...view.columns.map((column) => columnHeading(column, refresh)));

  await attempt(byId('view-error'), async () => {
    byId('view-plan').textContent = await (await request('GET', path`v1/views/${view.name}/plan`, { signal })).text();
  });
  // Its event stream would begin with all of its rows, which may be millions.
  for (; !signal.aborted; await pause(REFRESH_MS)) await refresh();
}

function columnHeading(column: string, refresh: () => void): HTMLElement {
  const sort = (): void => {
    const descending = order === `${column}.asc`;
    order = `${column}.${descending ? 'desc' : 'asc'}`;
    for (const other of byId('view-columns').children) other.removeAttribute('aria-sort');
    heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
    refresh();
  };
  const heading = html('th', { scope: 'col' }, button(column, sort, { class: 'quiet', title: 'Sort by this column' }));
  return heading;
}

async function showRows({ name, columns }: View, signal: AbortSignal): Promise<void> {
  const asked = order;
  const query = new URLSearchParams({ limit: String(MOST_ROWS + 1), ...(order && { order }) });
  const { rows } = await get<{ rows: Record<string, unknown>[] }>(`${path`v1/views/${name}/rows`}?${query}`, signal);
  if (asked !== order) return;
  byId('view-count').textContent = rows.length > MOST_ROWS ? `(the first ${MOST_ROWS})` : `(${rows.length})`;
  const cell = (value: unknown) =>
    value === null ? html('td', { class: 'null' }, 'NULL') : html('td', {}, String(value));
  const lines = rows.slice(0, MOST_ROWS).map((row) => html('tr', {}, ...columns.map((column) => cell(row[column]))));
  const body = html('tbody', { id: 'view-rows' }, ...lines);
  // Rows that stay the same keep the user's selection of text.
  if (!byId('view-rows').isEqualNode(body)) byId('view-rows').replaceWith(body);
}

/** Shows the faulty line with a mark under the place, and puts the caret there. */
function showSqlError(sql: string, error: Error): void {
  outcome.className = 'error';
  outcome.replaceChildren(error.message);
  if (!(error instanceof Problem && error.position)) return;
  const lines = sql.split('\n');
  const { line, column } = error.position;
  const before = [...(lines[line - 1] ?? '')].slice(0, column - 1).join('');
  outcome.append(html('pre', {}, `${lines[line - 1] ?? ''}\n${before.replace(/[^\t]/gu, ' ')}^`));
  const offset = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, before.length);
  editor.focus();
  editor.setSelectionRange(offset, offset + (/^\w+/.exec(sql.slice(offset))?.[0].length ?? 0));
}

onSubmit(form, async () => {
  const sql = editor.value;
  outcome.className = '';
  outcome.textContent = 'Running…';
  try {
    await request('POST', 'v1/sql', { json: { sql } });
    outcome.className = 'good';
    outcome.textContent = 'Applied.';
    await openViews();
  } catch (error) {
    showSqlError(sql, error as Error);
  }
});

editor.addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
