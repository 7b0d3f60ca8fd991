/** What a table should hold, kept as a plain list. */
import type { Row } from './scenario.js';
import type { Table } from './schemas.js';

export class TableModel {
  rows: Row[] = [];
  private clock = Number.NEGATIVE_INFINITY;

  constructor(readonly table: Table) {}

  /** Applies the changes, and returns those to send. */
  apply(changes: Row[]): Row[] {
    const { key, columns } = this.table;
    for (const row of changes) if (!row._op && row.at) this.moveClock(Date.parse(row.at));
    // Whether an expired row displaces a newer one of its key is left open, so none is sent.
    const sent = key && !key.includes('at') ? changes.filter((row) => row._op || this.isInWindow(row)) : changes;
    const identity = key ?? columns.map(({ name }) => name);
    for (const { _op: op, ...row } of sent) {
      const at = this.rows.findIndex((old) => identity.every((name) => old[name] === row[name]));
      const [old] = at >= 0 && (key || op) ? this.rows.splice(at, 1) : [];
      if (op === 'update' ? old : !op && this.isInWindow(row)) this.rows.push({ ...old, ...row });
    }
    return sent;
  }

  moveClock(time: number): void {
    this.clock = Math.max(this.clock, time);
    this.rows = this.rows.filter((row) => this.isInWindow(row));
  }

  private isInWindow(row: Row): boolean {
    const { window } = this.table;
    if (!window) return true;
    const sliceOf = (time: number) => Math.floor(time / window.sliceMs);
    return sliceOf(Date.parse(row.at as string)) > sliceOf(this.clock) - window.slices;
  }
}
