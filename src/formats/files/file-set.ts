/** Files read as one input. Their times are judged together, so neither the order of rows nor that of files matters. */
import type { Batch } from '../../rows/batch.js';
import { Refusal } from '../../rows/refusal.js';
import type { TableSchema } from '../../rows/types.js';
import { type BadRow, BatchBuilder, rowsPerBatch } from '../batch-builder.js';
import type { ReadingOptions } from '../reading.js';
import { openSource } from './open.js';
import type { InputFile, Place, Source } from './source.js';
import { TimeSpread } from './time-spread.js';

/** The same file always gives the same batches. One takes the engine a few tens of milliseconds. */
const BATCH_ROWS = 32_768;
const LEFT_OUT = 'is not before --until';

export type FileBadRow = { file: string } & Place & Omit<BadRow, 'row'>;

export interface FileOptions {
  reading?: ReadingOptions;
  /** SQL over `file`, run on each file in turn. */
  query?: string;
  /** Rows from this time on are left out, and those before it are trusted however far ahead of the rest they lie. */
  until?: number;
  /** Called once for each bad row, in whichever pass finds it. */
  onBadRow(bad: FileBadRow): void;
}

export interface FileStep {
  batch: Batch;
  file: InputFile;
  /** The share of all the files that has been read. */
  done: number;
}

export class FileSet {
  /** Rows that the survey did not find bad. */
  goodRows = 0;
  /** Known after `survey`. Rows after it are strays; null if there are none. */
  lastTrusted: number | null = null;
  private readonly startedAt = Date.now();

  constructor(
    private readonly table: TableSchema,
    private readonly files: InputFile[],
    private readonly options: FileOptions,
  ) {}

  /** The first pass. It finds all that makes a file unreadable, and its rows still include any strays. */
  async *survey(): AsyncGenerator<FileStep> {
    const spread = this.table.window && new TimeSpread(this.table.window);
    for await (const step of this.pass(this.options.onBadRow)) {
      spread?.add(step.batch);
      this.goodRows += step.batch.count;
      yield step;
    }
    this.lastTrusted = spread?.lastTrusted(this.options.until) ?? null;
  }

  /** The second pass: the rows to use. */
  read(): AsyncGenerator<FileStep> {
    const { until = Number.POSITIVE_INFINITY, onBadRow } = this.options;
    const trusted = this.lastTrusted ?? Number.POSITIVE_INFINITY;
    const stray =
      'lies more than a day after the rest, and would push them out of the window. If it is right, cover it with --until';
    const fault = (time: number): string => (time > trusted ? `${new Date(time).toISOString()} ${stray}` : LEFT_OUT);
    const report = (bad: FileBadRow): void => {
      if (bad.reason.endsWith(stray)) onBadRow(bad);
    };
    return this.pass(report, { time: Math.min(trusted, until - 1), fault });
  }

  private async *pass(
    report: (bad: FileBadRow) => void,
    latest?: { time: number; fault: (time: number) => string },
  ): AsyncGenerator<FileStep> {
    const { reading, query } = this.options;
    const totalBytes = this.files.reduce((sum, { size }) => sum + size, 0);
    let doneBytes = 0;
    for (const file of this.files) {
      let source: Source;
      const full: Batch[] = [];
      const take = (batch: Batch): void => {
        if (full.push(batch) * batch.count <= builder.maxRows) return;
        throw new Refusal('too-large', `a block may hold ${builder.maxRows} rows of this table: write smaller blocks`);
      };
      const builder = new BatchBuilder(this.table, reading, {
        latest,
        now: () => this.startedAt,
        onBadRow: ({ row, ...fault }) => report({ file: file.name, ...source.place(row), ...fault }),
        cut: { rows: rowsPerBatch(this.table, BATCH_ROWS), take },
      });
      const steps = (share: number): FileStep[] =>
        full.splice(0).map((batch) => ({ batch, file, done: (doneBytes + share * file.size) / totalBytes }));
      try {
        source = await openSource(file, builder, query);
        for await (const share of source.read()) yield* steps(share);
      } catch (error) {
        throw error instanceof Refusal
          ? new Refusal(error.kind, `${file.name}: ${error.message}`, error.details)
          : error;
      }
      if (builder.count > 0) full.push(builder.finish());
      yield* steps(1);
      doneBytes += file.size;
    }
  }
}
