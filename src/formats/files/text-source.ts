import { Refusal } from '../../rows/refusal.js';
import { type LineReader, MAX_ROW_BYTES } from '../line-reader.js';
import type { Piece } from './bytes.js';
import type { Source } from './source.js';

export function textSource(pieces: AsyncIterable<Piece>, reader: LineReader): Source {
  let bytes: Buffer = Buffer.alloc(0);
  return {
    async *read() {
      for await (const piece of pieces) {
        bytes = Buffer.concat([bytes, piece.bytes]);
        bytes = bytes.subarray(reader.read(bytes, 0, bytes.length, false));
        if (bytes.length > MAX_ROW_BYTES) {
          throw new Refusal(
            'too-large',
            `a row near line ${reader.line + 1} is longer than ${MAX_ROW_BYTES / 2 ** 20} MB`,
          );
        }
        yield piece.done;
      }
      reader.read(bytes, 0, bytes.length, true);
    },
    place: () => ({ line: reader.line, text: bytes.toString('utf8', reader.rowStart, reader.rowEnd).trimEnd() }),
  };
}
