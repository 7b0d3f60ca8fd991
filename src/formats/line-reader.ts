/** The longest row of a text format. It bounds what a reader holds while it waits for a row's end. */
export const MAX_ROW_BYTES = 1 << 20;

/** A format of lines, which can be read piece by piece. */
export interface LineReader {
  /** Reads the whole rows and returns where the rest begins. With `isLast`, the end of the bytes ends a row too. */
  read(bytes: Buffer, start: number, end: number, isLast: boolean): number;
  /** Where the row in hand stands, for use while it is reported: its line from 1, and its place in the bytes. */
  readonly line: number;
  readonly rowStart: number;
  readonly rowEnd: number;
}

export const afterBom = (bytes: Buffer, start: number, end: number): number =>
  end - start >= 3 && bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf
    ? start + 3
    : start;
