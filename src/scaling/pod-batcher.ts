import { type Clock, childAbortController, sleep } from "../common/clock.ts";

const batchMs = 250;
const longestBatchMs = 1000;

/** Ends the loop's pause early, once a burst of pending pods has died down. */
export class PodBatcher {
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  #triggers = 0;
  #pause: AbortController | undefined;

  constructor(clock: Clock, signal: AbortSignal) {
    this.#clock = clock;
    this.#signal = signal;
  }

  /** A trigger during an iteration cuts short the pause that follows it. */
  trigger(): void {
    this.#triggers += 1;
    this.#pause?.abort();
  }

  async wait(delayMs: number): Promise<void> {
    if (this.#triggers === 0) {
      this.#pause = childAbortController(this.#signal);
      await sleep(this.#clock, delayMs, this.#pause.signal);
      this.#pause.abort();
    }
    for (let waited = 0; this.#triggers > 0 && waited < longestBatchMs; waited += batchMs) {
      this.#triggers = 0;
      await sleep(this.#clock, batchMs, this.#signal);
    }
    this.#triggers = 0;
  }
}
