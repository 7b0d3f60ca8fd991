/** INSERT, UPDATE and DELETE. They are worked out into plain batches first, so a request that fails has changed nothing. */
import { rowFunction } from '../compiler/codegen/expressions.js';
import { flatten, operandsOf, variableOf, variablesIn } from '../compiler/expression.js';
import { type Batch, Op } from '../rows/batch.js';
import { Refusal } from '../rows/refusal.js';
import { TextPool } from '../rows/text-pool.js';
import { refuseFuture } from '../rows/time.js';
import { handleOf, idOfHandle, isExact, isHandle, NULL, type TableSchema } from '../rows/types.js';
import type { Linker, RowFunction } from '../runtime/linker.js';
import type { Expression, Modification } from '../sql/plan.js';
import { rowsWhere } from './reader.js';
import { type VersionTest, versionTest } from './row-editor.js';
import type { State } from './state.js';

const MAX_MODIFIED_ROWS = 500_000;
const MAX_MODIFIED_CELLS = 16_000_000;
const NO_ROW = new Float64Array(0);

export async function batchesOf(state: State, modifications: Modification[], now: number): Promise<Batch[]> {
  const linker = state.linker();
  const drafts = new Map<string, Draft>();
  try {
    for (const modification of modifications) {
      const draft =
        drafts.get(modification.table) ?? new Draft(state, state.table(modification.table).schema, linker, now);
      drafts.set(modification.table, draft);
      await draft.run(modification);
    }
    return [...drafts.values()].map((draft) => draft.toBatch());
  } finally {
    linker.release();
  }
}

/** One table, as the request's statements so far have left it. */
class Draft {
  private readonly steps: { op: Op; row: Float64Array }[] = [];
  /** By key. With a primary key, `copies` replaces what is stored; without, it adds to it. */
  private readonly changed = new Map<string, { row: Float64Array; copies: number }>();
  private readonly key: number[];
  private readonly isOlder: VersionTest;

  constructor(
    private readonly state: State,
    private readonly table: TableSchema,
    private readonly linker: Linker,
    private readonly now: number,
  ) {
    this.key = table.primaryKey ?? [...table.columns.keys()];
    this.isOlder = versionTest(table, (column) => column, linker);
  }

  async run(modification: Modification): Promise<void> {
    if (modification.kind === 'insert') {
      for (const values of modification.rows) {
        const row = Float64Array.from(values, (value, column) => this.assignment(column, value)(NO_ROW, 0));
        if (!(await this.isStale(row))) this.step(Op.upsert, row);
      }
      return;
    }
    const { where } = modification;
    const test = where && this.evaluator(where);
    const rows = await this.rowsWhere(this.equalitiesIn(where), (row) => !test || test(row, 0) === 1);
    for (const row of rows) this.step(Op.delete, row);
    if (modification.kind === 'delete') return;

    const assignments = modification.set.map(({ column, value }) => ({
      column,
      assign: this.assignment(column, value),
    }));
    const changesKey = assignments.some(({ column }) => this.table.primaryKey?.includes(column));
    for (const old of rows) {
      const row = old.slice();
      for (const { column, assign } of assignments) row[column] = assign(old, 0);
      if (changesKey && (await this.rowsWithKeyOf(row)).length > 0) {
        throw new Refusal('conflict', `The update would give two rows of ${this.table.name} the same primary key.`);
      }
      const timeColumn = this.table.window?.timeColumn;
      this.step(timeColumn !== undefined && row[timeColumn] === old[timeColumn] ? Op.rewrite : Op.upsert, row);
    }
  }

  toBatch(): Batch {
    const { steps, table } = this;
    const texts = new TextPool();
    const local = (id: number): number => texts.internText(this.state.dictionary.pool.text(id));
    const columns = table.columns.map(({ type }, column) =>
      Float64Array.from(steps, ({ row }) => {
        const word = row[column];
        if (type.kind === 'text') return word === NULL ? word : local(word);
        return isExact(type) && isHandle(word) ? handleOf(local(idOfHandle(word))) : word;
      }),
    );
    return {
      table: table.name,
      count: steps.length,
      columns,
      ops: Uint8Array.from(steps, ({ op }) => op),
      texts: texts.toTexts(),
    };
  }

  private rowsWithKeyOf(row: Float64Array): Promise<Float64Array[]> {
    return this.rowsWhere(new Map(this.key.map((column) => [column, row[column]])), () => true);
  }

  private async isStale(row: Float64Array): Promise<boolean> {
    if (this.table.versionColumn === null) return false;
    const [stored] = await this.rowsWithKeyOf(row);
    return stored !== undefined && this.isOlder(row, 0, stored, 0);
  }

  private step(op: Op, row: Float64Array): void {
    this.refuseBeyondLimit(this.steps.push({ op, row }) / 2);
    const key = this.keyOf(row);
    const isDelete = op === Op.delete;
    const copies = this.table.primaryKey
      ? Number(!isDelete)
      : (this.changed.get(key)?.copies ?? 0) + (isDelete ? -1 : 1);
    this.changed.set(key, { row, copies });
  }

  private async rowsWhere(equals: Map<number, number>, test: (row: Float64Array) => boolean): Promise<Float64Array[]> {
    const { changed, table } = this;
    const found: Float64Array[] = [];
    const take = (row: Float64Array, copies: number): void => {
      if (copies > 0 && test(row)) for (let copy = 0; copy < copies; copy++) this.refuseBeyondLimit(found.push(row));
    };
    for await (const row of rowsWhere(this.state, table.name, equals)) {
      const change = changed.size > 0 ? changed.get(this.keyOf(row)) : undefined;
      if (!change || !table.primaryKey) take(row, row[table.columns.length] + Math.min(0, change?.copies ?? 0));
    }
    const isLookup = this.key.every((column) => equals.has(column));
    const candidates = isLookup ? [changed.get(this.key.map((column) => equals.get(column)).join())] : changed.values();
    for (const change of candidates) if (change) take(change.row, change.copies);
    return found;
  }

  /** The `column = constant` parts of a condition, which make it a lookup. */
  private equalitiesIn(where: Expression | null): Map<number, number> {
    const equals = new Map<number, number>();
    for (const sides of (where ? flatten(where, 'and') : []).map((part) => operandsOf(part, '=') ?? [])) {
      const column = sides.map(variableOf).find((variable) => variable !== null);
      const constant = sides.find((side) => variablesIn([side]).length === 0);
      if (column !== undefined && constant) equals.set(column, this.evaluator(constant)(NO_ROW, 0));
    }
    return equals;
  }

  private assignment(column: number, value: Expression): RowFunction {
    const { table } = this;
    const { name, type, nullable } = table.columns[column];
    const evaluate = this.evaluator(value);
    const [uncast] = operandsOf(value, 'cast') ?? [];
    const evaluateUncast = uncast && this.evaluator(uncast);
    const refuse = (cause: string): never => {
      throw new Refusal('invalid', `column ${name} of ${table.name}: ${cause}`, { column: name });
    };
    return (row, at) => {
      const word = evaluate(row, at);
      if (word === NULL && evaluateUncast && evaluateUncast(row, at) !== NULL)
        refuse('the value does not fit its type');
      if (word === NULL && !nullable) refuse('it may not be NULL');
      const isId = type.kind === 'text' && table.primaryKey?.includes(column);
      if (isId && this.state.dictionary.pool.lengths[word] === 0) refuse('an id may not be empty');
      if (column === table.window?.timeColumn) refuseFuture(word, this.now);
      return word;
    };
  }

  private evaluator(expression: Expression): RowFunction {
    if (expression.kind === 'literal') {
      const word = this.linker.wordOf(expression);
      return () => word;
    }
    const evaluate = this.linker.link<RowFunction>(rowFunction(expression));
    return (row, at) => this.linker.dictionary.transiently(() => evaluate(row, at));
  }

  private keyOf(row: Float64Array): string {
    return this.key.map((column) => row[column]).join();
  }

  private refuseBeyondLimit(rows: number): void {
    const limit = Math.min(MAX_MODIFIED_ROWS, Math.floor(MAX_MODIFIED_CELLS / this.table.columns.length));
    if (rows > limit) {
      throw new Refusal('too-large', `One request may change ${limit} rows of ${this.table.name}. Narrow its WHERE.`);
    }
  }
}
