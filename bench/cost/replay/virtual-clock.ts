import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Clock } from "../../../src/common/clock.ts";

interface Timer {
  readonly at: number;
  readonly action: () => void;
}

/** Sliced plans pause with `setImmediate`, and the file of prices is read. */
const isBusy = (): boolean => process.getActiveResourcesInfo().some((kind) => /^(Immediate|FSReq|CloseReq)/.test(kind));

/** Jumps from each timer to the next, once all that the last one began has ended. So deciding takes no time. */
export class VirtualClock implements Clock {
  #now: number;
  /** The last is due first. */
  readonly #timers: Timer[] = [];
  #realWaitMs = 0;

  constructor(start: number) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  after(delayMs: number, action: () => void): () => void {
    const timer = { at: this.#now + Math.max(0, delayMs), action };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.lastIndexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  /** Stands still for this long in real time, for work that waits on a real timer. */
  hold(realMs: number): void {
    this.#realWaitMs = realMs;
  }

  async runUntil(end: number): Promise<void> {
    await this.#settle();
    for (let next = this.#timers.at(-1); next && next.at <= end; next = this.#timers.at(-1)) {
      this.#now = next.at;
      while (this.#timers.at(-1)?.at === this.#now) this.#timers.pop()?.action();
      await this.#settle();
    }
    this.#now = Math.max(this.#now, end);
  }

  async #settle(): Promise<void> {
    do {
      const waitMs = this.#realWaitMs;
      this.#realWaitMs = 0;
      if (waitMs > 0) await sleep(waitMs);
      await setImmediate();
    } while (this.#realWaitMs > 0 || isBusy());
  }
}
