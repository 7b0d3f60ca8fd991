/** A simulated city that feeds a service. */
import type { Service } from '../service/api.js';
import { batchMaker } from '../workload/batches.js';
import { SLICE_SECONDS } from '../workload/profiles.js';
import { objectName, slices } from '../workload/workload.js';

const DAY_SECONDS = 86_400;

/** Lists count slices, so in real time they would change a few times an hour. The last day is played fast instead. */
export const FAST_FORWARD = 200;
const FAST_SECONDS = DAY_SECONDS;
const HISTORY_SECONDS = 7 * DAY_SECONDS;
const WATCHES = 6;

const wallSecond = (): number => Math.floor(Date.now() / 1000);

export class DemoCity {
  /** Epoch seconds. Every record before it has been sent, but for those that arrive late. */
  now: number;
  /** When the first slice that is not drawn yet begins. */
  private undrawn: number;
  /** Triples that are drawn, but lie after `now`. */
  private ahead: Uint32Array = new Uint32Array();
  private readonly slices: Iterator<Uint32Array>;
  private readonly toBatch: ReturnType<typeof batchMaker>;
  private readonly reports: Uint32Array;

  constructor(
    private readonly service: Service,
    objects: number,
    seed: number,
  ) {
    const start = wallSecond() - FAST_SECONDS - HISTORY_SECONDS;
    this.now = start;
    // The city's days begin at midnight.
    this.undrawn = start - (start % DAY_SECONDS);
    this.slices = slices({
      profile: 'city',
      objects,
      seed,
      days: Number.POSITIVE_INFINITY,
      startMs: this.undrawn * 1000,
    });
    for (; this.undrawn + SLICE_SECONDS <= start; this.undrawn += SLICE_SECONDS) this.slices.next();
    this.toBatch = batchMaker(objects);
    this.reports = new Uint32Array(objects);
  }

  get isInPresent(): boolean {
    return this.now >= wallSecond() - 2;
  }

  /** Sends a week of records, drawing each part while the one before is applied. */
  async loadHistory(signal: AbortSignal): Promise<void> {
    const end = this.now + HISTORY_SECONDS;
    let earlier: Promise<unknown> = Promise.resolve();
    while (this.now < end && !signal.aborted) {
      const write = this.advance(Math.min(4 * SLICE_SECONDS, end - this.now));
      await Promise.race([earlier, write]);
      earlier = write;
    }
    await earlier;
  }

  /** Tries the objects that report most, and keeps watching those with the closest companion. */
  async addWatches(): Promise<string[]> {
    const busiest = [...this.reports.keys()].sort((a, b) => this.reports[b] - this.reports[a]).slice(0, WATCHES * 2);
    const tried = await Promise.all(
      busiest.map(async (object) => {
        const label = `${Math.round(this.reports[object] / 7).toLocaleString('en')} records a day`;
        return (await this.service.watch(objectName(object), { label })).document;
      }),
    );
    const ranked = tried
      .sort((a, b) => (b.top[0]?.collisions ?? 0) - (a.top[0]?.collisions ?? 0))
      .map(({ watched }) => watched);
    await Promise.all(ranked.slice(WATCHES).map((no) => this.service.unwatch(no)));
    return ranked.slice(0, WATCHES);
  }

  /** Moves simulated time on, never past wall time, and sends what happened. */
  advance(seconds: number): Promise<unknown> {
    this.now = Math.min(this.now + seconds, wallSecond());
    const due: Uint32Array[] = [this.takeDue()];
    for (; this.undrawn < this.now; this.undrawn += SLICE_SECONDS) {
      this.ahead = this.slices.next().value;
      due.push(this.takeDue());
    }
    return this.service.write(due.filter((triples) => triples.length > 0).map(this.toBatch));
  }

  private takeDue(): Uint32Array {
    const { ahead } = this;
    const due = new Uint32Array(ahead.length);
    let [dueLength, aheadLength] = [0, 0];
    for (let at = 0; at < ahead.length; at += 3) {
      const isDue = ahead[at + 1] < this.now;
      if (isDue) this.reports[ahead[at]]++;
      for (let field = at; field < at + 3; field++) {
        if (isDue) due[dueLength++] = ahead[field];
        else ahead[aheadLength++] = ahead[field];
      }
    }
    this.ahead = ahead.subarray(0, aheadLength);
    return due.subarray(0, dueLength);
  }
}
