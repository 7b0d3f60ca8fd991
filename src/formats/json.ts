import { Refusal } from '../rows/refusal.js';
import type { BatchBuilder } from './batch-builder.js';
import { JsonRow } from './json-row.js';
import { JSON_BYTES, JsonScanner } from './json-scanner.js';
import type { LineReader } from './line-reader.js';
import type { Decoder } from './payload.js';

const { END, NEWLINE, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT } = JSON_BYTES;

/** An object, an array of them, or several of either. */
export function jsonDecoder(builder: BatchBuilder): Decoder {
  const json = new JsonScanner();
  const object = new JsonRow(builder, json);
  return (bytes, start, end) => {
    json.open(bytes, start, end);
    let row = 0;
    do {
      const first = json.peek();
      if (first !== OPEN_OBJECT && first !== OPEN_ARRAY) json.malformed('an object or an array');
      if (first === OPEN_ARRAY) json.at++;
      if (first === OPEN_ARRAY && json.take(CLOSE_ARRAY)) continue;
      do {
        object.read();
        builder.endRow(++row);
      } while (first === OPEN_ARRAY && json.hasMore(CLOSE_ARRAY));
    } while (json.peek() !== END);
  };
}

/** An object to a line. A line that is not JSON is a bad row, and reading goes on with the next. */
export class JsonLines implements LineReader {
  line = 0;
  rowStart = 0;
  rowEnd = 0;
  private readonly json = new JsonScanner(true);
  private readonly object: JsonRow;

  constructor(private readonly builder: BatchBuilder) {
    this.object = new JsonRow(builder, this.json);
  }

  read(bytes: Buffer, start: number, end: number, isLast: boolean): number {
    const { json, builder } = this;
    let stop = end;
    while (!isLast && stop > start && bytes[stop - 1] !== NEWLINE) stop--;
    for (json.open(bytes, start, stop); json.at < stop; json.at++) {
      this.line++;
      this.rowStart = json.at;
      json.markStart();
      if (this.atLineEnd()) continue;
      try {
        this.object.read();
        if (!this.atLineEnd()) json.malformed('the end of the line');
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        builder.draft.fault = { column: null, reason: error.message };
        while (json.at < stop && bytes[json.at] !== NEWLINE) json.at++;
      }
      this.rowEnd = json.at;
      builder.endRow(this.line);
    }
    return stop;
  }

  private atLineEnd(): boolean {
    const byte = this.json.peek();
    return byte === NEWLINE || byte === END;
  }
}
