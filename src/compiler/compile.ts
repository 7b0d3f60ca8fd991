/** SQL → typed plan → sums of products → deltas, recursively → maps and triggers. This is the way in. */
import { namesUnder } from '../sql/dependencies.js';
import type { Catalog, ViewSchema } from '../sql/plan.js';
import type { Term } from './calculus.js';
import { reference } from './expression.js';
import { keyOfSum } from './keys.js';
import { Lowering } from './lower.js';
import { countingMap, mapsOf, type Program, type Stage } from './program.js';
import { MAX_JOINED } from './rules/helper-maps.js';
import { mayExpireInSteps, sliceFirst, slicingOfSum } from './rules/slices.js';
import { StageBuilder } from './stages.js';

/** No helper map joins more than `maxJoined` inputs. With 1, the deltas are of the first order. */
export function compile(view: ViewSchema, catalog: Catalog, maxJoined = MAX_JOINED): Program {
  const lowering = new Lowering(catalog);
  const terms = lowering.sumOf(view.plan);
  for (const { name, plan } of viewsUnder(view, catalog)) lowering.nameAfter(name, plan);

  const builder = new StageBuilder(maxJoined);
  const { columns } = view.plan;
  const key = keyOfSum(terms);
  const names = columns.map(({ name }) => name);
  const all = [...columns.keys()];

  const store = (): Term => {
    const slicing = slicingOfSum(terms, all);
    const order = sliceFirst(slicing, [...new Set([...(key ?? []), ...all])]);
    const input = builder.sum(`${view.name}_input`, terms, order, names, slicing);
    const groupWidth = key ? new Set(sliceFirst(slicing, key)).size : columns.length;
    const map = countingMap(view.name, input, { groupWidth });
    const stage = builder.add({
      kind: 'store',
      name: view.name,
      columns: input.columns,
      sliceOf: input.sliceOf,
      input,
      map,
    });
    const relation = builder.adopt({ kind: 'sum', name: view.name, terms, columns, keys: [], slicing }, stage, order);
    const references = columns.map((column, index) => reference(index, column));
    return {
      sign: 1,
      atoms: [{ relation, variables: all, computed: [] }],
      conditions: [],
      columns: references,
      values: [[]],
    };
  };

  const parts = (terms.every(projectsOneMap) ? terms : [store()]).map((term): Program['parts'][number] => {
    const projection = builder.sum(view.name, [term], all, names, null);
    const stored = projection.triggers[0].input;
    if (!('map' in stored)) throw new Error(`stage ${stored.name} stores nothing to project`);
    return { stored, projection };
  });
  const stages = builder.stages.filter((stage) => !parts.some(({ projection }) => projection === stage));
  makeNamesUnique(stages);
  return { view: view.name, columns, key, stages, parts, expiresInSteps: mayExpireInSteps(stages) };
}

const projectsOneMap = ({ sign, atoms }: Term): boolean =>
  sign > 0 && atoms.length === 1 && (atoms[0].relation.kind === 'aggregate' || atoms[0].relation.kind === 'top');

/** In order of creation, so that a relation takes the name of the view that defines it. */
function viewsUnder(view: ViewSchema, catalog: Catalog): ViewSchema[] {
  const named = namesUnder(catalog, [view.name, ...view.dependsOn]);
  return catalog.views.filter(({ name }) => named.has(name));
}

function makeNamesUnique(stages: Stage[]): void {
  for (const items of [stages, stages.flatMap(mapsOf)]) {
    const taken = new Set<string>();
    for (const item of items) {
      const { name } = item;
      for (let number = 2; taken.has(item.name); number++) item.name = `${name}${number}`;
      taken.add(item.name);
    }
  }
}
