/** A private DuckDB in memory that holds copies of tables and computes views from their SQL. */
import {
  DOUBLE,
  type DuckDBConnection,
  DuckDBInstance,
  type DuckDBListValue,
  DuckDBScalarFunction,
  type DuckDBType,
  type DuckDBValue,
  LIST,
  VARCHAR,
} from '@duckdb/node-api';
import { Refusal } from '../rows/refusal.js';
import type { Column, SqlType, TableSchema, Value } from '../rows/types.js';
import { valueAs } from '../rows/values.js';
import type { Catalog, ViewSchema } from '../sql/plan.js';
import { bodyOf, parseStatements } from '../sql/syntax.js';
import { exactQuotient, exactSum } from './exact.js';
import { TIMESTAMP, widestType } from './terms.js';
import { type Rows, translateQuery } from './translate-query.js';

export interface WeightedRow {
  values: Value[];
  copies: number;
}

/** Rows a batch at a time. */
export type RowSource = AsyncIterable<WeightedRow[]> | Iterable<WeightedRow[]>;

/** A row that is not there as many times as it should be. */
export type RowDifference = { row: Record<string, Value>; expected: number; live: number };

const MAX_DIFFERENCES = 20;

const SETTINGS = {
  autoload_known_extensions: 'false',
  // Nothing may spill to a disk that erasure does not reach.
  temp_directory: '',
  memory_limit: '2GB',
  threads: '1',
  // Last, since it freezes the settings above.
  enable_external_access: 'false',
};

const PRELUDE = `
  SET integer_division = true;
  SET error_on_division_by_zero = false;
  SET scalar_subquery_error_on_multiple_rows = false; -- The test is volatile, which a window cannot be ordered by.
  CREATE MACRO finite(x) AS list_filter([x + 0], lambda v: isfinite(v))[1];`;

/** After a fault of its own, DuckDB refuses every later query. */
export const breaksReference = ({ message }: Error): boolean => /^(INTERNAL|FATAL) Error/.test(message);

export class Reference {
  private readonly relations = new Map<string, Rows>();

  private constructor(
    private readonly instance: DuckDBInstance,
    private readonly db: DuckDBConnection,
  ) {}

  static async open(): Promise<Reference> {
    const instance = await DuckDBInstance.create(':memory:', SETTINGS);
    const db = await instance.connect();
    const define = (
      name: string,
      parameterTypes: DuckDBType[],
      returnType: DuckDBType,
      compute: (...row: never[]) => DuckDBValue,
    ): void => {
      const mainFunction: Parameters<typeof DuckDBScalarFunction.create>[0]['mainFunction'] = (_, input, output) => {
        for (const [i, row] of input.getRows().entries())
          output.setItem(i, row.includes(null) ? null : compute(...(row as never[])));
        output.flush();
      };
      db.registerScalarFunction(
        DuckDBScalarFunction.create({ name, parameterTypes, returnType, mainFunction, specialHandling: true }),
      );
    };
    define('exact_quotient', [VARCHAR, VARCHAR, VARCHAR], VARCHAR, (a: string, b: string, scale: string) =>
      exactQuotient(a, b, Number(scale)),
    );
    define('exact_sum', [LIST(DOUBLE)], DOUBLE, ({ items }: DuckDBListValue) => {
      const terms = items.filter((item) => typeof item === 'number');
      const sum = exactSum(terms);
      return terms.length > 0 && Number.isFinite(sum) ? sum : null;
    });
    define('shown_double', [DOUBLE], VARCHAR, String);
    define('parsed_value', [VARCHAR, VARCHAR], VARCHAR, (text: string, type: string) => parsed(text, JSON.parse(type)));
    await db.run(PRELUDE);
    return new Reference(instance, db);
  }

  /** Replaces the table's rows. */
  async load(table: TableSchema, rows: RowSource): Promise<void> {
    const name = this.relations.get(table.name)?.sql ?? `r${this.relations.size}`;
    await this.fill(`${name}_rows`, table.columns, rows);
    const columns: Rows['columns'] = table.columns.map((column) => ({ ...column, sql: '' }));
    let slice = '';
    if (table.window) {
      const { sliceMs, timeColumn } = table.window;
      slice = `, time_bucket(to_milliseconds(${sliceMs}), c${timeColumn}::TIMESTAMP, TIMESTAMP '1970-01-01') AS c${columns.length}`;
      columns.push({ name: 'slice', type: TIMESTAMP, sql: '', hidden: true });
    }
    await this.db.run(
      `CREATE OR REPLACE VIEW ${name} AS SELECT * EXCLUDE (copies, copy)${slice} FROM (SELECT *, unnest(range(copies)) AS copy FROM ${name}_rows)`,
    );
    this.relations.set(table.name, { sql: name, columns });
  }

  /** The first differences between the view's SQL, over the tables that were loaded, and the rows given. */
  async compare(catalog: Catalog, view: ViewSchema, live: RowSource): Promise<RowDifference[]> {
    const { sql: name } = await this.define(catalog, view);
    const { columns } = view.plan;
    await this.fill('live', columns, live);
    const keys = columns.map((_, i) => `c${i}`);
    const result = await this.db.runAndReadAll(`
      SELECT sum(expected), sum(live), ${keys}
      FROM (SELECT 1 AS expected, 0 AS live, ${keys} FROM ${name} UNION ALL SELECT 0, copies, ${keys} FROM live)
      GROUP BY ${keys} HAVING sum(expected) <> sum(live) ORDER BY ${keys} LIMIT ${MAX_DIFFERENCES}`);
    return result.getRowsJson().map(([expected, found, ...values]) => ({
      row: Object.fromEntries(columns.map((column, i) => [column.name, values[i] as Value])),
      expected: Number(expected),
      live: Number(found),
    }));
  }

  close(): void {
    this.db.closeSync();
    this.instance.closeSync();
  }

  private async define(catalog: Catalog, view: ViewSchema): Promise<Rows> {
    const known = this.relations.get(view.name);
    if (known) return known;
    for (const used of catalog.views) if (view.dependsOn.includes(used.name)) await this.define(catalog, used);
    const [{ node }] = await parseStatements(view.query);
    const { sql, columns } = translateQuery({ relations: this.relations, outer: [] }, bodyOf('SelectStmt', node));
    const rows = {
      sql: `r${this.relations.size}`,
      columns: columns.map((column, i) => ({ ...column, name: view.plan.columns[i].name })),
    };
    await this.db.run(`CREATE VIEW ${rows.sql} AS ${sql}`);
    this.relations.set(view.name, rows);
    return rows;
  }

  private async fill(name: string, columns: Column[], source: RowSource): Promise<void> {
    await this.db.run(
      `CREATE OR REPLACE TABLE ${name} (${columns.map(({ type }, i) => `c${i} ${widestType(type)}`)}, copies BIGINT)`,
    );
    const appender = await this.db.createAppender(name);
    try {
      for await (const rows of source) {
        for (const { values, copies } of rows) {
          for (const value of [...values, copies])
            value === null ? appender.appendNull() : appender.appendVarchar(String(value));
          appender.endRow();
        }
      }
    } finally {
      appender.closeSync();
    }
  }
}

/** Text is read as the tables read it. */
function parsed(text: string, type: SqlType): string | null {
  try {
    return String(valueAs(type, text));
  } catch (error) {
    if (error instanceof Refusal) return null;
    throw error;
  }
}
