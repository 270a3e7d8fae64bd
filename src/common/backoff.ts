export interface BackoffOptions {
  readonly baseMs: number;
  readonly maxMs: number;
}

/** `baseMs` after the first failure, doubling with each further one up to `maxMs`. */
export function backoffDelay({ baseMs, maxMs }: BackoffOptions, failures: number): number {
  return Math.min(baseMs * 2 ** (failures - 1), maxMs);
}

/** Takes up to a fifth off at random, so that retries spread out. */
export function withJitter(delayMs: number): number {
  return delayMs * (1 - Math.random() / 5);
}
