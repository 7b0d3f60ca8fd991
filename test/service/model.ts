/** What the service should hold, and random steps that change both it and the service. */
import type { TestService } from '../support/in-thread.js';
import { expectedTop, type Sighting, windowAt } from '../support/oracle.js';
import { type Dice, keyOf, OBJECTS, SLICE, START } from '../support/sightings.js';

export const WINDOW_SLICES = 6;
const VIEW = 'CREATE MATERIALIZED VIEW sightings AS SELECT no, count(*) AS n FROM locations GROUP BY no';

export class Model {
  clock = START;
  records = new Map<string, Sighting>();
  watches = new Map<string, number>();
  erased = new Set<string>();
  hasView = false;

  copy(): Model {
    return Object.assign(new Model(), structuredClone({ ...this }));
  }

  get window() {
    return windowAt(this.clock, SLICE, WINDOW_SLICES);
  }

  /** Everything that can be seen from outside. */
  shown() {
    const kept = [...this.records.values()].filter((record) => record.ct >= this.window.from);
    const topOf = (no: string, maxMismatches: number) => expectedTop(kept, no, { maxMismatches });
    const counts = OBJECTS.map((no) => [no, kept.filter((record) => record.no === no).length]).filter(([, n]) => n);
    return {
      until: this.window.until,
      records: kept.length,
      lists: Object.fromEntries([...this.watches].map(([no, bound]) => [no, { bound, top: topOf(no, bound) }])),
      view: this.hasView ? Object.fromEntries(counts) : null,
    };
  }
}

export async function shownBy(service: TestService) {
  const { document, records } = await service.scan('7');
  const hasView = service.catalog.views.some((view) => view.name === 'sightings');
  const lists = service
    .watches()
    .map(({ no, maxMismatches }) => [no, { bound: maxMismatches, top: service.top(no)?.top }]);
  return {
    until: Date.parse(document.window?.until ?? ''),
    records,
    lists: Object.fromEntries(lists),
    view: hasView ? Object.fromEntries((await service.rows('sightings')).map(({ no, n }) => [no, n])) : null,
  };
}

/** Running a step again, as a client does that got no answer, changes nothing more. */
export type Step = (service: TestService) => Promise<unknown>;

/** Applies a random step to the model, and returns the same step for the service. */
export function drawStep(dice: Dice, model: Model, idempotencyKey: string): Step {
  const once = { idempotencyKey };
  const roll = dice.below(100);
  const no = dice.pick(OBJECTS.slice(0, 8));
  if (roll < 58) {
    const rows = drawRows(dice, model);
    return (service) => service.send('locations', rows, once);
  }
  if (roll < 74) {
    const maxMismatches = dice.pick([0, 1, 2, 3, 20]);
    model.watches.set(no, maxMismatches);
    return dice.pick<Step>([
      (service) => service.watch(no, { maxMismatches }, once),
      (service) => service.send('watches', [{ no, max_mismatches: maxMismatches }], once),
      (service) => service.sql(`INSERT INTO watches VALUES ('${no}', ${maxMismatches}, 'by SQL')`, once),
    ]);
  }
  if (roll < 77) {
    model.watches.delete(no);
    return (service) => service.unwatch(no, once);
  }
  if (roll < 82) {
    const doomed = dice.pick(OBJECTS);
    for (const [key, record] of model.records) if (record.no === doomed) model.records.delete(key);
    if (roll < 80) return (service) => service.sql(`DELETE FROM locations WHERE no = '${doomed}'`, once);
    model.watches.delete(doomed);
    model.erased.add(doomed);
    return (service) => service.erase(doomed, once);
  }
  if (roll < 90) {
    model.clock += SLICE * dice.pick([1, 1, 1, 2, 3, WINDOW_SLICES + 1]);
    const time = model.clock;
    return (service) => service.moveClock('locations', time);
  }
  if (roll < 95) {
    model.hasView = !model.hasView;
    const sql = model.hasView ? VIEW : 'DROP MATERIALIZED VIEW sightings';
    return (service) => service.sql(sql, once);
  }
  const behind = dice.fraction() < 0.5;
  return (service) => service.setBehind('replay', behind);
}

/** New, late, expired, repeated and deleted records. */
function drawRows(dice: Dice, model: Model): object[] {
  const newest = model.window.until - SLICE;
  const opening = dice.fraction() < 0.15 ? 1 : 0;
  return Array.from({ length: 1 + dice.below(dice.pick([3, 80])) }, () => {
    const known = model.records.size > 0 && dice.fraction() < 0.2;
    const age = dice.fraction() < 0.4 ? dice.below(WINDOW_SLICES + 2) : -opening;
    const record = known ? dice.pick([...model.records.values()].slice(-200)) : dice.sighting(newest - age * SLICE);
    if (known && dice.fraction() < 0.7) {
      model.records.delete(keyOf(record));
      return { ...record, _op: 'delete' };
    }
    if (!model.erased.has(record.no)) {
      model.records.set(keyOf(record), record);
      model.clock = Math.max(model.clock, record.ct);
    }
    return record;
  });
}
