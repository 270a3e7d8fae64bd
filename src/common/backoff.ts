export interface Backoff {
  readonly baseMs: number;
  readonly maxMs: number;
}

/** Doubles with each failure up to the cap. Up to a fifth is taken off at random, so that retries spread out. */
export function backoffDelay({ baseMs, maxMs }: Backoff, failures: number): number {
  return Math.min(baseMs * 2 ** (failures - 1), maxMs) * (1 - Math.random() / 5);
}
