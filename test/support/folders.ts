import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** An empty folder that goes when the test ends. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'cotrail-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The files under `folder` whose bytes include `text`. */
export function filesHolding(folder: string, text: string): string[] {
  const holds = (name: string) => {
    try {
      return readFileSync(join(folder, name)).includes(text);
    } catch (error) {
      if (['EISDIR', 'ENOENT'].includes((error as NodeJS.ErrnoException).code ?? '')) return false;
      throw error;
    }
  };
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(holds);
}
