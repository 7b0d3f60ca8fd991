import type { Rows } from '../rows.js';
import { mergeRuns } from './merge.js';
import { MAX_RUNS } from './merge-policy.js';
import type { Pager, Resident } from './pager.js';
import { entriesOf, type Run } from './run.js';

/** One partition's runs. Later ones lie over earlier ones, and merging keeps them few. */
export class RunStack {
  runs: Run[] = [];
  isMerging = false;

  constructor(
    private readonly owner: Resident,
    private readonly pager: Pager,
  ) {}

  get entries(): number {
    return entriesOf(this.runs);
  }

  /** Fills `rows` with the group whose key is at `source[at]`. Returns false if it has had to request blocks instead. */
  read(source: Float64Array, at: number, rows: Rows): boolean {
    let waits = false;
    rows.count = 0;
    for (let index = this.runs.length - 1; index >= 0; index--) {
      const run = this.runs[index];
      const number = run.blocksBefore(source, at, run.shape.groupWidth, true) - 1;
      if (number < 0) continue;
      const block = run.blocks[number];
      if (!block) {
        this.pager.request(run, number);
        waits = true;
        continue;
      }
      const group = block.findGroup(source, at);
      if (group < 0) continue;
      if (!waits) block.appendRows(group, group + 1, rows);
      if (!block.isPatch(group)) break;
    }
    return !waits;
  }

  /** `old` are neighbours. If there are none, `run` goes on top. */
  replace(old: Run[], run?: Run): void {
    const kept = run?.blockCount ? [run] : [];
    const from = old.length > 0 ? this.runs.indexOf(old[0]) : this.runs.length;
    for (const gone of this.runs.splice(from, old.length, ...kept)) this.pager.runs.discard(gone);
    for (const added of kept) this.pager.runs.save(added);
    this.pager.use(this.owner);
  }

  /** Makes one run of those from `from` on. */
  async mergeNow(from: number): Promise<void> {
    const runs = this.runs.slice(from);
    if (runs.length > 1) this.replace(runs, await mergeRuns(this.pager, runs, from > 0));
  }

  /** Commits wait for it only if the packer has fallen behind. A merge that fails or is overtaken changes nothing. */
  async mergeSoon(from: number): Promise<void> {
    if (from >= this.runs.length - 1) return;
    if (this.runs.length > MAX_RUNS) return this.mergeNow(from);
    if (this.isMerging) return;
    const runs = this.runs.slice(from);
    const merging = this.pager.packer.merge(runs, from > 0);
    if (!merging) return this.mergeNow(from);
    this.isMerging = true;
    this.pager.whenMade(this.owner, merging, (merged) => {
      this.isMerging = false;
      if (merged && runs.every((run) => this.runs.includes(run))) this.replace(runs, merged);
    });
  }
}
