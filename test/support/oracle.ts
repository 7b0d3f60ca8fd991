/** The collision question, answered pair by pair straight from its wording. */

export interface Sighting {
  no: string;
  /** Epoch milliseconds. */
  ct: number;
  lac: string;
  ci: string;
}

export interface Question {
  /** Slices count from `origin`, which is the epoch unless given. */
  sliceMs?: number;
  origin?: number;
  from?: number;
  until?: number;
  maxMismatches?: number;
  limit?: number;
}

const byCodePoint = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const samePlace = (a: Sighting, b: Sighting) => a.lac === b.lac && a.ci === b.ci;
const lastOf = (stay: Sighting[]) =>
  stay.reduce((a, b) => ((a.ct - b.ct || byCodePoint(a.lac, b.lac) || byCodePoint(a.ci, b.ci)) > 0 ? a : b));

/** The bounds of the window that ends with the clock's slice. */
export function windowAt(clock: number, sliceMs = 900_000, slices = 672) {
  const until = (Math.floor(clock / sliceMs) + 1) * sliceMs;
  return { sliceMs, from: until - slices * sliceMs, until };
}

/** Everyone who collided with `watched`, best first, whatever their mismatches. */
export function candidatesOf(records: Iterable<Sighting>, watched: string, question: Question = {}) {
  const { sliceMs = 900_000, origin = 0, from = -Infinity, until = Infinity } = question;
  const trails = new Map<string, Sighting[][]>();
  for (const record of records) {
    if (record.ct < from || record.ct >= until) continue;
    const trail = trails.get(record.no) ?? [];
    const slice = Math.floor((record.ct - origin) / sliceMs);
    trail[slice] ??= [];
    trail[slice].push(record);
    trails.set(record.no, trail);
  }
  const own = Object.entries(trails.get(watched) ?? []);
  trails.delete(watched);
  return [...trails]
    .map(([no, trail]) => {
      const both = own.map(([slice, stay]) => [stay, trail[Number(slice)]]).filter(([, other]) => other);
      return {
        no,
        collisions: both.filter(([mine, theirs]) => mine.some((a) => theirs.some((b) => samePlace(a, b)))).length,
        mismatches: both.filter(([mine, theirs]) => !samePlace(lastOf(mine), lastOf(theirs))).length,
      };
    })
    .filter((candidate) => candidate.collisions > 0)
    .sort((a, b) => b.collisions - a.collisions || byCodePoint(a.no, b.no));
}

export function expectedTop(records: Iterable<Sighting>, watched: string, question: Question = {}) {
  return candidatesOf(records, watched, question)
    .filter((candidate) => candidate.mismatches <= (question.maxMismatches ?? 20))
    .slice(0, question.limit ?? 20)
    .map((candidate, index) => ({ rank: index + 1, ...candidate }));
}
