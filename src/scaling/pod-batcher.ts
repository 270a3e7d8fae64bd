import { type Clock, childOf, sleep } from "../common/clock.ts";

const batchMs = 250;
const longestBatchMs = 1000;

/** Ends the loop's pause early, once a burst of pending pods has died down. */
export class Alarm {
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  #rings = 0;
  #pause: AbortController | undefined;

  constructor(clock: Clock, signal: AbortSignal) {
    this.#clock = clock;
    this.#signal = signal;
  }

  /** A ring during a pass cuts short the pause that follows it. */
  ring(): void {
    this.#rings += 1;
    this.#pause?.abort();
  }

  async wait(delayMs: number): Promise<void> {
    if (this.#rings === 0) {
      this.#pause = childOf(this.#signal);
      await sleep(this.#clock, delayMs, this.#pause.signal);
      this.#pause.abort();
    }
    for (let waited = 0; this.#rings > 0 && waited < longestBatchMs; waited += batchMs) {
      this.#rings = 0;
      await sleep(this.#clock, batchMs, this.#signal);
    }
    this.#rings = 0;
  }
}
