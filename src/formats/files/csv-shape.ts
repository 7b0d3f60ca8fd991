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

interface Candidate extends CsvShape {
  known: number;
  width: number;
  isData: boolean;
}

/** The table begins at the row with the most wanted names or, if none has any, at the first that is as wide as most. */
export function csvShape(head: Buffer, isWanted: (name: string) => boolean): CsvShape {
  let best: Candidate = { dialect: RFC_4180, titleLines: 0, known: 0, width: 0, isData: false };
  for (const delimiter of DELIMITERS) {
    const rows = firstRows(head, dialectOf(head, delimiter), isWanted);
    const usual = rows.map(({ width }) => width).sort((a, b) => a - b)[rows.length >> 1];
    for (const row of rows) {
      // Nothing that looks like data may be passed over as a title.
      const width = row.isData ? usual : Math.min(row.width, usual);
      if ((row.known - best.known || width - best.width) > 0) best = { ...row, width };
      if (row.isData) break;
    }
  }
  return { dialect: best.dialect, titleLines: best.titleLines };
}

/** Spark and MySQL write a quote inside quotes with a backslash. */
function dialectOf(head: Buffer, delimiter: number): Dialect {
  const plain = { ...RFC_4180, delimiter };
  const backslashed = { ...plain, escape: BACKSLASH };
  return head.includes('\\"') && brokenRows(head, backslashed) < brokenRows(head, plain) ? backslashed : plain;
}

function firstRows(head: Buffer, dialect: Dialect, isWanted: (name: string) => boolean): Candidate[] {
  const rows: Candidate[] = [];
  for (const [splitter, titleLines] of rowsOf(head, dialect)) {
    if (splitter.isBroken || splitter.isEmptyFrom(0)) continue;
    const known = splitter.texts(head).filter(isWanted).length;
    const isData = known === 0 && splitter.numbers(head) > 1;
    if (rows.push({ dialect, titleLines, known, width: splitter.count, isData }) > MAX_TITLE_ROWS) break;
  }
  return rows;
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
