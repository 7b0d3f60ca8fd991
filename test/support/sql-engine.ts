/** An engine on a store in memory, driven by SQL and plain rows. */
import { Engine } from '../../src/engine/engine.js';
import { batchOf } from '../../src/formats/objects.js';
import type { Value } from '../../src/rows/types.js';
import type { WeightedRow } from '../../src/validation/reference.js';
import { validateViews } from '../../src/validation/views.js';
import { MemoryStore } from './memory-store.js';

const now = () => Date.UTC(2026, 0, 1);

export class SqlEngine {
  private constructor(
    public engine,
    private store: MemoryStore,
    private readonly memoryBytes: number,
  ) {}

  static async open(sql = '', memoryBytes = 1 << 28): Promise<SqlEngine> {
    const store = new MemoryStore();
    const opened = new SqlEngine(await Engine.open({ store, memoryBytes, now }), store, memoryBytes);
    if (sql) await opened.sql(sql);
    return opened;
  }

  sql(sql: string) {
    return this.engine.write([{ kind: 'sql', sql }]);
  }

  /** One write, of a batch for each table. */
  write(batches: Record<string, object[]>) {
    return this.engine.write(
      Object.entries(batches).map(([name, rows]) => {
        const table = this.engine.catalog.tables.find((candidate) => candidate.name === name);
        return { kind: 'rows', batch: batchOf(table, rows, now), history: true };
      }),
    );
  }

  moveClock(table: string, time: number) {
    return this.engine.write([{ kind: 'clock', table, time }]);
  }

  /** Loses power, and opens what had been synced. */
  async restart({ checkpoint }: { checkpoint: boolean }): Promise<void> {
    if (checkpoint) await this.engine.checkpoint();
    this.store = this.store.crash();
    this.engine = await Engine.open({ store: this.store, memoryBytes: this.memoryBytes, now });
  }

  async weightedRows(view: string): Promise<WeightedRow[]> {
    const { columns } = this.engine.catalog.views.find(({ name }) => name === view).plan;
    const snapshot = await this.engine.read((reader) => reader.snapshot([view]));
    const rows = [];
    for await (const chunk of snapshot.scan(view)) {
      for (let row = 0; row < chunk.count; row++) {
        const values = columns.map(({ type }, i) => snapshot.words.value(type, chunk.columns[i][row]));
        rows.push({ values, copies: chunk.weights[row] });
      }
    }
    snapshot.release();
    return rows;
  }

  /** In the order of their JSON. */
  async rows(view: string): Promise<Value[][]> {
    const lines = (await this.weightedRows(view)).flatMap(({ values, copies }) =>
      Array(copies).fill(JSON.stringify(values)),
    );
    return lines.sort().map((line) => JSON.parse(line));
  }

  /** `damage` may change the snapshot that the validation sees. */
  async validate(damage = (snapshot) => snapshot) {
    const { tables, views } = this.engine.catalog;
    const materialized = views.filter((view) => view.materialized).map(({ name }) => name);
    const snapshot = await this.engine.read((reader) =>
      reader.snapshot([...tables.map(({ name }) => name), ...materialized]),
    );
    try {
      return await validateViews(damage(snapshot), materialized);
    } finally {
      snapshot.release();
    }
  }
}
