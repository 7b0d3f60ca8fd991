/** Assembles a term's statements into one trigger for each of its atoms. */
import { type Atom, columnOf, type Term, variablesOf } from './calculus.js';
import { Differentiation } from './deltas.js';
import { primed, type Variable, variablesIn } from './expression.js';
import { hasKeyIn } from './keys.js';
import type { MapSpec, Statement, Stream, Trigger } from './program.js';

export function triggersOf(
  term: Term,
  streamOf: (atom: Atom) => Stream,
  maxJoined: number,
): { triggers: Trigger[]; maps: MapSpec[] } {
  // Only the first atom can lend its stage's map, so a few that have one are tried there.
  const lends = ({ relation }: Atom): boolean => relation.kind === 'aggregate' || relation.kind === 'top';
  const { maps, statements } = [term.atoms[0], ...term.atoms.slice(1).filter(lends).slice(0, 3)]
    .map((first) => new Differentiation({ ...term, atoms: [...new Set([first, ...term.atoms])] }, streamOf, maxJoined))
    .reduce((best, other) => (other.maps.length < best.maps.length ? other : best));
  const names = namesOf(term.atoms);
  return { maps, triggers: [...statements].map(([atom, list]) => triggerOn(atom, streamOf(atom), list, names)) };
}

function triggerOn(atom: Atom, stream: Stream, statements: Statement[], names: Trigger['names']): Trigger {
  const read = new Set(statements.flatMap((statement) => variablesReadBy(statement.gather ?? statement)));
  for (const { variable, value } of atom.computed.toReversed()) {
    if (read.has(variable)) for (const operand of variablesIn([value])) read.add(operand);
  }
  const binds = atom.variables.flatMap((variable, column) =>
    read.has(variable) ? [{ variable, offset: stream.offsets[column] }] : [],
  );
  const payload =
    stream.stage.columns.length - (stream.stage.sliceOf && !binds.some(({ offset }) => offset === 0) ? 1 : 0);
  const joins = statements.some(({ steps }) => steps.length > 0);
  return {
    input: stream.stage,
    binds,
    computed: atom.computed.filter(({ variable }) => read.has(variable)),
    nets: binds.length < payload && hasKeyIn(atom, read) && (joins || atom.relation.kind === 'top'),
    statements,
    names,
  };
}

function variablesReadBy({ conditions, steps, columns, values }: Statement): Variable[] {
  const expressions = [
    ...conditions,
    ...columns,
    ...values.flatMap((value) => value?.factors ?? []),
    ...steps.flatMap((step) => [...step.conditions, ...(step.range ? [step.range.limit] : [])]),
  ];
  return [
    ...variablesIn(expressions),
    ...steps.flatMap(({ lookup }) => lookup.filter((variable) => variable !== null)),
  ];
}

function namesOf(atoms: Atom[]): Trigger['names'] {
  const variables = [...variablesOf(atoms)];
  const names = primed(variables.map((variable) => columnOf(atoms, variable).name));
  return Object.fromEntries(variables.map((variable, index) => [variable, names[index]]));
}
