export interface RateLimit {
  readonly perSecond: number;
  /** Defaults to one second's worth. */
  readonly burst?: number;
}

/** Starts full. */
export class TokenBucket {
  readonly #perSecond: number;
  readonly #burst: number;
  #tokens = 0;
  #filledAt = Number.NEGATIVE_INFINITY;

  constructor({ perSecond, burst = Math.max(1, perSecond) }: RateLimit) {
    this.#perSecond = perSecond;
    this.#burst = burst;
  }

  /** Whether a call that arrives at `now` gets a token. */
  take(now: number): boolean {
    this.#tokens = Math.min(this.#burst, this.#tokens + ((now - this.#filledAt) * this.#perSecond) / 1000);
    this.#filledAt = now;
    if (this.#tokens < 1) return false;
    this.#tokens -= 1;
    return true;
  }
}
