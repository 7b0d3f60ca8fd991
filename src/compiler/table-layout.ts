/** How a table's rows are laid out, in its map and in the changes that it emits. */
import type { Column, TableSchema } from '../rows/types.js';
import { countingMap, type MapSpec } from './program.js';

export interface TableLayout {
  map: MapSpec;
  /** The offset of each declared column, then of the slice. */
  offsets: number[];
}

const SLICE: Column = { name: 'slice', type: { kind: 'timestamp' }, nullable: false };

export function layoutOf(table: TableSchema): TableLayout {
  const { window, primaryKey } = table;
  const declared = [...table.columns.keys()];
  const slice = window ? [declared.length] : [];
  const key = primaryKey ?? declared;
  const leading = key.filter((column) => column !== window?.timeColumn).slice(0, 1);
  const order = [...new Set([...slice, ...leading, ...key, ...declared])];
  const keyWidth = slice.length + key.length;
  // A slice's rows for one entity are read and packed together. Without a window that group has no bound.
  const groupWidth = window && primaryKey ? 1 + leading.length : keyWidth;
  const columns = order.map((column): Column => {
    const { name, type, nullable } = table.columns[column] ?? SLICE;
    return { name, type, nullable };
  });
  return {
    map: countingMap(table.name, { columns, sliceOf: window && table.name }, { keyWidth, groupWidth }),
    offsets: [...declared, ...slice].map((column) => order.indexOf(column)),
  };
}
