import type { Batch, Texts } from '../rows/batch.js';

/** Some of a batch's texts, numbered anew in the order in which they are asked for. */
class KeptTexts {
  /** By old number: the new one, plus one. */
  private readonly numbers: Int32Array;
  private readonly bytes: Uint8Array;
  private readonly ends: Uint32Array;
  private count = 0;
  private length = 0;

  constructor(private readonly all: Texts) {
    this.numbers = new Int32Array(all.ends.length);
    this.bytes = new Uint8Array(all.bytes.length);
    this.ends = new Uint32Array(all.ends.length);
  }

  get texts(): Texts {
    return { bytes: this.bytes.subarray(0, this.length), ends: this.ends.subarray(0, this.count) };
  }

  numberOf(word: number): number {
    return (this.numbers[word | 0] || this.keep(word | 0)) - 1;
  }

  private keep(text: number): number {
    const { bytes, ends } = this.all;
    for (let at = text === 0 ? 0 : ends[text - 1]; at < ends[text]; at++) this.bytes[this.length++] = bytes[at];
    this.ends[this.count++] = this.length;
    this.numbers[text] = this.count;
    return this.count;
  }
}

function copyRecords(from: Float64Array[], rows: Int32Array, to: Float64Array[], kept: KeptTexts): void {
  const [no, ct, lac, ci] = from;
  const [toNo, toCt, toLac, toCi] = to;
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    toNo[at] = kept.numberOf(no[row]);
    toCt[at] = ct[row];
    toLac[at] = kept.numberOf(lac[row]);
    toCi[at] = kept.numberOf(ci[row]);
  }
}

/** Some rows of a batch of `locations`, with only the texts that they use. */
export function recordsAt(batch: Batch, rows: Int32Array): Batch {
  const { ops } = batch;
  const kept = new KeptTexts(batch.texts);
  const columns = batch.columns.map(() => new Float64Array(rows.length));
  copyRecords(batch.columns, rows, columns, kept);
  return {
    ...batch,
    count: rows.length,
    columns,
    ops: ops && Uint8Array.from(rows, (row) => ops[row]),
    texts: kept.texts,
  };
}
