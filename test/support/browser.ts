/** Real Chromium, from $CHROMIUM or the PATH. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export const chromiumPath =
  process.env.CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find(existsSync);

if (!chromiumPath) {
  const lack = 'The console tests need Chromium: install it, or name it in $CHROMIUM.';
  if (process.env.CI) throw new Error(lack);
  console.warn(`Skipped. ${lack}`);
}

export const launchBrowser = () =>
  chromium.launch({ executablePath: chromiumPath, args: ['--disable-gpu', '--disable-quic'] });
