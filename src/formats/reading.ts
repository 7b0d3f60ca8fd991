import type { TimeOptions } from '../rows/time.js';
import type { TableSchema } from '../rows/types.js';

/** The reading flags, as the user wrote them. */
export interface ReadingOptions extends TimeOptions {
  /** Where columns come from, by name or position: `no=imsi,ct=#2`. */
  columns?: string;
  /** The size in degrees of the cells that `lat` and `lon` fall into, which become `lac` and `ci`. */
  grid?: string;
}

/** A table's own reading options. A flag that is given takes the place of its option. */
export function readingOf({ options }: TableSchema, flags: ReadingOptions = {}): ReadingOptions {
  return {
    columns: flags.columns ?? options.columns,
    timeFormat: flags.timeFormat ?? options.time_format,
    timeZone: flags.timeZone ?? options.time_zone,
    grid: flags.grid ?? options.grid,
  };
}
