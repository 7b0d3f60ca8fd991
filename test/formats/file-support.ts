import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { FileSet } from '../../src/formats/files/file-set.js';
import { locations, rowsOf } from '../support/tables.js';

export const folder = mkdtempSync(join(tmpdir(), 'cotrail-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

export function save(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Both passes, as `replay` makes them. */
export async function readFiles(paths, options = {}, table = locations) {
  const [rows, bad] = [[], []];
  const files = [paths].flat().map((path) => ({ name: path, path, size: statSync(path).size }));
  const set = new FileSet(table, files, { ...options, onBadRow: (row) => bad.push(row) });
  for await (const _ of set.survey());
  for await (const { batch } of set.read()) rows.push(...rowsOf(table, batch));
  return { rows, bad };
}
