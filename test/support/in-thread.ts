import { TopLists } from '../../src/collisions/top-lists.js';
import { batchOf } from '../../src/formats/objects.js';
import type { TableSchema } from '../../src/rows/types.js';
import type { Remote } from '../../src/runtime/threads.js';
import type { Row, ViewQuery, WriteOptions } from '../../src/service/api.js';
import { type Core, type CoreOptions, openCore } from '../../src/service/core.js';
import { createFacade } from '../../src/service/facade.js';
import type { Store } from '../../src/store/store.js';
import { MemoryStore } from './memory-store.js';

/** The whole service on the calling thread, on any store and any wall clock. Time passes only in `tick`. */
export async function serviceOn(store: Store = new MemoryStore(), options: CoreOptions = {}, now = Date.now) {
  const call = (async (method, parameters) => Reflect.apply(core[method], core, parameters)) as Remote<Core>;
  const { service, onEvent } = createFacade(call, new TopLists(), () => core.close());
  const core: Core = await openCore(store, options, now, onEvent);
  const tableNamed = (name: string) => service.catalog.tables.find((table) => table.name === name) as TableSchema;
  return Object.assign(service, {
    tick: core.tick,
    send: (table: string, rows: object[], options?: WriteOptions) =>
      service.write([batchOf(tableNamed(table), rows, now)], options),
    async rows(view: string, query: ViewQuery = {}) {
      const rows: Row[] = [];
      for await (const page of (await service.viewRows(view, query)).pages) rows.push(...page);
      return rows;
    },
  });
}

export type TestService = Awaited<ReturnType<typeof serviceOn>>;
