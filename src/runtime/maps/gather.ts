/** A join emits rows in the order of its input. Brought together by group, they cost each later map fewer lookups and misses. */
import { isFlat, type MapSpec } from '../../compiler/program.js';
import { copyWords, Rows } from '../rows.js';

/** Groups are told apart by the low bits of their last column. Two that share a bucket only stay mixed. */
const BUCKETS = 4096;
const MIN_ROWS = 1024;
/** Moving the rows pays if each group would otherwise be met this many times. */
const MIN_STREAKS_PER_GROUP = 4;

const ends = new Int32Array(BUCKETS + 1);
const spare = new Rows(1, 0);

/** Reorders changes to a map, in place and within each stretch of one slice. Those to one group keep their order. */
export function gatherGroups({ words, width, end }: Rows, map: MapSpec): void {
  if (isFlat(map) || map.groupWidth === 0) return;
  for (let from = 0, until = 0; from < end; from = until) {
    if (map.sliceOf === null) until = end;
    while (until < end && words[until] === words[from]) until += width;
    if (until - from >= MIN_ROWS * width) gather(words.subarray(from, until), width, map.groupWidth - 1);
  }
}

function gather(words: Float64Array, width: number, column: number): void {
  ends.fill(0);
  let streaks = 0;
  for (let at = column, last = -1; at < words.length; at += width) {
    const bucket = words[at] & (BUCKETS - 1);
    streaks += Number(bucket !== last);
    ends[bucket + 1] += width;
    last = bucket;
  }
  let groups = 0;
  for (let bucket = 1; bucket <= BUCKETS; bucket++) {
    groups += Number(ends[bucket] > 0);
    ends[bucket] += ends[bucket - 1];
  }
  if (streaks < groups * MIN_STREAKS_PER_GROUP) return;
  spare.resize(words.length);
  const source = spare.words;
  source.set(words);
  for (let at = 0; at < words.length; at += width) {
    const bucket = source[at + column] & (BUCKETS - 1);
    copyWords(source, at, words, ends[bucket], width);
    ends[bucket] += width;
  }
  spare.clear();
}
