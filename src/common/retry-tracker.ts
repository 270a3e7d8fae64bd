import type { Clock } from "./clock.ts";

interface Retry<Cause> {
  readonly cause: Cause;
  /** In a row. */
  readonly failures: number;
  readonly retryAt: number;
}

/** The keys whose last attempt failed, and when each may be tried again. Delete a key when it succeeds. */
export class RetryTracker<Cause = void> extends Map<string, Retry<Cause>> {
  readonly #clock: Clock;
  readonly #delayMs: (failures: number, cause: Cause) => number;

  constructor(clock: Clock, delayMs: (failures: number, cause: Cause) => number) {
    super();
    this.#clock = clock;
    this.#delayMs = delayMs;
  }

  isDue(key: string): boolean {
    return (this.get(key)?.retryAt ?? 0) <= this.#clock.now();
  }

  fail(key: string, cause: Cause): void {
    const failures = (this.get(key)?.failures ?? 0) + 1;
    this.set(key, { cause, failures, retryAt: this.#clock.now() + this.#delayMs(failures, cause) });
  }

  /** The earliest time at which one of the keys is due. Undefined for no keys. */
  nextRetryAt(keys: Iterable<string> = this.keys()): number | undefined {
    const times = Array.from(keys, (key) => this.get(key)?.retryAt ?? 0);
    return times.length === 0 ? undefined : times.reduce((a, b) => Math.min(a, b));
  }
}
