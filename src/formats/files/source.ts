export interface InputFile {
  /** As the user gave it, for messages. */
  name: string;
  path: string;
  /** Taken once, so that a file that is still growing reads the same each time. */
  size: number;
}

/** Text files have lines, and the text to show. Other files and queries have only rows. */
export type Place = { line: number; text: string } | { row: number };

/** One reading of one file. */
export interface Source {
  /** Appends the rows to its builder, and yields now and then the share of the file that is done. */
  read(): AsyncIterable<number>;
  /** Of the row that the builder is reporting as bad. */
  place(row: number): Place;
}
