import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { chromiumPath, launchBrowser } from '../support/browser.js';
import { eventually, httpServer, seen } from '../support/http-server.js';

/** b travels with a; c meets a once and is then elsewhere twice. The last slice fills the window's last cell. */
const RECORDS = [
  ...[0, 1, 96, 671].flatMap((slice) => [seen('a', slice), seen('b', slice)]),
  seen('c', 0),
  seen('c', 1, 'harbour'),
  seen('c', 96, 'station'),
];

describe.skipIf(!chromiumPath)('the console', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  /** The test fails if the page throws, breaks its own policy or asks another origin for anything. */
  async function open(url: string, options?: BrowserContextOptions): Promise<Page> {
    const page = await browser.newPage(options);
    const faults: string[] = [];
    page.setDefaultTimeout(20_000);
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  }

  const listOf = (page: Page) => () =>
    page
      .locator('#top-rows tr')
      .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent).join(' ')));
  const textOf = (page: Page, selector: string) => () => page.locator(selector).innerText();

  test('a watch is added by keyboard, says why its list is empty, changes live and is removed', async () => {
    const { url, send, call } = await httpServer();
    const page = await open(url);
    await page.getByText('Nothing is watched yet').waitFor();
    await page.getByLabel('Object', { exact: true }).pressSequentially('a');
    await page.keyboard.press('Enter');
    await eventually(textOf(page, '#top-reason')).toBe((await call('GET', '/v1/objects/a/top')).empty.message);

    await send('locations', [seen('a', 0), seen('b', 0), seen('c', 0)]);
    await eventually(listOf(page)).toEqual(['1 b 1 0', '2 c 1 0']);
    await page.getByRole('button', { name: 'c', exact: true }).focus();
    await send('locations', [seen('a', 1), seen('c', 1), seen('b', 1, 'elsewhere')]);
    await eventually(listOf(page)).toEqual(['1 c 2 0', '2 b 1 1']);
    expect(await page.locator(':focus').innerText()).toBe('c');
    await eventually(textOf(page, '#records')).toBe('6');

    await page.getByRole('button', { name: 'Validate' }).click();
    await eventually(textOf(page, '#verdict')).toMatch(/no difference/);
    await page.getByRole('button', { name: 'Stop watching a' }).click();
    await page.getByText('Nothing is watched yet').waitFor();
    expect(await call('GET', '/v1/watches')).toEqual({ watches: [] });
  });

  test('the picture puts each slice in its day and hour, and shows why a candidate was dropped', async () => {
    const { url, send, watch } = await httpServer();
    await send('locations', RECORDS);
    await watch('a', { maxMismatches: 1 });
    const page = await open(url, { viewport: { width: 1400, height: 900 } });
    const cellsOf = (kind: string) => () =>
      page.locator('#week svg').evaluate((picture, selector) => {
        const days = [...picture.querySelectorAll('.day')].map((day) => day.getBoundingClientRect());
        return [...picture.querySelectorAll(selector)].map((mark) => {
          const { x, y, width } = mark.getBoundingClientRect();
          const day = days.findIndex(({ top, bottom }) => top <= y && y < bottom);
          return `${day}/${days.length}:${Math.floor(((x + width / 2 - days[day].x) / days[day].width) * 96)}`;
        });
      }, kind);
    await eventually(cellsOf('.collision')).toEqual(['0/7:0', '0/7:1', '1/7:0', '6/7:95']);
    expect(await textOf(page, '#evidence-verdict')()).toBe('Ranked 1, with 4 collisions and 0 mismatches.');

    await page.getByRole('button', { name: 'Show dropped' }).click();
    await page.getByRole('button', { name: 'c', exact: true }).click();
    await eventually(textOf(page, '#evidence-verdict')).toMatch(/^Dropped: 1 collision and 2 mismatches/);
    expect(await cellsOf('.mismatch')()).toEqual(['0/7:1', '1/7:0']);
    await page.locator('#week').press('ArrowRight');
    expect(await textOf(page, '#slice')()).toMatch(/00:15 to 00:30[\s\S]*mismatch[\s\S]*harbour/);
    await page.locator('#week .mismatch').last().click({ force: true });
    expect(await textOf(page, '#slice')()).toContain('station');
  });

  test('it asks for a token, refuses a wrong one, and forgets it', async () => {
    const { url, send, watch } = await httpServer({ tokens: [{ name: 'ada', token: 'right', roles: ['admin'] }] });
    await send('locations', RECORDS);
    await watch('a');
    const page = await open(url);
    const give = async (token: string) => {
      await page.getByLabel('Token', { exact: true }).fill(token);
      await page.keyboard.press('Enter');
    };
    await give('wrong');
    await page.getByText('does not know that token').waitFor();
    await give('right');
    await eventually(listOf(page)).toEqual(['1 b 4 0', '2 c 1 2']);
    await page.reload();
    await page.getByRole('button', { name: 'Forget token' }).click();
    await page.getByRole('dialog').waitFor();
    expect(await listOf(page)()).toEqual([]);
  });

  test('markup in a label, an id or a place stays text, and fits a narrow screen', async () => {
    const { url, send, watch } = await httpServer();
    const markup = `<img src=x onerror="document.title='run'"><b>${'w'.repeat(80)}</b>`;
    await send('locations', [seen(`a/${markup}`, 0, markup), seen(markup, 0, markup)]);
    await watch(`a/${markup}`, { label: markup });
    const page = await open(url, { viewport: { width: 360, height: 700 }, colorScheme: 'dark' });
    for (const place of ['#slice', '#top-rows', '#top-label', '#watch-list small'])
      await eventually(textOf(page, place)).toContain(markup);
    expect([await page.locator('main img').count(), await page.title()]).toEqual([0, 'cotrail']);
    expect(await page.locator('html').evaluate((root) => root.scrollWidth)).toBe(360);
  });

  test('a view is written, with its errors shown in place, and its rows and triggers follow', async () => {
    const { url, send } = await httpServer();
    await send('locations', RECORDS);
    const page = await open(url);
    await page.getByRole('link', { name: 'Views' }).click();
    const editor = page.getByLabel('Write a view');
    const example = await editor.inputValue();
    await editor.fill(example.replace('FROM locations', 'FROM nowhere'));
    await editor.press('Control+Enter');
    await eventually(textOf(page, '#sql-outcome')).toContain('FROM nowhere\n     ^');
    expect(
      await editor.evaluate((area: HTMLTextAreaElement) => area.value.slice(area.selectionStart, area.selectionEnd)),
    ).toBe('nowhere');

    await editor.fill(example);
    await page.getByRole('button', { name: 'Run' }).click();
    await eventually(textOf(page, '#view-rows')).toMatch(/1\ta\t9/);
    expect(await textOf(page, '#view-plan')()).toContain('busiest_places');
    await send('locations', [seen('d', 671)]);
    await eventually(textOf(page, '#view-rows')).toMatch(/1\ta\t10/);
    for (const first of [/^1\t\w+\t1\n/, /^1\ta\t10\n/]) {
      await page.getByRole('button', { name: 'records' }).click();
      await eventually(textOf(page, '#view-rows')).toMatch(first);
    }

    await page.getByRole('link', { name: 'API' }).click();
    await page.getByText('Erase an object').waitFor();
  });
});
