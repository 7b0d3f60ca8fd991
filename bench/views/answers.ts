import assert from 'node:assert/strict';

/** Times are epoch milliseconds, and decimals the nearest double. */
export type Cell = string | number | null;
export type Answer = Cell[][];

/** The peers' floating-point sums depend on the order of their terms. */
const TOLERANCE = 1e-10;

function isSame(own: Cell, peer: Cell): boolean {
  if (typeof own !== 'number' || typeof peer !== 'number') return own === peer;
  if (Number.isInteger(own) && Number.isInteger(peer)) return own === peer;
  return Math.abs(own - peer) <= Math.abs(own) * TOLERANCE;
}

export function assertSameAnswer(own: Answer, peer: Answer, keyColumns: number, who: string): void {
  const hasValue = own.some((row) => row.some((cell) => cell !== null));
  assert.equal(peer.length, own.length, `${who} has ${peer.length} rows, and cotrail ${own.length}`);
  assert(hasValue, `${who}: both answers are empty, so the comparison proves nothing`);
  const keyOf = (row: Cell[]): string => JSON.stringify(row.slice(0, keyColumns));
  const unmatched = new Map(own.map((row) => [keyOf(row), row]));
  for (const row of peer) {
    const key = keyOf(row);
    const match = unmatched.get(key);
    if (match?.length !== row.length || !match.every((cell, at) => isSame(cell, row[at]))) {
      assert.fail(`${who} has ${JSON.stringify(row)}, and cotrail ${JSON.stringify(match)}`);
    }
    unmatched.delete(key);
  }
}
