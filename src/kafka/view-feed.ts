import type { Row, Service } from '../service/api.js';
import type { Feed } from './outlet.js';
import type { Entry } from './owed.js';

type ToEntries = (deletes: Row[], inserts: Row[]) => Entry[];

const json = (row: Row): Buffer => Buffer.from(JSON.stringify(row));

/** A row that changes is one upsert, never a tombstone first, even when two rows swap keys. */
function byKey(columns: string[]): ToEntries {
  const keyOf = (row: Row): string => JSON.stringify(row, columns);
  return (deletes, inserts) => {
    const values = new Map<string, Buffer | null>();
    for (const row of deletes) values.set(keyOf(row), null);
    for (const row of inserts) values.set(keyOf(row), json(row));
    return Array.from(values, ([key, value]) => ({ key, value }));
  };
}

/** Where rows may repeat, the whole row is the key, and the value says how many there are. */
function byWholeRow(): ToEntries {
  const counts = new Map<string, number>();
  return (deletes, inserts) => {
    const changed = new Map<string, Row>();
    const count = (row: Row, step: number): void => {
      const key = JSON.stringify(row);
      counts.set(key, (counts.get(key) ?? 0) + step);
      changed.set(key, row);
    };
    for (const row of deletes) count(row, -1);
    for (const row of inserts) count(row, 1);
    return Array.from(changed, ([key, row]) => {
      const _count = counts.get(key) as number;
      if (_count === 0) counts.delete(key);
      return { key, value: _count === 0 ? null : json({ ...row, _count }) };
    });
  };
}

/** A materialized view's rows as JSON, under a JSON object of its key's columns. */
export const viewFeed = (service: Service, view: string, topic: string): Feed => ({
  origin: `view ${view}`,
  topic,
  async subscribe({ snapshot, change, end }) {
    const key = await service.viewKey(view);
    const toEntries = key ? byKey(key) : byWholeRow();
    return service.followView(view, (event) => {
      if (event.kind === 'snapshot') snapshot(toEntries([], event.rows));
      else if (event.kind === 'change') change(toEntries(event.deletes, event.inserts));
      else end();
    });
  },
});
