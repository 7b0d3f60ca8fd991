/** Workloads as batches for `locations`, with nothing written as text and read again. */
import { LOCATIONS } from '../collisions/schema.js';
import { writeDigits } from '../formats/digits.js';
import type { Batch } from '../rows/batch.js';
import { ciNumber, lacNumber, objectNumber, placeCount, slices, type WorkloadOptions } from './workload.js';

/** In order of arrival. A batch never spans two slices. */
export function* workloadBatches(options: WorkloadOptions, batchRows = 65_536): Generator<Batch> {
  const toBatch = batchMaker(options.objects);
  for (const triples of slices(options)) {
    for (let at = 0; at < triples.length; at += batchRows * 3) yield toBatch(triples.subarray(at, at + batchRows * 3));
  }
}

/** Turns any triples of a workload with this many objects into a batch. */
export function batchMaker(objects: number): (triples: Uint32Array) => Batch {
  const places = placeCount(objects);
  // Objects, lacs and cis share one table, which gives each one's text number in the batch, plus one.
  const numbers = new Int32Array(objects + places * 2);
  return (triples) => {
    const count = triples.length / 3;
    const columns = Array.from({ length: 4 }, () => new Float64Array(count));
    const [no, ct, lac, ci] = columns;
    const room = Math.min(count * 3, numbers.length);
    const [keys, ends, bytes] = [new Int32Array(room), new Uint32Array(room), new Uint8Array(room * 12)];
    let texts = 0;
    const add = (key: number, name: number): number => {
      ends[texts] = writeDigits(bytes, texts === 0 ? 0 : ends[texts - 1], name);
      keys[texts] = key;
      numbers[key] = ++texts;
      return texts;
    };
    for (let row = 0; row < count; row++) {
      const object = triples[row * 3];
      const place = triples[row * 3 + 2];
      const [lacKey, ciKey] = [objects + lacNumber(place) - lacNumber(0), objects + places + place];
      no[row] = (numbers[object] || add(object, objectNumber(object))) - 1;
      ct[row] = triples[row * 3 + 1] * 1000;
      lac[row] = (numbers[lacKey] || add(lacKey, lacNumber(place))) - 1;
      ci[row] = (numbers[ciKey] || add(ciKey, ciNumber(place))) - 1;
    }
    for (let id = 0; id < texts; id++) numbers[keys[id]] = 0;
    const pool = { bytes: bytes.slice(0, ends[texts - 1] ?? 0), ends: ends.slice(0, texts) };
    return { table: LOCATIONS, count, columns, ops: null, texts: pool };
  };
}
