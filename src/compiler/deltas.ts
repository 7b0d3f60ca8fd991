/**
 * Recursive differentiation. The delta of a term in one atom is the rest of the term, with the changed
 * row's values as parameters. That rest falls into independent parts. Each part becomes a map, which
 * is itself a smaller term and is differentiated in turn, until no atom is left.
 */
import type { Expression } from '../sql/plan.js';
import { type Atom, columnOf, components, factorsOf, referenceTo, type Term, variablesOf } from './calculus.js';
import { positionIn, readsOnly, type Variable, variablesIn } from './expression.js';
import { isKey } from './keys.js';
import {
  countingMap,
  type MapSpec,
  type Statement,
  type Step,
  type Stream,
  type Summand,
  valueNames,
} from './program.js';
import { isWorthStoring } from './rules/helper-maps.js';
import { asRange, gatherChanges } from './rules/prefix-sums.js';
import { borrowedStep } from './rules/shared-maps.js';
import { type Alignment, alignmentOf, isSliced } from './rules/slices.js';

/** What a statement has yet to account for. */
interface Remainder {
  atoms: Atom[];
  bound: Set<Variable>;
  conditions: Expression[];
  /** For each value, the factors that no map has summed. */
  factors: (Expression[] | null)[];
}

export class Differentiation {
  readonly maps: MapSpec[] = [];
  readonly statements = new Map<Atom, Statement[]>();
  private readonly mapsBySignature = new Map<string, MapSpec>();
  private readonly alignment: Alignment | null;

  /** The triggers will run in the order of `term.atoms`. */
  constructor(
    private readonly term: Term,
    private readonly streamOf: (atom: Atom) => Stream,
    private readonly maxJoined: number,
  ) {
    this.alignment = alignmentOf(term.atoms);
    for (const atom of term.atoms) this.statements.set(atom, []);
    this.maintain(term, null);
  }

  private maintain(query: Term, target: MapSpec | null): void {
    for (const atom of query.atoms) {
      // A slice's share is subtracted once, through one atom. Without alignment, expiry is a change like any other.
      const carriesShare = !target?.sliceOf && atom === query.atoms.find(isSliced);
      const onExpiry = this.alignment ? carriesShare : isSliced(atom);
      const statement = { ...this.deltaIn(atom, query), target, onExpiry, sign: query.sign, columns: query.columns };
      this.statements.get(atom)?.push(gatherChanges(statement, variablesOf([atom])));
    }
  }

  private deltaIn(changed: Atom, query: Term): Pick<Statement, 'conditions' | 'steps' | 'values'> {
    const rest: Remainder = {
      atoms: query.atoms.filter((atom) => atom !== changed),
      bound: variablesOf([changed]),
      conditions: query.conditions,
      factors: query.values,
    };
    const conditions = takeReadyConditions(rest);
    const offsets = query.values.map((): Summand['offsets'] => []);
    const steps: Step[] = [];
    while (rest.atoms.length > 0) {
      const part = this.nextPart(query, rest);
      const { step, valueOffsets } = this.stepOver(part, query, rest);
      for (const [value, offset] of valueOffsets.entries()) offsets[value].push(offset);
      rest.atoms = rest.atoms.filter((atom) => !part.includes(atom));
      for (const { variable } of step.binds) rest.bound.add(variable);
      steps.push({ ...step, conditions: takeReadyConditions(rest) });
    }
    const values = rest.factors.map((factors, value) => factors && { factors, offsets: offsets[value] });
    return { conditions, steps, values };
  }

  /** Lookups by key go first, then joins on anything, and products last. */
  private nextPart(query: Term, rest: Remainder): Atom[] {
    const links = rest.conditions.map((condition) => variablesIn([condition]));
    const parts = components(rest.atoms, links, rest.bound).flatMap((part) => {
      const { parameters, results } = keysOf(part, query, rest);
      return isWorthStoring(part, [...parameters, ...results], this.maxJoined) ? [part] : part.map((atom) => [atom]);
    });
    const costOf = (part: Atom[]): number => {
      const { parameters, results } = keysOf(part, query, rest);
      if (results.length === 0 || isKey(part, parameters)) return 0;
      const narrowing = parameters.filter((variable) => variable !== this.alignment?.variable);
      return narrowing.length > 0 ? 1 : parameters.length > 0 ? 2 : 3;
    };
    return parts.reduce((best, part) => (costOf(part) < costOf(best) ? part : best));
  }

  private stepOver(part: Atom[], query: Term, rest: Remainder): { step: Step; valueOffsets: (number | null)[] } {
    const { parameters, results } = keysOf(part, query, rest);
    const sliceVariable = part.some(isSliced) ? this.alignment?.variable : undefined;
    const slice = [...parameters, ...results].filter((variable) => variable === sliceVariable);
    const group = [...new Set([...slice, ...parameters])];
    const keys = [...new Set([...group, ...results])];
    const lookup = group.map((variable) => (rest.bound.has(variable) ? variable : null));

    const mayBorrow = part.length === 1 && part[0] === this.term.atoms[0] && isSliced(part[0]) === slice.length > 0;
    const borrowed = mayBorrow && borrowedStep(part[0], this.streamOf(part[0]), group, keys, rest.bound);
    if (borrowed) return { step: borrowed, valueOffsets: rest.factors.map(() => null) };

    const own = variablesOf(part);
    const isSummedHere = (factor: Expression): boolean => readsOnly(factor, own) && !readsOnly(factor, rest.bound);
    const values: Expression[][] = [[]];
    const valueOffsets = rest.factors.map(
      (factors) => keys.length + positionIn(values, factors?.filter(isSummedHere) ?? []),
    );
    rest.factors = rest.factors.map((factors) => factors?.filter((factor) => !isSummedHere(factor)) ?? null);
    const conditions = query.conditions.filter((condition) => readsOnly(condition, own));
    rest.conditions = rest.conditions.filter((condition) => !conditions.includes(condition));

    const columns = keys.map((variable) => referenceTo(part, variable));
    const map = this.mapFor({ sign: 1, atoms: part, conditions, columns, values }, group.length, slice.length > 0);
    const binds = keys.flatMap((variable, offset) => (rest.bound.has(variable) ? [] : [{ variable, offset }]));
    const range = binds.length === 1 && !lookup.includes(null) ? takeRange(binds[0].variable, part, query, rest) : null;
    return { step: { map, lookup, binds: range ? [] : binds, range, conditions: [] }, valueOffsets };
  }

  /** Equal maps are shared. */
  private mapFor(query: Term, groupWidth: number, sliced: boolean): MapSpec {
    const atoms = query.atoms.map((atom) => this.term.atoms.indexOf(atom));
    const signature = JSON.stringify([{ ...query, atoms }, groupWidth]);
    const known = this.mapsBySignature.get(signature);
    if (known) return known;

    const columns = variablesIn(query.columns).map((variable) => columnOf(query.atoms, variable));
    const sliceOf = (sliced && this.alignment?.table.name) || null;
    const name = query.atoms.map(({ relation }) => relation.name).join('_x_');
    const values = valueNames(query.values);
    const isSet = values.length === 1 && isKey(query.atoms, variablesIn(query.columns));
    const map = { ...countingMap(`${name}_index`, { columns, sliceOf }, { groupWidth, values }), isSet };
    this.mapsBySignature.set(signature, map);
    this.maps.push(map);
    this.maintain(query, map);
    return map;
  }
}

function takeReadyConditions(rest: Remainder): Expression[] {
  const ready = rest.conditions.filter((condition) => readsOnly(condition, rest.bound));
  rest.conditions = rest.conditions.filter((condition) => !ready.includes(condition));
  return ready;
}

/** The variables of `part` that a lookup is given, and those that it must give back. The rest are summed away. */
function keysOf(part: Atom[], query: Term, rest: Remainder): { parameters: Variable[]; results: Variable[] } {
  const own = variablesOf(part);
  const needed = readBeyond(part, query, rest);
  return {
    parameters: [...own].filter((variable) => rest.bound.has(variable)),
    results: [...own].filter((variable) => !rest.bound.has(variable) && needed.has(variable)),
  };
}

function readBeyond(part: Atom[], query: Term, rest: Remainder): Set<Variable> {
  const own = variablesOf(part);
  const spanning = [...rest.conditions, ...factorsOf({ ...query, values: rest.factors })].filter(
    (expression) => !readsOnly(expression, own),
  );
  const joined = variablesOf(rest.atoms.filter((atom) => !part.includes(atom)));
  return new Set([...variablesIn([...query.columns, ...spanning]), ...joined]);
}

function takeRange(key: Variable, part: Atom[], query: Term, rest: Remainder): Step['range'] {
  for (const test of rest.conditions) {
    const range = asRange(test, key, rest.bound);
    const conditions = rest.conditions.filter((other) => other !== test);
    if (!range || readBeyond(part, query, { ...rest, conditions }).has(key)) continue;
    rest.conditions = conditions;
    return range;
  }
  return null;
}
