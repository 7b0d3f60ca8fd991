import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import type { Draft } from './draft.js';
import type { Slots } from './slots.js';

/** Whole nanodegrees divide exactly, so a point on a border always falls in the cell that begins there. */
const NANO = 1e9;
const AXES = [
  { coordinate: 'lat', column: 'lac', reach: 90 },
  { coordinate: 'lon', column: 'ci', reach: 180 },
];

/** Makes places: `lac` counts cells north from the South Pole, and `ci` east from 180° west. */
export function gridOf(size: string, slots: Slots): (draft: Draft) => void {
  const step = Math.round(Number(size) * NANO);
  if (!(step >= 1 && step <= 180 * NANO)) {
    throw new Refusal('invalid', `--grid takes a size in degrees, such as 0.01, not ${quoted(size)}`);
  }
  const axes = AXES.map(({ coordinate, column, reach }) => ({
    from: slots.all.findLastIndex(({ name }) => name === coordinate),
    to: slots.all.findIndex(({ name }) => name === column),
    reach,
  }));
  if (axes.some(({ to }) => to < 0)) throw new Refusal('invalid', '--grid needs a table with the columns lac and ci');
  return (draft) => {
    for (const { from, to, reach } of axes) {
      const degrees = draft.cells[from];
      if (Math.abs(degrees) <= reach) draft.integer(to, Math.floor((Math.round(degrees * NANO) + reach * NANO) / step));
      else
        draft.fail(
          from,
          Number.isFinite(degrees) ? `${degrees} is not between -${reach} and ${reach}` : 'has no value',
        );
    }
  };
}
