/**
 * Finds a CSV file's header, and with it the delimiter. Knowing the names to look for makes that certain, where a
 * general sniffer, which goes by the shape of the rows, is misled by titles, ragged rows and mixed line ends.
 */
import { CsvSplitter, type Dialect, RFC_4180 } from '../csv-splitter.js';
import { afterBom } from '../line-reader.js';

const DELIMITERS = [...Buffer.from(',;\t|')];
const BACKSLASH = 92;
const MAX_TITLE_ROWS = 50;

export interface CsvShape {
  dialect: Dialect;
  titleLines: number;
}

/** `known` counts the fields of a row that have a wanted name. With none anywhere, the first widest row is taken. */
export function csvShape(head: Buffer, known: (names: string[]) => number): CsvShape {
  let best = { dialect: RFC_4180, titleLines: 0, known: 0, width: 0 };
  for (const delimiter of DELIMITERS) {
    const dialect = { ...RFC_4180, delimiter };
    const rows: (typeof best)[] = [];
    for (const [splitter, titleLines] of rowsOf(head, dialect)) {
      if (splitter.isBroken || splitter.isEmptyFrom(0)) continue;
      if (
        rows.push({ dialect, titleLines, known: known(splitter.texts(head)), width: splitter.count }) > MAX_TITLE_ROWS
      )
        break;
    }
    // One ragged row must not pass for the top of the table, so no row counts as wider than most are.
    const usual = rows.map(({ width }) => width).sort((a, b) => a - b)[rows.length >> 1];
    for (const row of rows) {
      const width = Math.min(row.width, usual);
      if ((row.known - best.known || width - best.width) > 0) best = { ...row, width };
    }
  }
  const backslashed = { ...best.dialect, escape: BACKSLASH };
  const useBackslash = head.includes('\\"') && brokenRows(head, backslashed) < brokenRows(head, best.dialect);
  return { dialect: useBackslash ? backslashed : best.dialect, titleLines: best.titleLines };
}

function brokenRows(head: Buffer, dialect: Dialect): number {
  let count = 0;
  for (const [splitter] of rowsOf(head, dialect)) if (splitter.isBroken) count++;
  return count;
}

/** The splitter at each row, and the number of lines above that row. */
function* rowsOf(head: Buffer, dialect: Dialect): Generator<[CsvSplitter, number]> {
  const splitter = new CsvSplitter(dialect);
  for (let at = afterBom(head, 0, head.length), lines = 0; at < head.length; lines += 1 + splitter.innerLines) {
    at = splitter.split(head, at, head.length, true);
    yield [splitter, lines];
  }
}
