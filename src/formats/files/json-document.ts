import { Refusal } from '../../rows/refusal.js';
import type { BatchBuilder } from '../batch-builder.js';
import { JsonRow } from '../json-row.js';
import { JSON_BYTES, JsonScanner } from '../json-scanner.js';
import type { LineReader } from '../line-reader.js';

const { END, NEWLINE, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT } = JSON_BYTES;

/** Objects that may span lines, in an array or one after another. Past a syntax error nothing is sure, so it ends there. */
export class JsonDocument implements LineReader {
  line = 1;
  rowStart = 0;
  rowEnd = 0;
  private openArrays = 0;
  private readonly json = new JsonScanner();
  private readonly object: JsonRow;

  constructor(private readonly builder: BatchBuilder) {
    this.object = new JsonRow(builder, this.json);
  }

  read(bytes: Buffer, start: number, end: number, isLast: boolean): number {
    const { json, builder } = this;
    json.open(bytes, start, end);
    for (this.rowStart = start; ;) {
      const byte = json.peek();
      for (; this.rowStart < json.at; this.rowStart++) if (bytes[this.rowStart] === NEWLINE) this.line++;
      if (byte === OPEN_ARRAY || byte === CLOSE_ARRAY || byte === COMMA) {
        this.openArrays += Number(byte === OPEN_ARRAY) - Number(byte === CLOSE_ARRAY);
        json.at++;
        continue;
      }
      if (byte === END && (!isLast || this.openArrays === 0)) return end;
      json.markStart();
      try {
        if (byte !== OPEN_OBJECT) json.malformed(byte === END ? "']'" : 'an object');
        this.object.read();
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (isLast || json.at < end) throw new Refusal('invalid', `from line ${this.line}: ${error.message}`);
        builder.rollBack(builder.mark());
        return this.rowStart;
      }
      this.rowEnd = json.at;
      builder.endRow(this.line);
    }
  }
}
