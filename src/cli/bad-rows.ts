import { closeSync, mkdtempSync, openSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describeBadRow } from '../formats/batch-builder.js';
import type { FileBadRow } from '../formats/files/file-set.js';
import { ExitCode } from './exit.js';
import { printable } from './output.js';
import { clearProgress, counted } from './progress.js';

const SHOWN = 5;
const FLUSH_CHARACTERS = 1 << 16;

/** Counts bad rows, shows the first few, and saves them all as JSON Lines that only their owner can read. */
export class BadRows {
  count = 0;
  private file: { path: string; descriptor: number } | null = null;
  private unsaved = '';

  /** With no path, they go to a new temporary folder. A file that exists is never written over: it may be the input. */
  constructor(private readonly path?: string) {}

  addRow(bad: FileBadRow): void {
    this.add(describeBadRow(bad, `${bad.file}, ${'line' in bad ? `line ${bad.line}` : `row ${bad.row}`}`), bad);
  }

  add(description: string, entry: object): void {
    if (!this.file) {
      const path = this.path ?? join(mkdtempSync(join(tmpdir(), 'cotrail-')), 'bad-rows.jsonl');
      this.file = { path, descriptor: openSync(path, 'wx', 0o600) };
    }
    if (++this.count <= SHOWN) {
      clearProgress();
      console.error(printable(description));
    }
    this.unsaved += `${JSON.stringify(entry)}\n`;
    if (this.unsaved.length < FLUSH_CHARACTERS) return;
    writeFileSync(this.file.descriptor, this.unsaved);
    this.unsaved = '';
  }

  close(): void {
    if (!this.file) return;
    writeFileSync(this.file.descriptor, this.unsaved);
    closeSync(this.file.descriptor);
    console.error(`Skipped ${counted(this.count, 'bad row')}, saved in ${this.file.path}`);
    process.exitCode = ExitCode.badRows;
  }
}
