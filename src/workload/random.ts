export type Random = () => number;

export function mix(input: number): number {
  let x = Math.imul(input ^ (input >>> 16), 0x21f0aaad);
  x = Math.imul(x ^ (x >>> 15), 0x735a2d97);
  return (x ^ (x >>> 15)) >>> 0;
}

/** Numbers from 0 up to 1, the same for a seed on every machine. */
export function seededRandom(seed: number): Random {
  // In a closure's variable, a state above 2^30 would be boxed at every step.
  const state = Int32Array.of(seed);
  return () => {
    state[0] += 0x9e3779b9 | 0;
    return mix(state[0]) / 2 ** 32;
  };
}
