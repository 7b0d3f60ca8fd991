/**
 * Slices as partitions. Where all the sliced inputs of a term are equated on the slice, one slice's
 * rows never meet another's. Maps keyed by the slice are then dropped whole when it expires, and only
 * sums over slices have its share subtracted. Any other term takes expiring rows as plain deletes.
 */
import type { TableSchema } from '../../rows/types.js';
import type { Atom, Slicing, Term } from '../calculus.js';
import { type Variable, variableOf } from '../expression.js';
import type { Stage } from '../program.js';

export interface Alignment {
  table: TableSchema;
  variable: Variable;
}

export const isSliced = (atom: Atom): boolean => atom.relation.slicing !== null;

/** The one slice variable of these atoms, if they have just one. */
export function alignmentOf(atoms: Atom[]): Alignment | null {
  const [first, ...others] = atoms.flatMap(({ relation: { slicing }, variables }) =>
    slicing ? [{ table: slicing.table, variable: variables[slicing.column] }] : [],
  );
  if (!first) return null;
  return others.every(({ table, variable }) => table === first.table && variable === first.variable) ? first : null;
}

/** Which of the `candidates` columns, if any, is the slice in every term. */
export function slicingOfSum(terms: Term[], candidates: number[]): Slicing | null {
  const alignments = terms.map(({ atoms }) => alignmentOf(atoms));
  const table = alignments[0]?.table;
  const column = candidates.find((candidate) =>
    terms.every((term, index) => {
      const alignment = alignments[index];
      return alignment && alignment.table === table && variableOf(term.columns[candidate]) === alignment.variable;
    }),
  );
  return table && column !== undefined ? { table, column } : null;
}

/** Puts the slice column first, where maps and stages keep it. */
export function sliceFirst(slicing: Slicing | null, columns: number[]): number[] {
  return slicing ? [slicing.column, ...columns.filter((column) => column !== slicing.column)] : columns;
}

/**
 * A slice is subtracted in steps, to bound memory, unless a half-subtracted slice could be seen: by a
 * term that subtracts, whose counts might turn negative, or by a join with something that the steps change.
 */
export function mayExpireInSteps(stages: Stage[]): boolean {
  const windowed = new Set<Stage>();
  for (const stage of stages) {
    const inputs =
      stage.kind === 'sum' ? stage.triggers.map(({ input }) => input) : 'input' in stage ? [stage.input] : [];
    if (stage.sliceOf || stage.kind === 'ranking' || inputs.some((input) => windowed.has(input))) windowed.add(stage);
    if (stage.kind !== 'sum' || !inputs.some(({ sliceOf }) => sliceOf)) continue;
    const statements = stage.triggers.flatMap((trigger) => trigger.statements);
    if (statements.some(({ onExpiry, sign, gather }) => onExpiry && (gather?.sign ?? sign) < 0)) return false;
    if (inputs.some((input) => !input.sliceOf && windowed.has(input))) return false;
  }
  return true;
}
