/** Who reports from where. The order of the random draws is part of each profile's definition. */
import { mix, type Random } from './random.js';

export const SLICE_SECONDS = 900;
export const SLICES_A_DAY = 96;

export interface Population {
  objects: number;
  places: number;
  random: Random;
  seed: number;
}

/** A record of the slice in hand, which arrives `delay` slices late. */
export type Emit = (object: number, second: number, place: number, delay: number) => void;
export type Profile = (population: Population) => (slice: number, emit: Emit) => void;

/** Every object reports about 1,000 times a day from random places. Objects 1 to 5 of each hundred shadow object 0. */
const uniform: Profile = ({ objects, places, random }) => {
  const below = (n: number): number => Math.floor(random() * n);
  return (_slice, emit) => {
    let leaderLast = 0;
    for (let object = 0; object < objects; object++) {
      const role = object % 100;
      for (let n = random() < 0.42 ? 10 : 9; n > 0; n--) emit(object, below(SLICE_SECONDS - 1), below(places), 0);
      if (role === 0) leaderLast = below(places);
      const follows = role <= 5 && random() >= role * 0.008;
      if (follows) emit(object, SLICE_SECONDS - 1, leaderLast, 0);
      else emit(object, below(SLICE_SECONDS), below(places), 0);
    }
  };
};

/**
 * Households commute between skewed places and flap between neighbouring cells. Report rates are
 * heavy-tailed; 2% of records arrive up to a day late, and 0.5% arrive twice.
 */
const city: Profile = ({ objects, places, random, seed }) => {
  const below = (n: number): number => Math.floor(random() * n);
  const popular = (u: number): number => Math.floor(u * u * places);
  /** A lasting trait of an object or a household, from 0 up to 1. */
  const fixed = (trait: number, owner: number, occasion?: number): number => {
    const hash = mix(mix(mix(seed) + trait + 1) + owner + 1);
    return (occasion === undefined ? hash : mix(hash + occasion + 1)) / 2 ** 32;
  };
  const rates = new Float64Array(objects).map((_, object) => 0.02 + 50 * fixed(1, object) ** 4);

  function whereIs(object: number, slice: number): number {
    const day = Math.floor(slice / SLICES_A_DAY);
    const hour = (slice % SLICES_A_DAY) / 4;
    const household = object >> 2;
    const home = Math.floor(fixed(3, household) * places);
    if (day % 7 >= 5) return hour > 11 && hour < 16 ? popular(fixed(6, household, day)) : home;
    const plan = fixed(2, household) < 0.3 ? household * 4 : object;
    const leave = 7 + 2 * fixed(5, plan, day);
    if (hour < leave || hour > leave + 11) return home;
    return popular(hour > leave + 1 && hour < leave + 10 ? fixed(4, plan) : fixed(7, plan, slice % SLICES_A_DAY));
  }

  return (slice, emit) => {
    for (let object = 0; object < objects; object++) {
      let reports = Math.floor(rates[object] + random());
      if (reports === 0) continue;
      const place = whereIs(object, slice);
      for (; reports > 0; reports--) {
        const second = below(SLICE_SECONDS);
        const flaps = random() < (second < 600 ? 0.2 : 0.008);
        const seenAt = flaps ? (place + 1 + below(2)) % places : place;
        emit(object, second, seenAt, random() < 0.02 ? 1 + Math.floor(random() ** 4 * SLICES_A_DAY) : 0);
        if (random() < 0.005) emit(object, second, seenAt, below(3));
      }
    }
  };
};

export const PROFILES = { uniform, city };
export type ProfileName = keyof typeof PROFILES;
