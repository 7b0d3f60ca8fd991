export const MAX_SQL_BYTES = 1 << 20;
/** Levels of the syntax tree. A chain of n additions or n UNIONs is n levels deep. */
export const MAX_NESTING = 200;
/** A CUBE of 8 columns. */
export const MAX_GROUPING_SETS = 256;
/** Operators, columns and expression nodes, counted as a tree once views and CTEs are inlined. */
export const MAX_PLAN_SIZE = 100_000;
export const MAX_PLAN_DEPTH = 600;
/** Each input's trigger walks all the others, so the work of compiling a join grows steeply. */
export const MAX_JOIN_INPUTS = 48;
/** The sizes of all the plans of one request. */
export const MAX_REQUEST_PLAN_SIZE = 500_000;
export const MAX_RELATIONS = 1000;
export const MAX_COLUMNS = 1600;
export const MAX_DECIMAL_PRECISION = 38;
/** The scales of factors add up, so a computed scale needs a bound of its own. */
export const MAX_COMPUTED_SCALE = 100;
/** A year of five-minute slices, and a little more. */
export const MAX_SLICES = 131_072;
