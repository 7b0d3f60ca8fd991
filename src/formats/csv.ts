/** CSV rows into a builder. An empty field counts as not given; an empty text is written as two quotes. */
import { Refusal } from '../rows/refusal.js';
import type { BatchBuilder } from './batch-builder.js';
import { BARE, CsvSplitter, type Dialect, ESCAPED, RFC_4180 } from './csv-splitter.js';
import { afterBom, type LineReader } from './line-reader.js';
import { IGNORED } from './slots.js';

const MAX_FIELDS = 10_000;

export interface CsvOptions {
  /** With no header, fields stand in the order of the table's columns. */
  headerIsOptional?: boolean;
  dialect?: Dialect;
  /** Lines above the table. */
  titleLines?: number;
}

export class CsvReader implements LineReader {
  line = 0;
  rowStart = 0;
  rowEnd = 0;
  private row = 0;
  /** The slot of each field. Null before the first row. */
  private layout: number[] | null = null;
  /** How many fields a row may have. More would mean that a stray delimiter has shifted its values. */
  private width = 0;
  private readonly headerless: number[];
  private readonly splitter: CsvSplitter;
  private readonly titleLines: number;

  constructor(
    private readonly builder: BatchBuilder,
    private readonly options: CsvOptions = {},
  ) {
    this.splitter = new CsvSplitter(options.dialect ?? RFC_4180);
    this.titleLines = options.titleLines ?? 0;
    this.headerless = builder.slots.withoutHeader();
  }

  /** Reads a payload that stands by itself. */
  readWhole(bytes: Buffer, start: number, end: number): void {
    this.line = 0;
    this.row = 0;
    this.layout = null;
    this.read(bytes, start, end, true);
  }

  read(bytes: Buffer, start: number, end: number, isLast: boolean): number {
    const { splitter } = this;
    splitter.reset();
    let at = this.line === 0 ? afterBom(bytes, start, end) : start;
    while (at < end) {
      const next = splitter.split(bytes, at, end, isLast);
      if (next < 0) break;
      this.line++;
      this.rowStart = at;
      this.rowEnd = splitter.rowEnd;
      const isRow = this.line > this.titleLines && (splitter.isBroken || !splitter.isEmptyFrom(0));
      if (isRow && (this.layout !== null || !this.takeHeader(bytes))) this.readRow(bytes, this.layout as number[]);
      this.line += splitter.innerLines;
      at = next;
    }
    return at;
  }

  /** Settles the layout from the first row, and says whether that row is a header. */
  private takeHeader(bytes: Buffer): boolean {
    const { splitter, headerless } = this;
    const { slots } = this.builder;
    const mayBeData = this.options.headerIsOptional || slots.needNoHeader;
    if (!mayBeData || splitter.numbers(bytes) === 0) {
      if (splitter.count > MAX_FIELDS) throw new Refusal('too-large', `a header may have ${MAX_FIELDS} fields`);
      const names = splitter.texts(bytes);
      const layout = slots.ofHeader(names);
      if (!this.options.headerIsOptional || slots.areNamedBy(names)) {
        slots.check(names, layout);
        this.layout = layout;
        this.width = layout.length;
        return true;
      }
    }
    this.layout = headerless;
    this.width = slots.hasPositions ? MAX_FIELDS : headerless.length;
    return false;
  }

  private readRow(bytes: Buffer, layout: number[]): void {
    const { splitter, builder } = this;
    const { draft } = builder;
    const { fields, count } = splitter;
    draft.begin();
    if (splitter.isBroken) draft.fail(null, 'has a quote that is not closed, or text after a closing quote');
    else if (count > this.width && !splitter.isEmptyFrom(this.width)) {
      draft.fail(null, `has ${count} fields, not ${this.width}: put quotes around a value that holds the delimiter`);
    } else {
      for (let field = 0; field < count && field < layout.length; field++) {
        const slot = layout[field];
        if (slot === IGNORED) continue;
        const start = fields[field * 3];
        const end = fields[field * 3 + 1];
        const form = fields[field * 3 + 2];
        if (form === ESCAPED) {
          const text = splitter.unescaped(bytes, field);
          draft.text(slot, text, 0, text.length);
        } else if (form !== BARE || end > start) draft.text(slot, bytes, start, end);
      }
    }
    builder.endRow(++this.row);
  }
}
