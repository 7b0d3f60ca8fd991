/** Only the page's name goes into the address, so the browser's history holds no ids. */
import { openApi } from './api-page.js';
import { byId } from './dom.js';
import { pollStatus } from './status-bar.js';
import { closeViews, openViews } from './views-page.js';
import { reloadWatches } from './watch-list.js';

const PAGES = new Map([
  ['watches', reloadWatches],
  ['views', openViews],
  ['api', openApi],
]);

function showPage(): void {
  const current = PAGES.has(location.hash.slice(1)) ? location.hash.slice(1) : 'watches';
  for (const name of PAGES.keys()) {
    byId(`${name}-page`).hidden = name !== current;
    byId(`${name}-link`).setAttribute('aria-current', name === current ? 'page' : 'false');
  }
  closeViews();
  PAGES.get(current)?.();
}

addEventListener('hashchange', showPage);
addEventListener('focus', reloadWatches);
showPage();

let watchCount: number | undefined;
pollStatus(({ watches }) => {
  if (watches !== watchCount) reloadWatches();
  watchCount = watches;
});
