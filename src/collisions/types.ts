/** The answers to the collision question, as users see them. Times are ISO 8601 in UTC. */

export interface TopRow {
  rank: number;
  no: string;
  collisions: number;
  mismatches: number;
}

export interface TopDocument {
  watched: string;
  /** Grows whenever `top` or `catchingUp` changes, and never goes back. */
  version: number;
  catchingUp: boolean;
  window: { from: string; until: string } | null;
  top: TopRow[];
}

export interface Watch {
  no: string;
  maxMismatches: number;
  label: string | null;
}

export interface Place {
  lac: string;
  ci: string;
}

/** Where one object was during one slice. */
export interface Stay {
  places: Place[];
  last: Place;
}

export interface EvidenceSlice {
  /** The slice's start. */
  slice: string;
  collision: boolean;
  mismatch: boolean;
  /** The places at which both were. */
  shared: Place[];
  watched: Stay;
  candidate: Stay;
}

export interface Evidence {
  watched: string;
  candidate: string;
  window: TopDocument['window'];
  sliceMs: number;
  /** The watch's bound: a candidate with more mismatches is dropped. */
  maxMismatches: number;
  collisions: number;
  mismatches: number;
  /** Each slice in which both were seen, oldest first. */
  slices: EvidenceSlice[];
}

/** Times are epoch milliseconds. */
export interface ScanOptions {
  /** Slices count from here. Left out, the scan covers one window, and slices count from the epoch. */
  from?: number;
  /** Excluded. Left out, the scan ends with the slice of the newest record. */
  until?: number;
  /** Left out, the table's own. */
  sliceMs?: number;
  /** Null drops nobody. Left out, the watch's own bound, or 20 for an object that is not watched. */
  maxMismatches?: number | null;
  /** 20 if left out. */
  limit?: number;
}

/** Why a list is empty. `message` says it in a sentence. */
export type Emptiness = { message: string } & (
  | { reason: 'never-seen' | 'met-nobody' }
  /** `best` is the candidate that would have come first. */
  | { reason: 'all-dropped'; dropped: number; best: Omit<TopRow, 'rank'> }
);

export interface ScanResult {
  document: TopDocument;
  /** Null unless the list is empty. */
  empty: Emptiness | null;
  /** How many records lay within the bounds. */
  records: number;
}
