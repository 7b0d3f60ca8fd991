import { statementFunction } from '../../compiler/codegen/statement.js';
import type { StageOf, Statement, Trigger } from '../../compiler/program.js';
import type { StoredMap } from '../maps/stored-map.js';
import { Rows } from '../rows.js';
import { GroupReader } from './group-reader.js';
import type { Operator, Wiring } from './operator.js';

type StatementFunction = (changes: Rows, out: Rows, missed: Rows, readers: GroupReader[]) => void;

interface LinkedStatement {
  statement: Statement;
  run: StatementFunction;
  readers: GroupReader[];
  target: { map: StoredMap; rows: Rows } | null;
  gather: LinkedStatement | undefined;
}

/** Runs the generated triggers of a linear stage. */
export class Sum implements Operator {
  output: Rows;
  private readonly triggers: { trigger: Trigger; input: Operator; statements: LinkedStatement[] }[];

  constructor(
    private readonly stage: StageOf<'sum'>,
    private readonly wiring: Wiring,
  ) {
    this.output = new Rows(stage.columns.length + stage.valueCount);
    this.triggers = stage.triggers.map((trigger) => ({
      trigger,
      input: wiring.operator(trigger.input),
      statements: trigger.statements.map((statement) => this.link(trigger, statement)),
    }));
  }

  async run(): Promise<void> {
    for (const { trigger, input, statements } of this.triggers) {
      if (input.output.count === 0) continue;
      const changes = trigger.nets
        ? this.wiring.netted(
            trigger.input,
            trigger.binds.map(({ offset }) => offset),
          )
        : input.output;
      for (const statement of statements)
        await this.execute(statement, changes, this.output, this.wiring.pager.passWords);
    }
  }

  expire(table: string): Promise<void> {
    // A sliced output is not told of expiry: its consumers drop the slice too, or ask for it.
    return this.retract(table, this.output, ({ target }) => target !== null || this.stage.sliceOf === null);
  }

  async expired(): Promise<Rows> {
    const out = new Rows(this.output.width);
    await this.retract(this.stage.sliceOf, out, ({ target }) => target === null);
    return out;
  }

  /** Runs a stage that joins nothing, and so never waits, over any rows of its input. */
  project(rows: Rows, out: Rows): void {
    this.triggers[0].statements[0].run(rows, out, out, []);
  }

  private async retract(
    table: string | null,
    out: Rows,
    isWanted: (statement: LinkedStatement) => boolean,
  ): Promise<void> {
    for (const { trigger, statements } of this.triggers) {
      if (trigger.input.sliceOf !== table) continue;
      for (const linked of statements.filter((other) => other.statement.onExpiry && isWanted(other))) {
        await this.execute(linked, await this.wiring.expired(trigger.input), out);
      }
    }
  }

  private async execute(
    { run, readers, target, gather }: LinkedStatement,
    changes: Rows,
    out: Rows,
    maxWords = Number.POSITIVE_INFINITY,
  ): Promise<void> {
    const into = target?.rows ?? out;
    into.maxWords = maxWords;
    if (gather) await this.execute(gather, changes, out);
    const batch = gather?.target?.map;
    for (let pending = batch?.groupKeys() ?? changes; pending.count > 0;) {
      const missed = new Rows(pending.width, 0);
      run(pending, into, missed, readers);
      if (missed.count > 0) await this.wiring.pager.fetch();
      pending = missed;
    }
    for (const reader of readers) reader.release();
    batch?.dropAll();
    if (!target?.rows.count) return;
    await target.map.add(target.rows);
    target.rows.clear();
  }

  private link(trigger: Trigger, statement: Statement): LinkedStatement {
    const { linker } = this.wiring;
    const { target, steps, columns, values } = statement;
    return {
      statement,
      gather: statement.gather && this.link(trigger, statement.gather),
      run: linker.link(statementFunction(trigger, statement)),
      readers: steps.map((step) => new GroupReader(step, this.wiring.map(step.map), linker)),
      target: target && { map: this.wiring.map(target), rows: new Rows(columns.length + values.length) },
    };
  }
}
