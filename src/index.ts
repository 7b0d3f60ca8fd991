/**
 * cotrail inside a Node program:
 *
 *     const cotrail = await open('./data');
 *     await cotrail.watch('alice');
 *     cotrail.subscribe('alice', (document) => console.log(document.top));
 *     await cotrail.send('locations', [{ no: 'alice', ct: new Date(), lac: '1', ci: '7' }]);
 *     await cotrail.close();
 */
import { EventEmitter } from 'node:events';
import type { Counts } from './engine/status.js';
import { batchOf } from './formats/objects.js';
import { quoted } from './rows/quoted.js';
import { Refusal } from './rows/refusal.js';
import type { Idempotent, Row, Service, ServiceOptions, TopDocument, ViewQuery } from './service/api.js';
import { openService } from './service/open.js';

export type { Counts, EngineStatus } from './engine/status.js';
export { Refusal, type RefusalKind } from './rows/refusal.js';
export type { Value } from './rows/types.js';
export type * from './service/api.js';

export interface Cotrail extends Service {
  /**
   * Applies rows in order, all or none, and resolves once they are durable and visible. A row may have an `_op` of
   * `delete` or `update`. A time may be a Date, or any spelling that the server takes.
   */
  send(table: string, rows: readonly object[], options?: Idempotent): Promise<Counts>;
  /** Calls `listener` with the object's top document now, if it is watched, and with each new one. Returns the way to stop. */
  subscribe(no: string, listener: (document: TopDocument) => void): () => void;
  /** A materialized view's rows, all at once. */
  rows(view: string, query?: ViewQuery): Promise<Row[]>;
}

/** Opens a data folder, or makes it. The program will not end until `close` is called. */
export async function open(data: string, options: Omit<ServiceOptions, 'data'> = {}): Promise<Cotrail> {
  const service = await openService({ ...options, data });
  const documents = new EventEmitter().setMaxListeners(0);
  service.onTop((changed) => {
    for (const no of changed) {
      const document = documents.listenerCount(`top ${no}`) > 0 && service.top(no);
      if (document) documents.emit(`top ${no}`, document);
    }
  });
  const conveniences: Omit<Cotrail, keyof Service> = {
    async send(name, rows, options) {
      const table = service.catalog.tables.find((candidate) => candidate.name === name);
      if (!table) throw new Refusal('not-found', `there is no table ${quoted(name)}`);
      return service.write([batchOf(table, rows)], options);
    },
    subscribe(no, listener) {
      const document = service.top(no);
      if (document) listener(document);
      // With the prefix, no id is one of the events that an emitter treats specially.
      documents.on(`top ${no}`, listener);
      return () => void documents.off(`top ${no}`, listener);
    },
    async rows(view, query = {}) {
      const rows: Row[] = [];
      for await (const page of (await service.viewRows(view, query)).pages) rows.push(...page);
      return rows;
    },
  };
  return Object.assign(service, conveniences);
}
